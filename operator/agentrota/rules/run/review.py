"""What happens next to a run's work while no step is running: a decision, a pull request, or expiry."""

from datetime import datetime, timedelta

from agentrota.api import names
from agentrota.api.base import duration
from agentrota.api.changes import Changes, PullRequest
from agentrota.api.run import Decision, Run
from agentrota.api.run_status import DecisionResult, RunStatus
from agentrota.rules.run import check_results, decisions, file_states, lifecycle, proposals
from agentrota.rules.run.holds import holds

WARNING = timedelta(hours=24)


def decide(run: Run, now: datetime) -> RunStatus:
    """Makes at most one transition."""
    status, changes, progress = run.status, run.status.changes, run.status.progress
    if changes and progress.apply.unconfirmed:
        return _confirm(status, changes, now)
    if len(status.decisions) < len(run.spec.decisions):
        return _take(status, run.spec.decisions[len(status.decisions)], now)
    if changes and needs_pull_request(status):
        return _start_apply(status, changes, None, now).with_apply(proposed=changes.digest)
    if changes and changes.branches and not changes.pending_count and not progress.apply.removes_branches:
        return _remove_branches(status, changes, None, now)
    if status.phase == "Queued":
        return status
    status = proposals.without_expired(status, now)
    if changes and changes.expires_at and now >= changes.expires_at:
        message = "Nobody decided within changes.expireAfter, so what was not applied is dropped."
        return _expire(status, changes, message, now)
    warning = warning_time(status)
    return status.with_follow_on(warned=True) if warning and now >= warning else status


def expiry(status: RunStatus) -> datetime | None:
    """When the first of its undecided changes and proposals is dropped."""
    times = status.changes.expires_at if status.changes else None, proposals.expiry(status)
    return min(filter(None, times), default=None)


def next_time(status: RunStatus) -> datetime | None:
    """When the clock alone gives `decide` something to do."""
    if status.progress.apply.unconfirmed:
        return status.progress.apply.confirm_time
    return warning_time(status) or expiry(status)


def warning_time(status: RunStatus) -> datetime | None:
    expires = expiry(status)
    # With a day or less, the message that announced the changes was the warning.
    if expires is None or status.progress.follow_on.warned:
        return None
    return (
        expires - WARNING if duration(lifecycle.settings_of(status).changes.expire_after) > WARNING else None
    )


def open_pull_requests(changes: Changes | None) -> list[PullRequest]:
    return [each for each in (changes and changes.pull_requests) or () if each.state == "Open"]


def prefers_pull_request(status: RunStatus) -> bool:
    """Whether a reviewer is offered a pull request first, and not a push that would go around it."""
    if status.settings is None or status.changes is None or not status.changes.pending_count:
        return False
    return status.settings.changes.mode == "PullRequest" or bool(open_pull_requests(status.changes))


def needs_pull_request(status: RunStatus) -> bool:
    """Whether finished work goes to a pull request with no decision: by mode, or to update an open one."""
    changes = status.changes
    if changes is None or changes.digest == status.progress.apply.proposed:
        return False
    if changes.state not in ("PendingReview", "PartlyApplied", "Proposed"):
        return False
    if (status.phase != "Succeeded" and status.reason != "Idle") or holds(changes):
        return False
    if check_results.verdict(status) not in (None, "Passed"):
        return False
    return bool(changes.proposed) or lifecycle.settings_of(status).changes.mode == "PullRequest"


def holds_back_turn(run: Run) -> bool:
    """A turn starts from what was applied and without what was rejected, so both must be known first."""
    status = run.status
    if status.phase != "Queued" and open_pull_requests(status.changes):
        return status.progress.follow_on.pull_requests_read < len(run.spec.messages) or bool(
            status.progress.apply.unconfirmed
        )
    return bool(status.progress.apply.unconfirmed)


def _take(status: RunStatus, decision: Decision, now: datetime) -> RunStatus:
    changes, place = status.changes, len(status.decisions)
    if why := decisions.refusal_of(status, decision):
        return _answered(status, DecisionResult(state="Refused", message=why))
    chosen = proposals.chosen(status, decision)
    if decision.action == "Apply":
        message, status = f"Approved by {decision.by}.", proposals.approve(status, chosen, place)
    else:
        message = f"Discarded by {decision.by}."
        status = proposals.discard(status, chosen, message)
    if not (changes and decision.covers_files) or decisions.refusal_for_files(changes, decision.action):
        return _answered(status, DecisionResult(state="Done", message=message))
    # From a person's first decision on, nothing of this diff goes out without one.
    status = status.with_apply(proposed=changes.digest)
    if decision.action == "Apply":
        status = _start_apply(status, changes, place, now)
    else:
        status, changes = reject(status, _without_unreadable_pull_requests(changes), message, now)
        if not changes.branches:
            return _answered(status, DecisionResult(state="Done", message=message))
        status = _remove_branches(status, changes, place, now)
    step = names.apply_key(status.progress.apply.number)
    return _answered(status, DecisionResult(state="Applying", step=step, diff=changes.step))


def _answered(status: RunStatus, result: DecisionResult) -> RunStatus:
    return status.but(decisions=[*status.decisions, result])


def _without_unreadable_pull_requests(changes: Changes) -> Changes:
    if not decisions.discards_pull_request(changes):
        return changes
    groups = [
        each.but(state="Rejected") if each.state == "Proposed" else each for each in changes.files or ()
    ]
    return changes.but(files=groups)


def reject(status: RunStatus, changes: Changes, message: str, now: datetime) -> tuple[RunStatus, Changes]:
    """Drops the pending files, and the work that is in no diff."""
    if changes.state == "TooLarge" or changes.left_out:
        # No record says what to take out of the worktree, so the next turn gets a new one.
        status = status.with_worktree(replace_volume=True)
    if changes.state == "TooLarge":
        changes = changes.but(step=None)
    changes = file_states.with_pending_rejected(changes).but(left_out=None, message=message)
    changes = file_states.derived(changes, now)
    return status.but(changes=changes), changes


def _expire(status: RunStatus, changes: Changes, message: str, now: datetime) -> RunStatus:
    status, dropped = reject(status, changes, message, now)
    if dropped.state == "Discarded" and changes.state != "Discarded":
        dropped = dropped.but(state="Expired", decided_at=changes.decided_at)
    return status.but(changes=dropped)


def _start_apply(status: RunStatus, changes: Changes, decision: int | None, now: datetime) -> RunStatus:
    applying = file_states.without_conflict(changes).but(state="Applying", message=None)
    return (
        status.but(changes=applying)
        .with_apply(number=status.progress.apply.number + 1, decision=decision, removes_branches=False)
        .with_step(key=names.apply_key(status.progress.apply.number + 1), start_time=now)
    )


def _remove_branches(status: RunStatus, changes: Changes, decision: int | None, now: datetime) -> RunStatus:
    """The files are decided already, so the state stays."""
    status = _start_apply(status, changes, decision, now).but(changes=changes)
    return status.with_apply(removes_branches=True)


def _confirm(status: RunStatus, changes: Changes, now: datetime) -> RunStatus:
    """Looks for a push whose answer was lost, until the changes expire."""
    progress = status.progress
    if progress.apply.confirm_time and now < progress.apply.confirm_time:
        return status
    # It looks at least once, however soon the changes expire.
    if (
        changes.expires_at is None
        or now < changes.expires_at
        or progress.apply.number == progress.apply.unconfirmed
    ):
        return status.with_apply(number=progress.apply.number + 1, confirm_time=None).with_step(
            key=names.apply_key(progress.apply.number + 1), start_time=now
        )
    message = (
        "The last push may have landed, but the branch could not be read within changes.expireAfter. "
        "Look at the branch. What is not on it is dropped."
    )
    results = [
        each.but(state="Refused", message=message) if each.state == "Applying" else each
        for each in status.decisions
    ]
    status = status.but(decisions=results).with_apply(unconfirmed=None, confirm_time=None, decision=None)
    return _expire(status, changes, message, now)
