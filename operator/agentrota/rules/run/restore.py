"""What becomes of a run that comes back from a backup: it can be reviewed, and starts nothing by itself."""

from datetime import datetime

from agentrota.api import names
from agentrota.api.base import duration
from agentrota.api.changes import Changes, FollowUp
from agentrota.api.phases import CLOSED
from agentrota.api.progress import Ending
from agentrota.api.run import Run
from agentrota.api.run_status import DecisionResult, RunStatus
from agentrota.rules.run import commit_status, file_states, lifecycle, proposals
from agentrota.rules.run.step_table import TURN, has_begun, step_of

_STOPPED = Ending(
    phase="Stopped",
    reason="Restored",
    message="It was restored from a backup, so it starts nothing by itself. A message makes it go on.",
)
_NOT_CARRIED_OUT = DecisionResult(
    state="Refused", message="The run was restored from a backup before this was finished. Decide again."
)


def original_uid(run: Run) -> str | None:
    """The UID of the run that this one is a copy of, until its own status has been written."""
    uid = run.status.progress.uid or run.metadata.annotations.get(names.RUN_UID)
    return uid if uid != run.metadata.uid else None


def is_worth_saving(status: RunStatus) -> bool:
    """Whether the status refers to records, and has no step under way that a restore could not finish."""
    progress = status.progress
    applying = any(each.state == "Applying" for each in status.decisions)
    return bool(progress.turn.ended) and not progress.active_step.key and not applying


def has_had_step(status: RunStatus, key: str) -> bool:
    """Records are written once, so a restored run must not get those of a step that it may still take."""
    return key in status.progress.turn.ended if step_of(key) is TURN else has_begun(status, key)


def restored(run: Run, now: datetime) -> RunStatus:
    """The status that a copy goes on with. `run.status` is the original's, maybe newer than the spec."""
    status, messages = run.status, len(run.spec.messages)
    if status.phase not in CLOSED and status.reason not in ("Question", "Idle"):
        status = lifecycle.close(status, _STOPPED, now)
    status = proposals.restored(status, now)
    if status.settings:
        # It counts as shown, because a later run may have reported on that commit since.
        status = status.but(commit_status=commit_status.wanted(run.but(status=status)))
    results = [_NOT_CARRIED_OUT if each.state == "Applying" else each for each in status.decisions]
    results += [_NOT_CARRIED_OUT] * (len(run.spec.decisions) - len(results))
    deliveries = [
        each.but(state="Failed", message="It was not sent again after a restore.", next_attempt_time=None)
        if each.state == "Pending"
        else each
        for each in status.deliveries
    ]
    changes = status.changes and _without_volume(_without_follow_up(status, status.changes), now)
    if changes and changes.state in ("Applying", "PushUnconfirmed"):
        changes = changes.but(state="PartlyApplied" if changes.applied_count else "PendingReview")
    if changes and changes.expires_at:
        # The time in a backup was no time to review in.
        changes = changes.but(expires_at=now + duration(lifecycle.settings_of(status).changes.expire_after))
    return (
        lifecycle.end_step(status)
        .but(changes=changes, decisions=results[: len(run.spec.decisions)], deliveries=deliveries)
        .with_progress(uid=run.metadata.uid, settled=False)
        .with_worktree(volume=None, unrecorded=False)
        .with_checks(volumes=[])
        .with_turn(
            first_message=min(status.progress.turn.first_message, messages),
            messages_read=messages,
            stopped=None,
            next_inputs=None,
        )
        .with_apply(
            decision=None,
            unconfirmed=None,
            confirm_time=None,
            removes_branches=True,
            proposed=changes.digest if changes else None,
        )
        .with_follow_on(
            chained=True,
            remembered=status.turn if status.settings and status.settings.memory == "Refresh" else 0,
        )
    )


def _without_volume(changes: Changes, now: datetime) -> Changes:
    """A backup has the records, and not the worktree."""
    if not (changes.left_out or changes.state == "TooLarge"):
        return changes
    changes = changes.but(left_out=None, message="The work that was in no diff was not in the backup.")
    if changes.state == "LeftOut":
        return file_states.derived(changes, now)
    return changes if changes.awaits_person else changes.but(expires_at=None)


def _without_follow_up(status: RunStatus, changes: Changes) -> Changes:
    """What it had handled since the backup is not known, so it would do that again."""
    if not (changes.proposed and lifecycle.settings_of(status).changes.pull_request.follow_up.enabled):
        return changes
    message = "The run was restored from a backup, so follow-up has stopped."
    return changes.but(follow_up=(changes.follow_up or FollowUp()).but(stopped=True, message=message))
