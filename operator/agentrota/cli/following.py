"""Prints a run's conversation as it happens, and the run's state at the end."""

from agentrota import actions
from agentrota.api.phases import REVIEWABLE
from agentrota.api.run import Run
from agentrota.api.text import counted
from agentrota.cli import wording
from agentrota.cli.cluster import Cluster
from agentrota.cli.terminal import Failure, note, one_line, show, show_lines, warn
from agentrota.integrations.agents.conversation import render
from agentrota.rules.network import refusals
from agentrota.rules.run import check_results, proposal_text, proposals, review_text

_STYLES = {"prompt": "bold", "tool": "cyan", "output": "dim", "note": "yellow"}


def show_part(part: actions.ConversationPart) -> None:
    show_lines([(render(entry), _STYLES.get(entry.kind, ""))] for entry in part.entries)
    if part.log:
        show(part.log.removesuffix("\n"))


async def follow(cluster: Cluster, run: Run, *, skip_ended: bool = False) -> actions.StoredRun:
    async for part in actions.follow(cluster.client, run, skip_ended=skip_ended):
        show_part(part)
    return await actions.reread(cluster.client, run)


def standing(run: Run) -> str:
    status = run.status
    details = ", ".join(filter(None, (status.reason, wording.took(run), wording.dollars(status.cost_usd))))
    words = f"Run {run.metadata.name}: {status.phase}" + (f" ({details})." if details else ".")
    return one_line(f"{words} {status.message or ''}")


def report(cluster: Cluster, run: Run) -> None:
    note(standing(run))
    next_steps(cluster, run)


def fell_short(run: Run) -> bool:
    status = run.status
    return status.phase in ("Failed", "Stopped", "Skipped", "Missed") and status.reason not in (
        "NothingToReport",
        "NothingToDo",
    )


def conclude(cluster: Cluster, run: Run) -> None:
    """As `report`, but the command fails if the run did not do its work."""
    if fell_short(run):
        next_steps(cluster, run)
        raise Failure(standing(run))
    report(cluster, run)


def warn_of_refusals(run: Run) -> None:
    if text := refusals.summary(run.status.refused_urls or []):
        first, _, rest = text.partition("\n")
        warn(first)
        note(rest)


def next_steps(cluster: Cluster, run: Run) -> None:
    name, status = run.metadata.name, run.status
    if status.checkout_warning:
        warn(status.checkout_warning)
    warn_of_refusals(run)
    if status.question:
        note(("It asks: ", "yellow"), status.question)
        note(f"Answer with: {cluster.line('say', name, 'TEXT')}")
    if status.attachments:
        files = counted(len(status.attachments), "file")
        note(f"It attached {files}. Fetch with: {cluster.line('download', name)}")
    if waiting := proposals.awaiting(status):
        note(f"It proposes {proposal_text.listing(waiting)}. Review with: {cluster.line('diff', name)}")
    for problem in proposal_text.problems(run):
        warn(problem)
    if (changes := status.changes) is None:
        return
    if status.reason != "ChecksFailed" and (checks := check_results.summary(status)):
        note(checks)
    if changes.state in REVIEWABLE:
        files = counted(changes.pending_count, "file")
        note(f"It changed {files}. Review with: {cluster.line('diff', name)}")
    elif changes.state == "Proposed":
        note(f"Its changes are in a pull request: {one_line(changes.url or '')}")
    for warning in review_text.warnings(changes):
        warn(warning)
