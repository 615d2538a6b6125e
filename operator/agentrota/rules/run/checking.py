"""When a run's checks start, and what the end of each of their steps, and of the precondition, means.

Checking takes two steps: a fresh checkout with setup on a new volume, and then the checks on that volume.
"""

from datetime import datetime, timedelta

from agentrota.api import names
from agentrota.api.base import duration_text
from agentrota.api.checks import MAX_OUTPUT_BYTES, CheckResult
from agentrota.api.progress import Ending
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.api.step_outcomes import ChecksOutcome, CommandResult
from agentrota.api.text import last_bytes
from agentrota.rules.network import isolation
from agentrota.rules.run import check_results, decisions, lifecycle, step_results, turn_inputs
from agentrota.rules.run.step_results import MAX_ATTEMPTS, StepResult


def are_due(status: RunStatus) -> bool:
    """Whether a turn that has just finished left changes that have not passed the checks."""
    recorded = status.changes is not None and status.changes.step in status.progress.turn.ended[-1:]
    return recorded and check_results.verdict(status) in ("Failed", "Unchecked")


def start(run: Run, now: datetime, *, attempt: int = 1) -> RunStatus:
    progress, metadata = run.status.progress.checks, run.metadata
    number = progress.number + 1
    volume = names.child_name(metadata.name, metadata.uid, f"checks-{number}")
    status = run.status.but(checks=None).with_checks(
        number=number, attempt=attempt, volumes=[*progress.volumes, volume]
    )
    return _step(status, names.fresh_checkout_key(number), now)


def _step(status: RunStatus, key: str, now: datetime) -> RunStatus:
    status = lifecycle.enter(lifecycle.end_step(status), "Running", "Checking", None, now)
    return status.with_step(key=key, start_time=now)


def give_up(status: RunStatus, ending: Ending, now: datetime) -> RunStatus:
    """Closes a run whose checks came to no result. Its changes wait for review, unchecked."""
    if ending.phase == "Failed":
        ending = ending.but(message=f"The checks came to no result. {ending.message}")
    return lifecycle.close(status, ending, now)


def start_again(run: Run, now: datetime) -> RunStatus:
    """The cluster has taken the pod or its volume away. A check may have changed that volume, too."""
    attempt = run.status.progress.checks.attempt
    if attempt < MAX_ATTEMPTS:
        return start(run, now, attempt=attempt + 1)
    message = "Their pod or volume was evicted or deleted too many times."
    return give_up(run.status, lifecycle.failure("JobLost", message), now)


def after_fresh_checkout(run: Run, key: str, result: StepResult, now: datetime) -> RunStatus:
    status = run.status
    if step_results.is_checked_out(status, result):
        return _step(status, names.checks_key(status.turn, status.progress.checks.number), now)
    if ending := step_results.checkout_failure(status, key, result):
        return give_up(status, ending, now)
    return start_again(run, now)


def after_checks(run: Run, key: str, result: StepResult, cost_limit: str | None, now: datetime) -> RunStatus:
    """`cost_limit` says which limit forbids another turn, if one does."""
    status, outcome = _recorded(run.status, key, result, now)
    run = run.but(status=status)
    if outcome is None:
        if step_results.deserves_another_pod(status, result) and not run.spec.stop:
            return start_again(run, now)
        return give_up(status, _why_no_result(run, key, result), now)
    if outcome.result != "Done":
        return give_up(status, lifecycle.failure(outcome.result, outcome.message), now)
    run = run.but(status=status.but(checks=[_result(status, key, each) for each in outcome.commands]))
    if failed := [each for each in outcome.commands if each.exit_code != 0]:
        return _after_failure(run, failed, cost_limit, now)
    return lifecycle.finish(run, status.progress.checks.nothing_to_report, now)


def _recorded(
    status: RunStatus, key: str, result: StepResult, now: datetime
) -> tuple[RunStatus, ChecksOutcome | None]:
    outcome = result.report.outcome
    if not isinstance(outcome, ChecksOutcome):
        return status, None
    if outcome.isolated is not None:
        status = isolation.after_probe(status, outcome.isolated, now)
    status = status.with_checks(ended=[*status.progress.checks.ended, key])
    # The operator ends a pod whose isolation has failed, and then nothing from that pod counts.
    ending = status.progress.active_step.ending
    return status, None if ending and ending.reason == "NotIsolated" else outcome


def _why_no_result(run: Run, key: str, result: StepResult) -> Ending:
    return lifecycle.STOPPED if run.spec.stop else step_results.cause(run.status, key, result)


def _result(status: RunStatus, key: str, command: CommandResult) -> CheckResult:
    assert status.changes and status.changes.digest
    return CheckResult(
        name=command.name,
        state="Passed" if command.exit_code == 0 else "Failed",
        digest=status.changes.digest,
        duration=duration_text(timedelta(seconds=command.seconds)),
        message=command.message or None,
        output=last_bytes(command.output, MAX_OUTPUT_BYTES),
        step=key,
    )


def _after_failure(run: Run, failed: list[CommandResult], cost_limit: str | None, now: datetime) -> RunStatus:
    status, used = run.status, run.status.progress.checks.retries
    output = "\n\n".join(f"The check {each.name} {each.message}:\n{each.output}" for each in failed)
    has_retry = used < lifecycle.settings_of(status).verify.retries
    # A message that asks for a new worktree gets its turn through the queue, which replaces the volume.
    if has_retry and not (cost_limit or run.spec.stop or lifecycle.needs_new_volume(run) or _is_decided(run)):
        status = turn_inputs.add(status, "CheckFailed", output)
        return lifecycle.begin(run.but(status=status), now, has_volume=True).with_checks(retries=used + 1)
    why = f"The agent did not fix that in {used} more {'turn' if used == 1 else 'turns'}." if used else ""
    if cost_limit and has_retry:
        why = f"The agent was not asked to fix that. {cost_limit}"
    look = f"See the output: agentrota logs {run.metadata.name} -n {run.metadata.namespace}"
    message = " ".join(filter(None, (check_results.summary(status), why, look)))
    # No turn starts for it, but the turn of a person's next message is told what failed.
    status = turn_inputs.keep_for_next_turn(status, "CheckFailed", output)
    return lifecycle.close(status, lifecycle.failure("ChecksFailed", message), now)


def _is_decided(run: Run) -> bool:
    """Whether a person has decided on this diff meanwhile. Another turn would make that decision lapse."""
    waiting = run.spec.decisions[len(run.status.decisions) :]
    return any(each.covers_files and not decisions.refusal_of(run.status, each) for each in waiting)


def after_precondition(run: Run, key: str, result: StepResult, now: datetime) -> RunStatus:
    status, outcome = _recorded(run.status, key, result, now)
    if outcome is None:
        again = step_results.deserves_another_pod(status, result) and not run.spec.stop
        if again and status.progress.checks.number < MAX_ATTEMPTS:
            return lifecycle.after_preparing(status, now)
        return lifecycle.close(status, _why_no_result(run, key, result), now)
    if outcome.result != "Done":
        return lifecycle.close(status, lifecycle.failure(outcome.result, outcome.message), now)
    command = outcome.commands[0]
    if command.exit_code == 0:
        if command.output.strip():
            status = turn_inputs.add(status, "Precondition", command.output)
        return lifecycle.next_attempt(turn_inputs.hand_over(run.but(status=status)), now)
    end = last_bytes(command.output, 1000).strip()
    end = end and f" It ended with:\n{end}"
    if command.exit_code == 1:
        message = f"The precondition exited with code 1, so there is nothing to do.{end}"
        return lifecycle.close(status, Ending(phase="Skipped", reason="NothingToDo", message=message), now)
    message = (
        f"The precondition {command.message}. It must exit with 0 to go on, or with 1 if there is nothing "
        f"to do. Correct spec.precondition.{end}"
    )
    return lifecycle.close(status, lifecycle.failure("PreconditionFailed", message), now)
