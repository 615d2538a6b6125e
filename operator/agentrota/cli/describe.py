from collections.abc import Iterator
from datetime import datetime

from agentrota import actions
from agentrota.api.base import now, stamp
from agentrota.api.run import Run
from agentrota.api.text import counted
from agentrota.cli import following, options, wording
from agentrota.cli.cluster import Cluster, on_cluster
from agentrota.cli.terminal import show, show_table
from agentrota.rules.run import proposal_text, review_text, run_inputs, turn_inputs, usage

Fields = Iterator[tuple[str, str | None]]

_HISTORY = 10
_MARGIN = 15


@on_cluster
async def command(cluster: Cluster, name: options.RunOrAutomation) -> None:
    """Show the details of an Automation or a run."""
    found = await actions.get_run_or_automation(cluster.client, cluster.namespace, name)
    if isinstance(found, actions.StoredRun):
        _show(_of_run(found))
        following.next_steps(cluster, found)
        return
    _show(_of_automation(found))
    if history := found.status.history[:_HISTORY]:
        show()
        rows = (
            [
                each.run,
                wording.state(each.phase),
                each.reason or "",
                wording.state(each.changes or ""),
                wording.dollars(each.cost_usd),
                wording.age(each.start_time),
            ]
            for each in history
        )
        show_table(("RUN", "PHASE", "REASON", "CHANGES", "COST", "AGE"), rows)


def _show(fields: Fields) -> None:
    for title, value in fields:
        if value:
            show((f"{title}:".ljust(_MARGIN), "bold"), value.strip().replace("\n", "\n" + " " * _MARGIN))


def _when(moment: datetime | None) -> str | None:
    if moment is None:
        return None
    relative = f"in {wording.span(moment - now())}" if moment > now() else f"{wording.age(moment)} ago"
    return f"{stamp(moment)} ({relative})"


def _of_automation(automation: actions.StoredAutomation) -> Fields:
    spec, status, written = automation.spec, automation.status, automation.manifest["spec"]
    yield "Automation", automation.metadata.name
    yield "Namespace", automation.metadata.namespace
    yield "Labels", "\n".join(f"{key}={value}" for key, value in automation.metadata.labels.items())
    yield "Owner", spec.owner or "(shared)"
    yield "Managed by", automation.managed_by
    yield "State", wording.automation_state(automation)
    yield "Problem", actions.trouble(automation)
    yield "Starts", wording.starts(automation)
    yield "Next run", None if spec.suspend else _when(status.next_run_time)
    yield (
        "Webhook",
        status.webhook_url and f"{status.webhook_url} (token: {status.webhook_fingerprint or 'none yet'})",
    )
    yield "Agent", " ".join(filter(None, map(written.get("agent", {}).get, ("type", "model"))))
    yield "Repositories", "\n".join(each["url"] for each in written.get("repositories", ()))
    yield "Changes", written.get("changes", {}).get("mode")
    yield "Protected", ", ".join(spec.changes.protected_paths)
    yield "Precondition", spec.precondition
    yield "Inputs", "\n".join(map(run_inputs.describe, spec.inputs))
    yield "Outputs", ", ".join(written.get("outputs", ()))
    yield "Checks", "\n".join(f"{check.name}: {check.run.strip()}" for check in spec.verify.checks)
    yield "Services", ", ".join(f"{each.name} ({each.image})" for each in spec.session.services)
    yield "Limits", "\n".join(f"{key}: {value}" for key, value in written.get("limits", {}).items())
    yield "Open runs", "\n".join(status.active_runs)
    yield "Prompt", spec.prompt


def _of_run(run: Run) -> Fields:
    status, trigger, changes = run.status, run.trigger, run.status.changes
    yield "Run", run.metadata.name
    yield "Namespace", run.metadata.namespace
    yield "Automation", run.spec.automation_ref.name
    yield "Trigger", " ".join(filter(None, (trigger.type, trigger.subject, trigger.url)))
    yield "Inputs", "\n".join(f"{name}={value}" for name, value in (run.spec.inputs or {}).items())
    yield "Phase", status.phase + (f" ({status.reason})" if status.reason else "")
    yield "Message", status.message
    yield "Started", _when(status.start_time)
    yield "Ended", _when(status.completion_time)
    yield "Worked for", wording.took(run)
    yield "Turns", str(status.turn)
    yield "Start", status.warm_start
    yield "Agent", usage.agent_and_model(status)
    yield "Tokens", usage.tokens(status)
    yield "Cost", usage.cost_and_limit(status)
    branches = status.repositories or ()
    yield (
        "Repositories",
        "\n".join(f"{each.repository} {each.branch} {each.commit[:12]}" for each in branches),
    )
    if changes:
        files = counted(changes.file_count, "file")
        yield "Changes", f"{files}: {review_text.outline(changes)}\n{changes.message or ''}"
        yield "Pull requests", "\n".join(f"{each.url} ({each.state})" for each in changes.pull_requests or ())
    yield (
        "Outputs",
        "\n".join(
            f"{each.name} {each.state} {each.url or proposal_text.headline(run, each)}"
            for each in status.outputs or ()
        ),
    )
    yield (
        "Files",
        "\n".join(f"{each.name} ({counted(each.size, 'byte')})" for each in status.attachments or ()),
    )
    yield (
        "Deliveries",
        "\n".join(f"{each.channel}: {each.state} {each.message or ''}" for each in status.deliveries),
    )
    yield "Not read yet", "\n".join(run.spec.messages[index].text for index in turn_inputs.withdrawable(run))
    yield "Result", None if status.phase in ("Failed", "Stopped") else status.summary
