"""What `diff`, `apply` and `discard` share."""

from collections.abc import Sequence
from typing import Annotated

import typer

from agentrota import actions
from agentrota.api.changes import Changes, FileState
from agentrota.api.run import Run
from agentrota.api.run_status import DecisionResult
from agentrota.api.text import counted
from agentrota.cli import conflicts, proposals
from agentrota.cli.cluster import Cluster
from agentrota.cli.terminal import Failure, Piece, note, one_line, show, show_lines, warn
from agentrota.diff import File
from agentrota.rules.run import check_results, decisions, proposal_text, review_text

Files = Annotated[
    list[str] | None, typer.Argument(metavar="[FILE]...", help="Files or folders. Default: all.")
]
Digest = Annotated[
    str | None, typer.Option(metavar="SHA256", help="Refuse unless it is all as `diff` showed it.")
]
Wait = Annotated[
    int, typer.Option(min=0, metavar="SECONDS", help="How long to wait for the outcome. 0: not at all.")
]


def headline(file: File, state: FileState = "Pending", marks: Sequence[str] = ()) -> list[Piece]:
    name = f"{file.old_name} -> {file.name}" if file.old_name else file.name
    notes = [*file.notes, *marks, *([] if state == "Pending" else [state.lower()])]
    pieces: list[Piece] = [(f"{file.kind:<9}{name}", "bold")]
    if not file.binary:
        pieces += [(f"  +{file.added}", "green"), (f" -{file.removed}", "red")]
    return [*pieces, (f"  ({'; '.join(notes)})", "yellow")] if notes else pieces


def marks_of(run: Run, files: Sequence[File]) -> dict[File, list[str]]:
    """`files` are all those of the run's diff, in its order."""
    marks = review_text.file_marks(run.status.changes) if run.status.changes else {}
    return {file: marks.get(index, []) for index, file in enumerate(files)}


def show_checks(run: Run) -> None:
    """Each result, and the end of each failed check's output."""
    for result in check_results.current(run.status):
        passed = result.state == "Passed"
        note((one_line(f"Check {check_results.describe(result)}."), "green" if passed else "red"))
        if not passed:
            show_lines(([(f"  | {line}", "dim")] for line in result.output.splitlines()[-10:]), stderr=True)
    if check_results.verdict(run.status) == "Unchecked":
        warn(check_results.summary(run.status) or "")


def show_warnings(run: Run) -> None:
    if run.status.checkout_warning:
        warn(run.status.checkout_warning)
    for line in review_text.warnings(run.status.changes) if run.status.changes else ():
        warn(line)
    for line in proposal_text.problems(run):
        warn(line)


async def await_outcome(cluster: Cluster, decided: actions.StoredRun, seconds: int) -> None:
    name = decided.metadata.name
    if delay := decisions.delay(decided.status):
        note(delay)
    if not seconds:
        show(f"The decision is recorded in run {name}.")
        return
    run, outcome = await actions.outcome(cluster.client, decided, seconds)
    changes = run.status.changes
    if outcome is None:
        unconfirmed = changes.message if changes and changes.state == "PushUnconfirmed" else None
        unconfirmed = unconfirmed or " ".join(proposal_text.problems(run))
        why = (
            f"is not carried out yet. {unconfirmed}"
            if unconfirmed
            else f"was not carried out within {seconds} s."
        )
        raise Failure(
            f"The decision is recorded and still stands, but {why} "
            f"See: {cluster.line('runs', run.spec.automation_ref.name)}"
        )
    if outcome.state == "Refused":
        await conflicts.show(cluster, run)
        if changes and changes.branches:
            show_warnings(run)
        raise Failure(outcome.message or "The decision was refused.")
    decision = decided.spec.decisions[-1]
    if changes and decision.covers_files:
        _report_files(decided, changes, outcome)
        if changes.awaits_person and not changes.pending_count:
            show_warnings(run)
    elif decision.action == "Discard":
        show(one_line(outcome.message or ""))
    proposals.report(run, len(decided.spec.decisions) - 1)


def _report_files(decided: Run, changes: Changes, outcome: DecisionResult) -> None:
    earlier = (decided.status.changes and decided.status.changes.files) or []
    groups = [group for group in changes.files or () if group not in earlier]
    if urls := dict.fromkeys(group.url for group in groups if group.state == "Proposed"):
        for url in urls:
            show(f"Pull request: {one_line(url or '')}")
    elif decided.spec.decisions[-1].action == "Apply":
        applied = f"Applied {changes.applied_count} of {counted(changes.file_count, 'file')}."
        before = decided.status.changes and decided.status.changes.commit
        where = (
            f"The commit is {changes.commit}." if changes.commit != before else "The branch had them already."
        )
        show(one_line(f"{applied} {outcome.message if len(groups) > 1 else where}"))
    else:
        show(one_line(outcome.message or changes.state))
