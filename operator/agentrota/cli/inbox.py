from typing import Annotated

import typer

from agentrota import actions
from agentrota.api.base import Json, now, stamp
from agentrota.api.text import counted
from agentrota.cli import options, wording
from agentrota.cli.cluster import Cluster, on_cluster
from agentrota.cli.terminal import one_line, show, show_data, show_table
from agentrota.rules.run import check_results, proposal_text, proposals, review_text

_NEXT = {
    "Question": "say",
    "Review": "diff",
    "PullRequest": "diff",
    "Failure": "logs",
    "UsageLimit": "describe",
}
_MARGIN = " " * 13


@on_cluster
async def command(
    cluster: Cluster,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="How many recent results to show.")] = 20,
    everywhere: options.Everywhere = False,
    output: options.Output = None,
) -> None:
    """Show what needs you, and then recent results."""
    inbox = await actions.inbox(cluster.client, cluster.scope(everywhere), limit)
    if not (inbox.needs or inbox.stalled or inbox.results):
        await actions.require_namespace(cluster.client, cluster.scope(everywhere))
    if output:
        show_data(_data(inbox), output)
        return
    if not inbox.needs and not inbox.stalled:
        show(f"Nothing needs {one_line(inbox.user)} in {cluster.where(everywhere)}.")
    for item in inbox.needs:
        name, namespace = item.run.metadata.name, item.run.metadata.namespace
        style = "bold red" if item.kind == "Failure" else "bold yellow"
        subject = f"  {one_line(item.run.trigger.subject or '', 60)}".rstrip()
        when = f"  {wording.age(item.time)} ago{_changes(item)}"
        show((item.kind.ljust(len(_MARGIN)), style), (name, "bold"), subject, when)
        if item.text:
            show(_MARGIN, one_line(item.text, 2048 if item.kind == "Question" else 300))
        if item.refusal:
            show(_MARGIN, (f"Not pushed: {one_line(item.refusal, 300)}", "red"))
        for headline in _proposals(item):
            show(_MARGIN, one_line(headline, 300))
        for each in item.pull_requests:
            show(_MARGIN, one_line(each.url))
        if item.kind == "Review" and (checks := check_results.summary(item.run.status)):
            show(" " * 10, (checks, "green" if check_results.verdict(item.run.status) == "Passed" else "red"))
        for warning in _warnings(item):
            show(_MARGIN, (one_line(warning), "yellow"))
        words = [_NEXT[item.kind], name, *(["TEXT"] if item.kind == "Question" else [])]
        show(_MARGIN, (cluster.line(*words, namespace=namespace), "cyan"))
    for automation, why in inbox.stalled:
        place = f"{automation.metadata.namespace}/" if everywhere else ""
        show(("Stalled".ljust(len(_MARGIN)), "bold red"), (place + automation.metadata.name, "bold"))
        show(_MARGIN, one_line(why))
    if inbox.results:
        show()
        first = 0 if everywhere else 1
        rows = (
            [
                item.run.metadata.namespace,
                item.run.metadata.name,
                wording.state(item.run.status.phase),
                wording.age(item.time),
                one_line(item.text, 100),
            ][first:]
            for item in inbox.results
        )
        show_table(("NAMESPACE", "RECENT", "PHASE", "AGE", "RESULT")[first:], rows)


def _proposals(item: actions.Item) -> list[str]:
    return [proposal_text.headline(item.run, each) for each in proposals.awaiting(item.run.status)]


def _warnings(item: actions.Item) -> list[str]:
    changes = item.run.status.changes
    return (review_text.warnings(changes) if changes else []) + proposal_text.problems(item.run)


def _changes(item: actions.Item) -> str:
    status = item.run.status
    if item.kind != "Review" or status.changes is None or status.changes.state == "NoChanges":
        return ""
    details = [status.phase, counted(status.changes.file_count, "file"), status.changes.state]
    if (outline := review_text.outline(status.changes)) != status.changes.state:
        details.append(outline)
    if status.changes.expires_at:
        details.append(f"expires in {wording.span(status.changes.expires_at - now())}")
    return ", " + ", ".join(details)


def _data(inbox: actions.Inbox) -> Json:
    def described(item: actions.Item) -> Json:
        run = item.run
        return {
            "kind": item.kind,
            "namespace": run.metadata.namespace,
            "automation": run.spec.automation_ref.name,
            "run": run.metadata.name,
            "phase": run.status.phase,
            "time": stamp(item.time),
            "text": item.text,
            **({"refusal": item.refusal} if item.refusal else {}),
            **({"pullRequests": [each.url for each in item.pull_requests]} if item.pull_requests else {}),
            **({"proposals": posts} if (posts := _proposals(item)) else {}),
            **({"checks": checks} if (checks := check_results.summary(run.status)) else {}),
            **({"warnings": warnings} if (warnings := _warnings(item)) else {}),
        }

    return {
        "user": inbox.user,
        "needs": [described(item) for item in inbox.needs],
        "stalled": [
            {"namespace": each.metadata.namespace, "automation": each.metadata.name, "text": why}
            for each, why in inbox.stalled
        ],
        "results": [described(item) for item in inbox.results],
    }
