"""The transitions of a run's phase, which `api.phases` lists. Each function returns the next status."""

from datetime import datetime

from agentrota.api import names
from agentrota.api.automation import AutomationSpec
from agentrota.api.base import duration
from agentrota.api.phases import CLOSED, WORKING, Phase
from agentrota.api.progress import Ending, StepProgress
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.rules.conditions import MAX_MESSAGE, with_condition
from agentrota.rules.run import turn_inputs, usage

STOPPED = Ending(phase="Stopped", reason="Requested", message="It was stopped. A message makes it go on.")


def settings_of(status: RunStatus) -> AutomationSpec:
    if status.settings is None:
        raise ValueError("status.settings is gone from a run that was admitted. Delete the run.")
    return status.settings


def enter(
    status: RunStatus, phase: Phase, reason: str | None, message: str | None, now: datetime
) -> RunStatus:
    closed = phase in CLOSED
    message = message and message[:MAX_MESSAGE]
    succeeded = phase == "Succeeded" if closed else None
    status = _with_working_time(status, phase in WORKING, now).but(
        phase=phase,
        reason=reason,
        message=message,
        question=None,
        completion_time=now if closed else None,
        conditions=with_condition(
            status.conditions, "Succeeded", succeeded, reason or phase, message or "", now
        ),
    )
    return status.with_turn(
        wait_until=None, resumes=status.progress.turn.resumes and not closed
    ).with_progress(settled=False)


def _with_working_time(status: RunStatus, working: bool, now: datetime) -> RunStatus:
    if working and status.progress.turn.working_since:
        return status
    worked = usage.working_time(status, now)
    return status.with_turn(
        worked_seconds=None if worked is None else int(worked.total_seconds()),
        working_since=now if working else None,
    )


def end_step(status: RunStatus) -> RunStatus:
    """Clears the active step."""
    return status.with_progress(active_step=StepProgress())


def close(status: RunStatus, ending: Ending, now: datetime) -> RunStatus:
    return enter(end_step(status), ending.phase, ending.reason, ending.message, now)


def failure(reason: str, message: str) -> Ending:
    return Ending(phase="Failed", reason=reason, message=message)


def needs_checkout(settings: AutomationSpec) -> bool:
    return bool(settings.repositories or settings.session.setup)


def needs_new_volume(run: Run) -> bool:
    """Whether the next turn must not go on in the run's present worktree."""
    status = run.status
    rebase = turn_inputs.asks_for_rebase(run, status.progress.turn.messages_read)
    return status.progress.worktree.replace_volume or (rebase and not has_work_outside_diff(status))


def has_work_outside_diff(status: RunStatus) -> bool:
    """Whether the volume has the only copy of some work. A new worktree gets only what a diff holds."""
    changes = status.changes
    return status.progress.worktree.unrecorded or bool(
        changes and (changes.left_out or changes.state == "TooLarge")
    )


def begin(run: Run, now: datetime, *, has_volume: bool) -> RunStatus:
    """The run has a session: it starts a turn, or resumes the one that a usage limit cut short."""
    status = run.status
    if not status.progress.turn.resumes:
        status = status.but(turn=status.turn + 1).with_turn(attempt=0).with_checks(retries=0)
    status = status.but(start_time=status.start_time or now).with_turn(resumes=False)
    status = turn_inputs.hand_over(run.but(status=status))
    if has_volume and not needs_new_volume(run):
        return next_attempt(status, now)
    return on_new_volume(run.but(status=status), now)


def on_new_volume(run: Run, now: datetime) -> RunStatus:
    """The turn goes on with a new volume, which gets the recorded changes and the conversation back."""
    status = run.status
    changes, settings = status.changes, settings_of(status)
    restore = bool(changes and changes.undecided and (changes.step or changes.proposed))
    status = status.but(
        branch=settings.changes.pull_request.branch_prefix + _branch_part(run)
        if settings.repositories
        else None
    ).with_worktree(
        base=None,
        restore=restore,
        rebased=restore and turn_inputs.asks_for_rebase(run, status.progress.turn.first_message),
        replace_volume=False,
        untouched=True,
    )
    status = next_checkout(status, now)
    volume = names.child_name(
        run.metadata.name, run.metadata.uid, f"work-{status.progress.worktree.checkout}"
    )
    status = status.with_worktree(volume=volume)
    return status if needs_checkout(settings) else after_preparing(status, now)


def _branch_part(run: Run) -> str:
    # git refuses a branch whose name ends in .lock.
    return run.metadata.name.replace(".", "-")


def next_checkout(status: RunStatus, now: datetime) -> RunStatus:
    number = status.progress.worktree.checkout + 1
    status = enter(end_step(status), "Preparing", None, None, now)
    return status.with_worktree(checkout=number).with_step(key=names.checkout_key(number), start_time=now)


def after_preparing(status: RunStatus, now: datetime) -> RunStatus:
    """The worktree is ready. The precondition comes next, but only before the agent's first start."""
    if not settings_of(status).precondition or status.turn > 1 or status.progress.turn.attempt:
        return next_attempt(status, now)
    number = status.progress.checks.number + 1
    status = enter(end_step(status), "Preparing", None, None, now).with_checks(number=number)
    return status.with_step(key=names.precondition_key(number), start_time=now)


def next_attempt(status: RunStatus, now: datetime, message: str | None = None) -> RunStatus:
    attempt = status.progress.turn.attempt + 1
    status = enter(end_step(status), "Running", None, message, now)
    return status.with_turn(attempt=attempt).with_step(
        key=names.turn_key(status.turn, attempt), start_time=now
    )


def wait(status: RunStatus, reason: str, message: str, until: datetime, now: datetime) -> RunStatus:
    return enter(end_step(status), "Waiting", reason, message, now).with_turn(wait_until=until)


def how_to_write(run: Run) -> str:
    return f"agentrota say {run.metadata.name} -n {run.metadata.namespace} TEXT"


def finish(run: Run, nothing_to_report: str | None, now: datetime) -> RunStatus:
    """The agent is done, and any checks have passed. `nothing_to_report` is its reason to notify nobody."""
    status = run.status
    if nothing_to_report is not None:
        return close(
            status, Ending(phase="Skipped", reason="NothingToReport", message=nothing_to_report), now
        )
    # With a message waiting it stays open, so that no other run starts in between.
    if (idle := duration(settings_of(status).session.idle_timeout)) or turn_inputs.has_unread(run):
        return wait(status, "Idle", f"Done, and open for follow-ups: {how_to_write(run)}", now + idle, now)
    return succeed(status, now)


def is_finished(status: RunStatus) -> bool:
    """Whether the agent's last turn has done its work, and any checks have passed."""
    return status.phase == "Succeeded" or status.reason in ("Idle", "NothingToReport")


def succeed(status: RunStatus, now: datetime) -> RunStatus:
    return enter(end_step(status), "Succeeded", None, None, now)


def without_session(run: Run, now: datetime) -> RunStatus:
    """What a stop, a message or the clock does to a run that holds no session."""
    status, progress = run.status, run.status.progress
    idle = status.phase == "Waiting" and status.reason == "Idle"
    if run.spec.stop and status.phase not in CLOSED:
        return succeed(status, now) if idle else close(status, STOPPED, now)
    if status.phase == "Queued" and turn_inputs.has_nothing_to_tell(run):
        if len(run.spec.messages) <= progress.turn.messages_read:
            return succeed(status, now)
        ending = STOPPED.but(message="The message was withdrawn. Another one makes it go on.")
        return close(status, ending, now)
    if status.phase == "Queued" or status.settings is None:
        return status
    over = progress.turn.wait_until is not None and now >= progress.turn.wait_until
    if turn_inputs.has_unread(run) or (over and progress.turn.resumes):
        return enter(status, "Queued", None, None, now)
    if not over:
        return status
    if idle:
        return succeed(status, now)
    message = f"Nobody wrote within session.waitTimeout ({status.settings.session.wait_timeout})."
    ending = Ending(
        phase="Stopped", reason="Unanswered", message=f"{message} A message still makes it go on."
    )
    return close(status, ending, now).but(question=status.question)
