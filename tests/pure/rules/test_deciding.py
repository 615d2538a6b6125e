from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentrota.api.changes import FileGroup, PullRequest, format_indexes, parse_indexes
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.api.step_outcomes import ApplyOutcome, TurnOutcome
from agentrota.rules.run import applying, recording, review, review_text

NOW = datetime(2027, 3, 1, tzinfo=UTC)
ONE, TWO = (f"sha256:{digit * 64}" for digit in "12")


def after_turn(status=None, digest=ONE, phase="Succeeded", mode="Review", **outcome):
    fresh = {
        "phase": phase,
        "settings": {"prompt": "x", "changes": {"mode": mode}},
        "progress": {"worktree": {"base": "checkout-1"}},
    }
    outcome = TurnOutcome(result="Done", file_count=3 if digest else 0, **outcome)
    key = "turn-2-1" if status else "turn-1-1"
    return recording.after_turn(status or RunStatus.model_validate(fresh), key, outcome, digest, NOW)


def decide(status, moment=NOW, **decision):
    earlier = [{"action": "Discard", "digest": ONE, "by": "dev"}] * len(status.decisions)
    new = [{"digest": ONE, "by": "dev", "all": decision["action"] == "Apply", **decision}] if decision else []
    spec = {"automationRef": {"name": "a"}, "decisions": earlier + new}
    return review.decide(Run.model_validate({"metadata": {}, "spec": spec, "status": status}), moment)


def pull(number, state="Open"):
    return PullRequest(repository="api", number=number, url=f"https://git.example/{number}", state=state)


def proposed(status, number=1, remaining=0):
    status, indexes = (
        decide(status, action="Apply", digest=status.changes.digest),
        format_indexes(range(3 - remaining)),
    )
    group = FileGroup(
        state="Proposed",
        diff=status.changes.step,
        indexes=indexes,
        repository="api",
        commit="c",
        url=pull(number).url,
    )
    outcome = ApplyOutcome(result="Proposed", pull_requests=[pull(number)], files=[group])
    return applying.after_apply(status, status.changes, outcome, NOW)


def test_changes_are_warned_of_a_day_before_they_expire():
    status, second = after_turn(), timedelta(seconds=1)
    assert decide(status, NOW + timedelta(days=6) - second) == status
    warned = decide(status, NOW + timedelta(days=6))
    assert (warned.progress.follow_on.warned, decide(warned, NOW + timedelta(days=7) - second)) == (
        True,
        warned,
    )
    assert decide(warned, NOW + timedelta(days=7)).changes.state == "Expired"


def test_a_pull_request_does_not_expire():
    assert decide(proposed(after_turn()), NOW + timedelta(days=99)).changes.state == "Proposed"


@pytest.mark.parametrize(
    ("status", "decision", "why"),
    [
        (after_turn(after_turn(), TWO), {}, "a later turn changed it"),
        (after_turn(digest=None), {}, "no changes"),
        (decide(after_turn(), action="Discard"), {}, "already Discarded"),
        (decide(after_turn(), NOW + timedelta(days=8)), {}, "already Expired"),
        (proposed(after_turn()), {}, "Merge or close it"),
        (after_turn(), {"overwrite": "a" * 40}, "conflictCommit"),
        (after_turn(), {"merge": "a" * 40}, "conflictCommit"),
    ],
)
def test_a_decision_that_does_not_fit_is_refused_and_changes_nothing(status, decision, why):
    after = decide(status, action="Apply", **decision)
    assert (after.decisions[-1].state, after.changes) == ("Refused", status.changes)
    assert why in after.decisions[-1].message


def test_changes_that_are_too_large_can_only_be_discarded():
    status = after_turn(digest=None, changes_error="Over the limit.")
    digest = status.changes.digest
    assert decide(status, action="Apply", digest=digest).changes.state == "TooLarge"
    assert decide(status, action="Discard", digest=digest).changes.state == "Discarded"


@pytest.mark.parametrize(("phase", "state"), [("Succeeded", "Applying"), ("Failed", "PendingReview")])
def test_only_finished_work_goes_to_a_pull_request_by_itself(phase, state):
    assert decide(after_turn(phase=phase, mode="PullRequest")).changes.state == state


def test_a_refused_pull_request_is_not_tried_again_for_the_same_diff():
    status = decide(after_turn(mode="PullRequest"))
    status = applying.after_apply(
        status, status.changes, ApplyOutcome(result="Refused", message="CI.", files=[]), NOW
    )
    assert (decide(status), status.changes.state) == (status, "PendingReview")


def test_files_that_a_person_left_out_are_not_proposed_by_a_follow_up():
    assert decide(after_turn(proposed(after_turn()), TWO)).changes.state == "Applying"
    assert decide(after_turn(proposed(after_turn(), remaining=1), TWO)).changes.state == "PendingReview"


@pytest.mark.parametrize(
    ("remaining", "end", "state"),
    [(0, "Merged", "Applied"), (0, "Closed", "Discarded"), (1, "Merged", "PartlyApplied")],
)
def test_a_pull_requests_end_decides_the_changes(remaining, end, state):
    status = applying.after_reading(proposed(after_turn(), remaining=remaining), [pull(1, end)], NOW)
    assert (status.changes.state, status.changes.expires_at is not None) == (state, bool(remaining))


def test_a_merged_pull_request_stays_on_record_and_does_not_decide_the_next():
    merged = applying.after_reading(proposed(after_turn()), [pull(1, "Merged")], NOW)
    second = proposed(after_turn(merged, TWO), 2)
    assert second.changes.pull_requests == [pull(1, "Merged"), pull(2).but(proposed_at=NOW)]
    assert (
        applying.after_reading(second, [pull(1, "Merged"), pull(2, "Closed")], NOW).changes.state
        == "Discarded"
    )


def test_dropped_changes_come_back_only_if_the_agent_makes_them_again():
    expired = decide(after_turn(), NOW + timedelta(days=8))
    assert after_turn(expired, None).changes.state == "Expired"
    assert after_turn(expired).changes.state == "PendingReview"
    assert after_turn(expired.with_worktree(base="checkout-2")).changes.state == "PendingReview"


def test_a_pull_request_can_be_discarded_here_only_while_it_cannot_be_read():
    status = proposed(after_turn())
    unreadable = status.but(changes=status.changes.but(pull_request_error="404"))
    assert [decide(each, action="Discard").changes.state for each in (status, unreadable)] == [
        "Proposed",
        "Discarded",
    ]
    assert review_text.warnings(unreadable.changes) == ["The pull request cannot be read: 404"]


def test_a_recording_that_fails_does_not_forget_the_diff_before_it():
    changes = after_turn(proposed(after_turn()), None, changes_error="The volume is full.").changes
    assert (changes.state, changes.step, len(changes.proposed)) == ("TooLarge", "turn-1-1", 1)


STASH = {"left_out": [{"repository": "api", "message": "A stash."}]}
ON_RELEASE = {"made_on": [{"repository": "api", "commit": "a" * 40, "ref": "origin/release"}]}


@pytest.mark.parametrize(
    ("outcome", "words"), [(STASH, "A stash."), (ON_RELEASE, "origin/release (aaaaaaaaaaaa)")]
)
def test_work_that_is_left_out_or_made_elsewhere_opens_no_pull_request_by_itself(outcome, words):
    status = after_turn(mode="PullRequest", **outcome)
    assert (decide(status), words in review_text.warnings(status.changes)[0]) == (status, True)
    assert decide(after_turn(status)).changes.state == "Applying"


@pytest.mark.parametrize("end", ["Discarded", "Expired"])
def test_work_that_is_left_out_keeps_the_volume_until_it_is_dropped(end):
    status = after_turn(digest=None, **STASH)
    assert (status.changes.state, status.changes.needs_volume) == ("LeftOut", True)
    if end == "Discarded":
        status = decide(status, action="Discard", digest=status.changes.digest)
    else:
        status = decide(status, NOW + timedelta(days=8))
    assert (status.changes.state, status.changes.needs_volume, status.progress.worktree.replace_volume) == (
        end,
        False,
        True,
    )


def test_applying_the_diff_does_not_drop_the_work_that_is_left_out():
    status = decide(after_turn(**STASH), action="Apply")
    group = FileGroup(state="Applied", diff="turn-1-1", indexes="0-2", commit="c")
    status = applying.after_apply(status, status.changes, ApplyOutcome(result="Applied", files=[group]), NOW)
    assert (status.changes.state, status.changes.needs_volume, bool(status.changes.expires_at)) == (
        "Applied",
        True,
        True,
    )
    changes = decide(status, action="Discard").changes
    assert (changes.state, changes.undecided) == ("Applied", False)


def test_mode_ignore_keeps_nothing():
    assert after_turn(mode="Ignore", **STASH).changes is None


def test_an_apply_that_does_not_say_what_it_pushed_is_confirmed_by_another_step():
    status = decide(after_turn(), action="Apply")
    status = applying.after_apply(status, status.changes, ApplyOutcome(result="Applied"), NOW)
    status = decide(status, NOW + timedelta(minutes=1))
    assert (status.progress.apply.unconfirmed, status.progress.apply.number) == (1, 2)


@given(st.sets(st.integers(0, 40)))
def test_indexes_are_read_as_they_were_written(indexes):
    group = FileGroup(state="Applied", diff="turn-1-1", indexes=format_indexes(indexes))
    assert parse_indexes(group.indexes) == indexes
