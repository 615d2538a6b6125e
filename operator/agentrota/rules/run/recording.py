"""What the end of a turn does to a run's changes."""

import hashlib
from datetime import datetime

from agentrota.api import names
from agentrota.api.base import duration
from agentrota.api.changes import Changes, FileGroup, PullRequest
from agentrota.api.phases import CLOSED
from agentrota.api.pull_requests import MAX_BODIES_BYTES, Description
from agentrota.api.run_status import RunStatus
from agentrota.api.step_outcomes import TurnOutcome
from agentrota.rules.run import file_states, lifecycle

_FINISHED = ("Done", "NothingToReport")


def earlier_changes(status: RunStatus) -> Changes | None:
    """The run's changes, if the present volume holds them or is to get them back."""
    changes, progress = status.changes, status.progress
    return (
        changes
        if changes and (progress.worktree.restore or changes.checkout == progress.worktree.base)
        else None
    )


def is_rebasing(status: RunStatus) -> bool:
    """Whether the present volume has newer commits than those that the recorded changes start from."""
    return bool(
        status.progress.worktree.rebased
        and status.changes
        and status.changes.checkout != status.progress.worktree.base
    )


def after_turn(
    status: RunStatus, key: str, outcome: TurnOutcome, digest: str | None, now: datetime
) -> RunStatus:
    """`digest` is that of the turn's diff, if it recorded one."""
    status = status.with_worktree(unrecorded=False, untouched=False)
    if any(each.digest != digest for each in status.checks or ()) and (digest or _is_pending(status)):
        status = status.but(checks=None)
    if lifecycle.settings_of(status).changes.mode == "Ignore":
        return status
    before = status.changes or Changes(state="NoChanges")
    # What has already left for the repository stays on record.
    changes = Changes(
        state="NoChanges",
        checkout=status.progress.worktree.base,
        files=_earlier_groups(status) or None,
        commit=before.commit,
        url=before.url,
        pull_requests=_with_undone_counts(before, outcome),
        pull_request_error=before.pull_request_error,
        follow_up=before.follow_up,
        rejected_diffs=before.rejected_diffs,
        replaced_by=before.replaced_by,
        descriptions=_descriptions(status, before, outcome) or None,
        branches=before.branches,
        decided_at=before.decided_at,
        unfinished=outcome.result not in _FINISHED or status.progress.active_step.salvage is not None or None,
        left_out=outcome.left_out or None,
    )
    if outcome.changes_error:
        return _expiring(status, _unrecorded(status, changes, key, outcome.changes_error), now)
    if digest is not None and outcome.file_count:
        changes = changes.but(
            digest=digest,
            step=key,
            file_count=outcome.file_count,
            made_on=outcome.made_on or None,
            fingerprints=outcome.fingerprints or None,
            from_setup=outcome.from_setup,
            holds=outcome.holds or None,
        )
        return _with_diff(status, before, changes, outcome, now)
    if before.file_count and not before.pending_count:
        # Nothing is new, so status goes on saying what became of the last diff.
        return _expiring(
            status, before.but(left_out=changes.left_out, pull_requests=changes.pull_requests), now
        )
    if changes.left_out:
        changes = changes.but(state="LeftOut", digest=_digest_without_diff(key))
    return _expiring(status, changes, now)


def _with_undone_counts(before: Changes, outcome: TurnOutcome) -> list[PullRequest] | None:
    undone = {each.url: each.undone_count or None for each in outcome.still_proposed}
    return before.pull_requests and [
        each.but(undone_count=undone.get(each.url, each.undone_count)) for each in before.pull_requests
    ]


def _descriptions(status: RunStatus, before: Changes, outcome: TurnOutcome) -> list[Description]:
    """An earlier turn's description holds until its changes have been pushed or rejected."""
    pushed = {group.repository for group in before.files or () if group.diff == before.step and group.commit}
    is_over = before.file_count and not before.pending_count
    kept = [each for each in before.descriptions or () if not is_over and each.repository not in pushed]
    latest = {each.repository: each for each in (*kept, *outcome.descriptions)}
    found, room = [], MAX_BODIES_BYTES
    for repository in lifecycle.settings_of(status).repositories:
        if each := latest.get(repository.folder):
            room -= len(each.body.encode(errors="replace"))
            found.append(each if room >= 0 else each.but(body=""))
    return found


def _is_pending(status: RunStatus) -> bool:
    return status.changes is not None and status.changes.pending_count > 0


def _earlier_groups(status: RunStatus) -> list[FileGroup]:
    """The decisions that a later diff still depends on."""
    if status.changes is None:
        return []
    # Commits that were checked out since then have the applied files in them.
    same_start = earlier_changes(status) is not None and not is_rebasing(status)
    return [
        group
        for group in status.changes.files or ()
        # A group without a commit only repeats an earlier one, for the diff that is now replaced.
        if group.commit and (group.state == "Proposed" or (group.state == "Applied" and same_start))
    ]


def _unrecorded(status: RunStatus, changes: Changes, key: str, cause: str) -> Changes:
    changes = changes.but(state="TooLarge", message=cause, digest=_digest_without_diff(key))
    if earlier := earlier_changes(status):
        # The next turn still starts from the last diff that was recorded, and from what was decided on it.
        return changes.but(
            step=earlier.step, checkout=earlier.checkout, files=earlier.files, made_on=earlier.made_on
        )
    return changes


def _with_diff(
    status: RunStatus, before: Changes, changes: Changes, outcome: TurnOutcome, now: datetime
) -> RunStatus:
    assert changes.step
    by_url = {group.url: group for group in before.proposed}
    repeated = [
        by_url[each.url].but(diff=changes.step, indexes=each.indexes, commit=None)
        for each in outcome.still_proposed
        if each.url in by_url and each.indexes
    ]
    changes = file_states.derived(changes.but(files=[*(changes.files or ()), *repeated] or None), now)
    if changes.digest == before.digest and changes.states() == before.states():
        changes = _as_it_stood(changes, before)
    kept_out = before.pending_count and before.digest == status.progress.apply.proposed
    # In mode PullRequest, files are also left pending by a pull request that was refused or closed.
    has_chosen = any(each.state == "Done" and each.diff for each in status.decisions)
    if kept_out and (has_chosen or lifecycle.settings_of(status).changes.mode != "PullRequest"):
        # A person kept files out of the pull request, so a follow-up must not put them in.
        status = status.with_apply(proposed=changes.digest)
    elif changes.digest != before.digest or before.rejected_count:
        status = status.with_apply(proposed=None)
    return _expiring(status, changes, now)


def _as_it_stood(changes: Changes, before: Changes) -> Changes:
    """A turn that changed nothing does not end a conflict."""
    return changes.but(
        state="Conflict" if before.state == "Conflict" else changes.state,
        message=before.message,
        conflicts=before.conflicts,
        conflict_count=before.conflict_count,
        conflict_commit=before.conflict_commit,
        conflict_step=before.conflict_step,
    )


def _digest_without_diff(key: str) -> str:
    """No diff is stored, but a decision to discard needs a digest to name."""
    return f"sha256:{hashlib.sha256(key.encode()).hexdigest()}"


def _expiring(status: RunStatus, changes: Changes, now: datetime) -> RunStatus:
    if not changes.awaits_person:
        return status.but(changes=changes.but(expires_at=None))
    expires = now + duration(lifecycle.settings_of(status).changes.expire_after)
    return status.but(changes=changes.but(expires_at=expires)).with_follow_on(warned=False)


def keep_unrecorded(status: RunStatus, now: datetime) -> RunStatus:
    """A run that closes with its agent's work unread keeps the volume, which has the only copy."""
    if status.phase not in CLOSED or not status.progress.worktree.unrecorded:
        return status
    if not lifecycle.settings_of(status).repositories:
        return status.with_worktree(unrecorded=False)
    message = "No pod could record the changes, so the worktree is kept. A message to the run tries again."
    outcome = TurnOutcome(result="AgentFailed", changes_error=message)
    return after_turn(status, names.turn_key(status.turn, status.progress.turn.attempt), outcome, None, now)
