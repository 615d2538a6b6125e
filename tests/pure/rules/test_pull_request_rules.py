"""Following up on a pull request, and what one run's changes mean for another's."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from agentrota.api.automation_status import Ledger
from agentrota.api.pull_requests import FollowUpPolicy
from agentrota.api.run import Run
from agentrota.api.step_outcomes import ApplyOutcome, TurnOutcome
from agentrota.rules.automation import ledger
from agentrota.rules.run import (
    applying,
    earlier_runs,
    follow_up,
    holds,
    lifecycle,
    notices,
    polling,
    recording,
    restore,
    review,
    review_text,
    subject,
)
from agentrota.rules.run.follow_up import Feedback
from agentrota.rules.run.summaries import RunSummary

NOW, MINUTE = datetime(2027, 3, 1, tzinfo=UTC), timedelta(minutes=1)
URL, DIGEST = "https://git.example/1", "sha256:" + "1" * 64
CI, REVIEW = Feedback("CIFailed", "head", URL, "red"), Feedback("ChangesRequested", "review", URL, "Use 3.")
PROPOSED = {
    "state": "Proposed",
    "proposedCount": 2,
    "files": [
        {
            "state": "Proposed",
            "diff": "turn-1-1",
            "indexes": "0-1",
            "repository": "api",
            "url": URL,
            "commit": "c",
        }
    ],
    "pullRequests": [{"repository": "api", "number": 1, "url": URL}],
}


def run_with(changes, spec=None, **status):
    settings = {
        "prompt": "x",
        "repositories": [{"url": f"https://git.example/acme/{name}"} for name in ("api", "web")],
        "limits": {"costPerRunUSD": 2},
        "changes": {"whenPending": "Replace", "pullRequest": {"followUp": {"ci": True}}},
    }
    fingerprints = [
        {"repository": name, "indexes": str(n), "hash": name} for n, name in enumerate(("api", "web"))
    ]
    usual = {
        "state": "PendingReview",
        "step": "turn-1-1",
        "digest": DIGEST,
        "fileCount": 2,
        "fingerprints": fingerprints,
    }
    status = {"phase": "Succeeded", "settings": settings, "changes": usual | changes} | status
    if changes.get("state") == "Proposed":
        status["progress"] = {"apply": {"proposed": DIGEST}}
    return Run.model_validate(
        {"metadata": {}, "spec": {"automationRef": {"name": "a"}, **(spec or {})}, "status": status}
    )


def test_what_is_found_together_is_one_round_and_is_handled_once():
    run = run_with(PROPOSED)
    status = follow_up.after_feedback(run, [CI, REVIEW], None)
    assert [each.kind for each in status.progress.turn.next_inputs] == ["CIFailed", "ChangesRequested"]
    assert status.changes.follow_up.rounds == 1
    done = status.with_turn(next_inputs=None)
    assert follow_up.after_feedback(run.but(status=done), [CI, REVIEW], None) == done


@pytest.mark.parametrize(
    ("run", "day_limit", "cause"),
    [
        (run_with(PROPOSED | {"followUp": {"rounds": 2}}), None, "maxRounds"),
        (run_with(PROPOSED, costUSD=2), None, "costPerRunUSD"),
        (run_with(PROPOSED), "The day's limit.", "The day's limit."),
    ],
)
def test_a_limit_stops_follow_up_and_is_told_once(run, day_limit, cause):
    status = follow_up.after_feedback(run, [CI], day_limit)
    assert (status.progress.turn.next_inputs, cause in status.changes.follow_up_stopped) == (None, True)
    assert (notices.news(run.status, status), notices.news(status, status)) == ("Attention", None)
    assert follow_up.after_feedback(run.but(status=status), [REVIEW], None) == status


@pytest.mark.parametrize(
    "run",
    [
        run_with(PROPOSED, phase="Failed"),
        run_with(PROPOSED, {"stop": True}),
        run_with(PROPOSED, {"messages": [{"text": "Wait."}]}),
        run_with(PROPOSED | {"state": "PendingReview", "fileCount": 3}),
    ],
)
def test_nothing_is_followed_up_while_it_is_a_persons_move(run):
    assert follow_up.after_feedback(run, [CI], None) == run.status


def test_500_quiet_pull_requests_fit_a_quota_and_a_fresh_or_lone_one_is_not_slowed():
    each = polling.requests_for(FollowUpPolicy(ci=True, reviews=True, conflicts=True))
    assert polling.least_interval(timedelta(days=1), 500 * each) == 30 * MINUTE
    assert polling.least_interval(4 * MINUTE, 500 * each) == MINUTE
    assert polling.least_interval(timedelta(days=1), 10 * each) < MINUTE


OWN = RunSummary("first", NOW, completion=NOW + MINUTE)
LATER = RunSummary(
    "second",
    NOW + MINUTE,
    phase="Succeeded",
    completion=NOW + 2 * MINUTE,
    changes="PendingReview",
    when_pending="Replace",
)


@pytest.mark.parametrize(
    ("later", "state"),
    [
        (LATER, "Discarded"),
        (replace(LATER, when_pending="Keep"), "PendingReview"),
        (replace(LATER, changes="NoChanges"), "PendingReview"),
        (replace(LATER, phase="Failed"), "PendingReview"),
        (replace(LATER, completion=NOW), "PendingReview"),
    ],
)
def test_only_a_later_success_with_changes_replaces(later, state):
    assert earlier_runs.after_replacement(run_with({}), OWN, [later], NOW).changes.state == state


def test_a_discarded_diff_is_remembered_by_repository_and_past_pruning():
    rejected = {
        "state": "Discarded",
        "rejectedCount": 1,
        "files": [{"state": "Rejected", "diff": "turn-1-1", "indexes": "1"}],
    }
    assert earlier_runs.noting_rejections(run_with(rejected)).changes.rejected_diffs is None
    spec = {"decisions": [{"action": "Discard", "digest": DIGEST, "by": "dev"}]}
    keys = earlier_runs.noting_rejections(
        run_with(rejected, spec, decisions=[{"state": "Done"}])
    ).changes.rejected_diffs
    kept = ledger.remember(Ledger(), [replace(OWN, rejected_diffs=tuple(keys))], NOW).rejected_diffs

    assert earlier_runs.without_repeated_rejections(run_with({}), kept, NOW).changes.states() == [
        "Pending",
        "Rejected",
    ]
    other_subject = run_with({}, {"trigger": {"type": "Event", "subject": "acme/api#2"}})
    assert earlier_runs.without_repeated_rejections(other_subject, kept, NOW) == other_subject.status
    assert not earlier_runs.may_repeat_a_rejection(run_with({}, {"messages": [{"text": "Do it again."}]}))


@pytest.mark.parametrize(("changes", "titles"), [({}, ["First", "New"]), (PROPOSED, ["New"])])
def test_a_description_lasts_until_its_changes_are_pushed(changes, titles):
    status = run_with(changes | {"descriptions": [{"repository": "api", "title": "First"}]}).status
    new = [{"repository": name, "title": "New"} for name in ("web", "not one of the run's")]
    outcome = TurnOutcome(result="Done", file_count=3, descriptions=new)
    after = recording.after_turn(status, "turn-2-1", outcome, "sha256:" + "2" * 64, NOW)
    assert [each.title for each in after.changes.descriptions] == titles


def test_an_event_that_overtakes_the_apply_waits_to_learn_whose_commit_it_is():
    event, pusher = (
        replace(OWN, subject="a#1"),
        replace(LATER, subject="A#1", targets_subject=True, applying=True),
    )
    assert subject.pushed_by("c", event, [pusher], NOW) == "Unknown"
    assert subject.pushed_by("c", event, [pusher], NOW + 3 * MINUTE) is None
    assert subject.pushed_by("c", event, [replace(pusher, pushed_commits=("c",))], NOW).name == "second"


def ended(status, state):
    return applying.after_reading(
        status, [each.but(state=state) for each in status.changes.pull_requests], NOW
    )


def taken_over(run, when_pending="Keep"):
    own = replace(OWN, pull_requests=((URL, "1"),))
    later = replace(LATER, pull_requests=((URL, "2"),), when_pending=when_pending)
    return earlier_runs.after_replacement(run, own, [later], NOW)


@pytest.mark.parametrize("when_pending", ["Keep", "Replace"])
def test_a_run_that_lost_its_pull_request_does_not_take_it_back_by_itself(when_pending):
    status = taken_over(run_with(PROPOSED), when_pending)
    assert (status.changes.state, status.changes.replaced_by) == ("Discarded", "second")

    status = status.but(settings=status.settings.but(changes=status.settings.changes.but(mode="PullRequest")))
    fingerprints = [{"repository": "api", "indexes": "0", "hash": "new"}]
    outcome = TurnOutcome(result="Done", file_count=1, fingerprints=fingerprints)
    status = recording.after_turn(status, "turn-2-1", outcome, "sha256:" + "2" * 64, NOW)
    assert [each.reason for each in holds.holds(status.changes)] == ["Replaced"]
    assert not review.needs_pull_request(status)


@pytest.mark.parametrize("end", ["Merged", "Closed", "taken over"])
def test_a_follow_up_that_still_queues_lapses_with_its_pull_request(end):
    run = run_with(PROPOSED, turn=1)
    run = run.but(status=follow_up.after_feedback(run, [CI], None))
    run = run.but(status=lifecycle.without_session(run, NOW))
    assert (run.status.phase, lifecycle.without_session(run, NOW)) == ("Queued", run.status)

    run = run.but(status=taken_over(run) if end == "taken over" else ended(run.status, end))
    assert lifecycle.without_session(run, NOW).phase == "Succeeded"


def test_closing_a_pull_request_rejects_every_diff_that_it_has_held():
    def pushed(status, step, fingerprint):
        fingerprints = [{"repository": "api", "indexes": "0-1", "hash": fingerprint}]
        outcome = TurnOutcome(result="Done", file_count=2, fingerprints=fingerprints)
        status = recording.after_turn(status, step, outcome, f"sha256:{step[5] * 64}", NOW)
        files = [PROPOSED["files"][0] | {"diff": step}]
        outcome = ApplyOutcome(result="Proposed", files=files, pull_requests=PROPOSED["pullRequests"])
        return applying.after_apply(status, status.changes, outcome, NOW)

    run = run_with({})
    status = ended(pushed(pushed(run.status, "turn-1-1", "api"), "turn-2-1", "after CI"), "Closed")
    status = status.but(changes=status.changes.but(replaced_by="a run that took another repository's"))
    rejected = earlier_runs.noting_rejections(run.but(status=status)).changes.rejected_diffs

    assert len(rejected) == 2
    assert earlier_runs.without_repeated_rejections(run, rejected, NOW).changes.states()[0] == "Rejected"


def test_a_merge_that_comes_before_an_undo_is_told():
    kept = [{"url": URL, "indexes": "0", "undoneCount": 1}]
    outcome = TurnOutcome(result="Done", file_count=1, still_proposed=kept)
    undone = recording.after_turn(run_with(PROPOSED).status, "turn-2-1", outcome, "sha256:" + "2" * 64, NOW)
    merged = ended(undone, "Merged")

    assert notices.news(undone, merged) == "Attention"
    assert "was merged with 1 file that the agent has taken back" in review_text.warnings(merged.changes)[0]


def test_a_restored_run_follows_up_on_nothing_and_promises_no_worktree():
    run = run_with(PROPOSED | {"leftOut": [{"message": "A branch."}]})
    status = restore.restored(run, NOW)
    assert (status.changes.left_out, "not in the backup" in status.changes.message) == (None, True)
    assert follow_up.after_feedback(run.but(status=status), [CI], None) == status
