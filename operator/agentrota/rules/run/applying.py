"""What an apply step's outcome, or the end of a pull request, does to a run's changes."""

from datetime import datetime, timedelta

from agentrota.api import names
from agentrota.api.changes import Changes, PullRequest
from agentrota.api.progress import Ending
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.api.step_outcomes import ApplyOutcome
from agentrota.rules.run import file_states, lifecycle, turn_inputs
from agentrota.rules.run.step_results import StepResult

MAX_LISTED_CONFLICTS = 100
_MAX_FINGERPRINTS = 10
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=2), timedelta(minutes=30)


def after_step(run: Run, key: str, result: StepResult, now: datetime) -> RunStatus:
    status, outcome, ending = run.status, result.report.outcome, run.status.progress.active_step.ending
    if not isinstance(outcome, ApplyOutcome):
        if ending and ending.reason == "StartFailed":
            return give_up(status, ending, now)
        message = f"The apply Job ended without a result. {result.pod.last_words if result.pod else ''}"
        outcome = ApplyOutcome(result="Unconfirmed", message=message.strip()[:3000])
    assert status.changes
    return after_apply(status, status.changes, outcome, now)


def give_up(status: RunStatus, ending: Ending, now: datetime) -> RunStatus:
    """The apply's pod did not start. The run keeps its phase, and its changes stay pending."""
    assert status.changes
    message = f"The apply Job did not start. {ending.message}"[:4000]
    return after_apply(status, status.changes, ApplyOutcome(result="Refused", files=[], message=message), now)


def after_apply(status: RunStatus, changes: Changes, outcome: ApplyOutcome, now: datetime) -> RunStatus:
    status = lifecycle.end_step(status)
    if status.progress.apply.removes_branches:
        message = " ".join(filter(None, (changes.message, outcome.message)))[-4096:]
        left = outcome.branches or None if outcome.result == "Removed" else changes.branches
        return _ended(status, changes.but(branches=left, message=message), done=not left)
    stamped = [each.but(proposed_at=now) if each.state == "Open" else each for each in outcome.pull_requests]
    outcome = outcome.but(pull_requests=stamped)
    before, changes = changes, _with_pushes(changes, outcome)
    if _is_unconfirmed(status, outcome):
        return _unconfirmed(status, changes, outcome.message, now)
    status, changes = _following(status, before, changes)
    changes = file_states.derived(changes, now).but(message=outcome.message or None)
    if outcome.result == "Conflict":
        changes = changes.but(
            state="Conflict",
            conflicts=outcome.conflicts[:MAX_LISTED_CONFLICTS],
            conflict_count=outcome.conflict_count,
            conflict_commit=outcome.conflict_commit,
            conflict_step=names.apply_key(status.progress.apply.number),
        )
    merged_meanwhile = {each.state for each in outcome.pull_requests} == {"Merged"}
    if merged_meanwhile and status.progress.apply.decision is None:
        # What is newer than the merge goes to a new pull request.
        status = status.with_apply(proposed=None)
    return _ended(status, changes, done=outcome.result in ("Applied", "Proposed"))


def _is_unconfirmed(status: RunStatus, outcome: ApplyOutcome) -> bool:
    could_not_look = status.progress.apply.unconfirmed is not None and outcome.result == "Refused"
    # The step was running during an upgrade. A step that looks at the branches finds what it pushed.
    files_unknown = outcome.files is None and outcome.result != "Conflict"
    return outcome.result == "Unconfirmed" or could_not_look or files_unknown


def _with_pushes(changes: Changes, outcome: ApplyOutcome) -> Changes:
    opened = [each for each in outcome.pull_requests if each.state == "Open"]
    # The outcome says all that an open pull request holds now.
    updated = {each.repository for each in opened}
    kept = [
        each for each in changes.files or () if each.state != "Proposed" or each.repository not in updated
    ]
    pull_requests = {
        (each.repository, each.number): each
        for each in (*(changes.pull_requests or ()), *outcome.pull_requests)
    }
    branches = {each.repository: each for each in (*(changes.branches or ()), *outcome.branches)}
    known = {each.url: each for each in changes.pull_requests or ()}
    changes = changes.but(
        replaced_by=changes.replaced_by if all(each.url in known for each in opened) else None,
        files=[*kept, *(each for each in outcome.files or () if each not in kept)] or None,
        pull_requests=list(pull_requests.values()) or None,
        url=opened[0].url if opened else changes.url,
        branches=[each for each in branches.values() if each.repository not in updated] or None,
        commit=outcome.commit or changes.commit,
    )
    noted = [
        _with_fingerprint(each, known.get(each.url), changes) if each in opened else each
        for each in changes.pull_requests or ()
    ]
    return changes.but(pull_requests=noted or None)


def _with_fingerprint(pushed: PullRequest, before: PullRequest | None, changes: Changes) -> PullRequest:
    hashes = [
        each.hash
        for each in changes.fingerprints or ()
        if each.repository == pushed.repository and changes.states_of(each) == {"Proposed"}
    ]
    hashes = list(dict.fromkeys([*((before and before.fingerprints) or ()), *hashes]))
    return pushed.but(fingerprints=hashes[-_MAX_FINGERPRINTS:] or None)


def _unconfirmed(status: RunStatus, changes: Changes, cause: str, now: datetime) -> RunStatus:
    progress = status.progress
    first = progress.apply.unconfirmed or progress.apply.number
    pause = min(_FIRST_PAUSE * 2 ** min(progress.apply.number - first, 20), _LONGEST_PAUSE)
    message = f"A push may have landed. This is checked again until the branch can be read. {cause}".strip()
    status = status.but(changes=file_states.counted(changes).but(state="PushUnconfirmed", message=message))
    return status.with_apply(unconfirmed=first, confirm_time=now + pause)


def _ended(status: RunStatus, changes: Changes, *, done: bool) -> RunStatus:
    results = [
        each.but(state="Done" if done else "Refused", message=changes.message)
        if place == status.progress.apply.decision
        else each
        for place, each in enumerate(status.decisions)
    ]
    status = status.but(changes=changes, decisions=results)
    return status.with_apply(decision=None, unconfirmed=None, confirm_time=None)


def after_reading(status: RunStatus, pull_requests: list[PullRequest], now: datetime) -> RunStatus:
    """Follows the run's pull requests to their end."""
    before = status.changes
    if before is None:
        return status
    status, changes = _following(status, before, before.but(pull_requests=pull_requests))
    if changes.states() == before.states():
        return status.but(changes=changes)
    if before.state in ("Conflict", "PushUnconfirmed"):
        return status.but(changes=file_states.counted(changes))
    message = " ".join(
        f"Merged: {each.url}" if each.state == "Merged" else f"Closed without a merge: {each.url}"
        for each in pull_requests
        if each.state != "Open"
        and each.url in {group.url for group in changes.files or () if group.diff == changes.step}
    )
    return status.but(changes=file_states.derived(changes, now).but(message=message))


def _following(status: RunStatus, before: Changes, changes: Changes) -> tuple[RunStatus, Changes]:
    closed = {each.url for each in changes.pull_requests or () if each.state == "Closed"}
    if any(group.url in closed for group in before.proposed):
        # Files that were changed again since still hold the rejected lines, so they wait for a person.
        status = status.with_apply(proposed=changes.digest)
    changes = file_states.following_pull_requests(changes)
    return turn_inputs.without_stale(status.but(changes=changes)), changes
