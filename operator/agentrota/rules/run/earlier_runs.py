"""changes.whenPending: what one run's undecided or rejected changes mean for another run of the same work."""

from collections.abc import Collection, Iterable
from datetime import datetime

from agentrota.api import names
from agentrota.api.changes import FileGroup
from agentrota.api.phases import CLOSED
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.rules.run import file_states, lifecycle, proposals, review, turn_inputs
from agentrota.rules.run.summaries import RunSummary

_MAX_REJECTED = 40
_WITH_A_DIFF = ("PendingReview", "Applying", "Conflict", "PartlyApplied", "Applied", "Proposed")


def is_busy(run: Run) -> bool:
    """Whether a step or a decision relies on the states of the run's files as they are."""
    progress = run.status.progress
    undecided = len(run.status.decisions) < len(run.spec.decisions)
    return bool(progress.active_step.key or progress.apply.unconfirmed or undecided)


def _awaits_turn(run: Run) -> bool:
    return turn_inputs.has_unread(run) or run.status.phase == "Queued"


def taken_over_by(own: RunSummary, others: Iterable[RunSummary], url: str) -> RunSummary | None:
    """The run that has put its changes into this pull request since this one did."""
    holders = [each for each in (own, *others) if url in dict(each.pull_requests)]
    last = max(holders, key=lambda each: (dict(each.pull_requests)[url], each.order), default=own)
    return None if last.name == own.name else last


def after_replacement(run: Run, own: RunSummary, others: Collection[RunSummary], now: datetime) -> RunStatus:
    """Drops what a later run has replaced: pending work, and a pull request that it took over."""
    status = run.status
    for pull in review.open_pull_requests(status.changes):
        if later := taken_over_by(own, others, pull.url):
            status = _without_pull_request(status, pull.url, later.name, now)
    is_over = status.phase in CLOSED and not _awaits_turn(run)
    replacing = [each for each in others if is_over and _replaces(each, own)]
    if later := next((each for each in replacing if each.has_outputs), None):
        waiting = [each.name for each in proposals.open_to(status, "Discard")]
        status = proposals.discard(status, waiting, f"Replaced by the run {later.name}.")
    later = next((each for each in replacing if each.changes in _WITH_A_DIFF), None)
    if later is None or status.changes is None or not status.changes.awaits_person:
        return status
    changes = status.changes.but(replaced_by=later.name)
    return review.reject(status, changes, f"Replaced by the run {later.name}.", now)[0]


def _replaces(later: RunSummary, own: RunSummary) -> bool:
    # What a person has had the earlier run do since then is not replaced.
    finished_later = later.completion and own.completion and later.completion >= own.completion
    succeeded = later.phase == "Succeeded"
    return bool(later.when_pending == "Replace" and succeeded and later.order > own.order and finished_later)


def newer_commenter(own: RunSummary, others: Iterable[RunSummary], now: datetime) -> RunSummary | None:
    """The run whose comment on the subject this one's must not overwrite."""
    later = (each for each in others if each.has_commented and each.order > own.order)
    return next((each for each in later if (each.completion or now) >= (own.completion or now)), None)


def _without_pull_request(status: RunStatus, url: str, later: str, now: datetime) -> RunStatus:
    assert status.changes
    changes = status.changes
    groups = [
        each.but(state="Rejected", url=None) if each.url == url else each for each in changes.files or ()
    ]
    left = [each for each in changes.pull_requests or () if each.url != url]
    changes = changes.but(
        files=groups or None,
        pull_requests=left or None,
        url=left[0].url if left else None,
        replaced_by=later,
        message=f"Replaced by the run {later}, whose changes are now in {url}.",
    )
    # A conflict of the pending files stands until a person decides.
    changes = (
        file_states.counted(changes) if changes.state == "Conflict" else file_states.derived(changes, now)
    )
    # Files that are still pending must not take the pull request back by themselves.
    return turn_inputs.without_stale(status.but(changes=changes)).with_apply(proposed=changes.digest)


def noting_rejections(run: Run) -> RunStatus:
    """Remembers each repository's diff that a person has discarded or closed as a whole."""
    status, changes = run.status, run.status.changes
    if changes is None:
        return status
    closed = (each for each in changes.pull_requests or () if each.state == "Closed")
    found = [_key(run, fingerprint) for each in closed for fingerprint in each.fingerprints or ()]
    # Files that a later run has replaced are Rejected too, though by no person.
    if not changes.replaced_by and any(
        (decision.action, decision.digest) == ("Discard", changes.digest) and result.state != "Refused"
        for decision, result in zip(run.spec.decisions, status.decisions, strict=False)
    ):
        whole = (each for each in changes.fingerprints or () if changes.states_of(each) == {"Rejected"})
        found += [_key(run, each.hash) for each in whole]
    keys = list(dict.fromkeys([*(changes.rejected_diffs or ()), *found]))[-_MAX_REJECTED:]
    return status.but(changes=changes.but(rejected_diffs=keys or None))


def may_repeat_a_rejection(run: Run) -> bool:
    """What a person has asked for with a message, or has begun to decide on, is theirs to decide."""
    changes, policy = run.status.changes, lifecycle.settings_of(run.status).changes
    untouched = not (
        run.spec.messages or run.spec.decisions or run.status.progress.apply.number or _awaits_turn(run)
    )
    return bool(policy.when_pending != "Keep" and untouched and changes and changes.pending_count)


def without_repeated_rejections(run: Run, rejected: Collection[str], now: datetime) -> RunStatus:
    """Drops each repository's diff that a person has rejected before."""
    status, changes = run.status, run.status.changes
    if changes is None or changes.step is None:
        return status
    repeated = [
        FileGroup(state="Rejected", diff=changes.step, indexes=each.indexes, repository=each.repository)
        for each in changes.fingerprints or ()
        if _key(run, each.hash) in rejected and changes.states_of(each) == {"Pending"}
    ]
    if not repeated:
        return status
    where = ", ".join(each.repository or "" for each in repeated)
    message = (
        f"A person has closed or discarded the same changes to {where} before, so they are not proposed "
        "again. To have them after all, ask for them with `agentrota say`."
    )
    changes = changes.but(files=[*(changes.files or ()), *repeated], message=message)
    return status.but(changes=file_states.derived(changes, now))


def _key(run: Run, fingerprint: str) -> str:
    trigger = run.trigger
    return names.short_hash(fingerprint, (trigger.subject or "").casefold())
