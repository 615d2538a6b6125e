"""The apply Job: a recorded diff becomes a commit on the target branch, or a pull request.

Repository and branch come from the assignment. The record, which an agent's pod wrote, gives only paths and
bytes. The Job may be repeated at any point: a trailer says whether its commit has landed.
"""

import asyncio
import contextlib
import tempfile
from pathlib import Path

from agentrota import diff
from agentrota.api.assignments import ApplyAssignment
from agentrota.api.step_outcomes import ApplyOutcome
from agentrota.clients.git import reaching
from agentrota.diff.history import FilesByStep, step_order
from agentrota.process.errors import StepError
from agentrota.runner.apply import direct
from agentrota.runner.apply.branches import remove_branches
from agentrota.runner.apply.clone import Clone, UnconfirmedPush
from agentrota.runner.apply.committer import Committer
from agentrota.runner.apply.plan import Plan, Refusal, plans
from agentrota.runner.apply.report import Report
from agentrota.runner.diffs.recorded import Records, readable_diffs, records_from, with_secret_values
from agentrota.runner.pod.gateway import Gateway, GatewayError, NoAssignment
from agentrota.runner.pod.layout import Layout


def run() -> int:
    gateway, report = Gateway.from_environment(), Report()
    with tempfile.TemporaryDirectory(dir=Layout.from_environment().root) as name:
        folder = Path(name)
        try:
            assignment = gateway.assignment(ApplyAssignment)
        except NoAssignment as error:
            outcome = report.outcome("Refused", str(error))
        else:
            outcome = carry_out(assignment, records_from(gateway, folder), folder, report)
    print(f"{outcome.result}: {outcome.message}", flush=True)
    if report.conflicts:
        # An earlier pod of this Job may have stored a report and died.
        with contextlib.suppress(GatewayError):
            gateway.upload("conflicts", report.conflicts.model_dump_json().encode())
    gateway.finish(outcome)
    return 0


def carry_out(assignment: ApplyAssignment, records: Records, folder: Path, report: Report) -> ApplyOutcome:
    """`report` collects each push as it happens, so that a later failure does not hide it."""
    if assignment.remove_branches:
        return remove_branches(assignment, folder)
    with contextlib.ExitStack() as stack:
        try:
            work = _clones(assignment, plans(assignment, _diffs(assignment, records)), folder, stack)
        except GatewayError:
            raise
        except (StepError, diff.DiffError) as error:
            # Without a look at the branch, nothing is known of what an earlier pod pushed.
            return report.outcome("Unconfirmed" if assignment.repeated else "Refused", str(error))
        try:
            if not assignment.pull_request:
                return direct.apply(assignment, work, report)
            # Only now, because an HTTP client takes longer to load than a push takes.
            from agentrota.runner.apply.proposal import propose

            return asyncio.run(propose(assignment, work, report))
        except StepError as error:
            return report.outcome(
                "Unconfirmed" if isinstance(error, UnconfirmedPush) else "Refused", str(error)
            )


def _diffs(assignment: ApplyAssignment, records: Records) -> FilesByStep:
    """The diff to apply, after those of the earlier ones that can still be read."""
    record = records(assignment.diff, "changes")
    if record is None:
        raise Refusal(
            "The recorded diff is damaged, or gone from the record store. "
            "A message to the run records it again from the worktree."
        )
    if diff.digest(record) != assignment.digest:
        raise Refusal(
            f"The recorded diff is not the one that was reviewed ({assignment.digest}). Review it again."
        )
    changes = diff.read(record)
    if changes.bases != {remote.name: remote.commit or "" for remote in assignment.repositories}:
        raise Refusal("The recorded diff does not start from what was checked out. Discard it.")
    steps = sorted({group.diff for group in assignment.decided} - {assignment.diff}, key=step_order)
    files = with_secret_values(records, assignment.diff, changes.files)
    return {**readable_diffs(records, steps), assignment.diff: files}


def _target(assignment: ApplyAssignment, repository: str) -> str | None:
    """The branch, if it is not the one that was checked out. An open pull request keeps its own."""
    if assignment.target_branch or not assignment.pull_request:
        return assignment.target_branch
    proposed = (
        each for each in assignment.decided if (each.state, each.repository) == ("Proposed", repository)
    )
    return next((each.branch for each in proposed), None)


def _clones(
    assignment: ApplyAssignment, by_repository: dict[str, Plan], folder: Path, stack: contextlib.ExitStack
) -> list[tuple[Clone, Plan]]:
    work, committer = [], Committer(assignment.commit_policy, assignment.signing_key)
    for number, remote in enumerate(assignment.repositories):
        if plan := by_repository.get(remote.name):
            (place := folder / str(number)).mkdir()
            git = stack.enter_context(reaching(remote, assignment.outbound, place))
            work.append((Clone(git, remote, committer, _target(assignment, remote.name)), plan))
    return work
