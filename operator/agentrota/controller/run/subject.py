"""Asks the forge about the issue or pull request that a person has named for a manual run."""

from agentrota.api.automation import AutomationSpec
from agentrota.api.run import Run
from agentrota.api.run_trigger import FORGE_SUBJECT, Trigger
from agentrota.clients.kube import SecretError
from agentrota.controller.context import Context
from agentrota.integrations.events.conditions import describe
from agentrota.integrations.events.event import Event
from agentrota.integrations.forges import registry
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.models import Subject
from agentrota.rules.run import subject


async def look_up(context: Context, run: Run, spec: AutomationSpec) -> Trigger | str:
    """The trigger that an event about this subject would have. Returns the cause if there can be none."""
    name = run.spec.trigger.subject or ""
    repository, parts = subject.by_hand(spec, name), FORGE_SUBJECT.fullmatch(name)
    if isinstance(repository, str) or parts is None:
        return str(repository)
    number = int(parts["number"])
    try:
        remote = await context.secrets.remote(run.metadata.namespace, repository, write=True)
        forge = await registry.connect_for_reading(context.http, remote)
        if parts["sign"] == "!" and forge.name != "GitLab":
            return f"Only GitLab has subjects like {name}. Write {name.replace('!', '#')}."
        issue = await forge.get_issue(Subject(number, is_pull=parts["sign"] == "!"))
        pull = await forge.get_pull(number) if issue.is_pull else None
    except (ForgeError, SecretError) as error:
        return f"{name} cannot be read. Check its number. {error}"
    branches = {"base": pull.base, "head": pull.head, "commit": pull.commit} if pull else {}
    facts = {
        "repository": parts["repository"],
        "number": number,
        "author": issue.author,
        "labels": issue.labels,
    }
    event = Event(
        type="manual",
        subject=name,
        title=issue.title,
        url=issue.url,
        actor="",
        repository=parts["repository"],
        pull_request=number if pull else None,
        base_branch=pull.base if pull else "",
        details={**branches, **facts, "body": issue.body},
    )
    return describe(event).but(type="Manual")
