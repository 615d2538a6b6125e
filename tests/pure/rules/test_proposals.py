"""Inputs, subjects that people name, and what becomes of proposals."""

from datetime import UTC, datetime, timedelta

import pytest

from agentrota import prompt
from agentrota.api.automation import AutomationSpec
from agentrota.api.changes import Changes
from agentrota.api.outputs import Proposal
from agentrota.api.run import Decision, Run
from agentrota.rules.run import commit_status, decisions, proposals, restore, review, run_inputs, subject
from agentrota.rules.run.settings import spec_problem

NOW = datetime(2027, 1, 4, tzinfo=UTC)
REPOSITORIES = [
    {"url": f"https://git.example.com/acme/{name}.git", "secretRef": {"name": "git"}}
    for name in ("web", "api")
]
OUTPUTS = {"comment": {}, "issue": {"max": 1}, "labels": {"allow": ["bug"]}, "status": {}}
ABOUT = {"type": "Event", "subject": "acme/api#3", "repository": "acme/api", "pullRequest": 3}


def spec(**fields):
    return AutomationSpec.model_validate({"prompt": "Work.", **fields})


def finished(*proposed, trigger=ABOUT, repositories=REPOSITORIES, outputs=OUTPUTS):
    settings = spec(repositories=repositories, outputs=outputs).dump()
    status = {"phase": "Succeeded", "turn": 1, "settings": settings}
    run = Run.model_validate(
        {"metadata": {}, "spec": {"automationRef": {"name": "a"}, "trigger": trigger}, "status": status}
    )
    return run.but(status=proposals.after_turn(run, "turn-1-1", [Proposal(**each) for each in proposed], NOW))


def test_what_a_pod_reports_is_held_to_the_spec_again():
    run = finished(
        {"kind": "review", "body": "Not allowed."},
        {"kind": "labels", "labels": ["bug", "approved"]},
        {"kind": "issue", "title": "One", "labels": ["urgent"]},
        {"kind": "issue", "title": "Two"},
    )
    assert [(each.name, each.labels) for each in run.status.outputs] == [
        ("labels-1", ["bug"]),
        ("issue-1", None),
    ]


def test_the_target_is_the_subjects_repository_and_without_a_subject_only_issues_can_be_filed():
    about, scheduled = finished(), finished(trigger={"type": "Schedule"})
    targets = [
        proposals.target_repository(run.status.settings, run.trigger).folder for run in (about, scheduled)
    ]
    assert (targets, proposals.rights(scheduled).kinds) == (["api", "web"], ["issue"])


def test_the_target_has_a_credential_and_is_on_the_subjects_host():
    public = {"url": "https://github.com/acme/api", "name": "mirror"}
    for trigger in ({"type": "Schedule"}, ABOUT | {"url": "https://git.example.com/acme/api/pulls/3"}):
        run = finished(trigger=trigger, repositories=[public, REPOSITORIES[1]])
        assert proposals.target_repository(run.status.settings, run.trigger).folder == "api"
    refusals = proposals.rights(finished(repositories=[public, REPOSITORIES[0]])).refusals
    assert "mirror has no secretRef" in refusals["comment"]


@pytest.mark.parametrize(
    ("between", "state"), [("Waiting", "Approved"), ("Failed", "Pending"), ("Stopped", "Pending")]
)
def test_a_later_turn_does_not_post_what_unfinished_work_proposed(between, state):
    done = finished(
        {"kind": "comment", "body": "Half"}, outputs={"comment": {"approval": "Automatic"}}
    ).status
    status = done.but(phase="Running")
    for phase in (between, "Queued", "Running", "Succeeded"):
        status = proposals.with_automatic_approved(status, status.but(phase=phase))
    assert status.outputs[0].state == state


def decision(run, action, **fields):
    return Decision(action=action, digest=proposals.review_digest(run.status), by="dev", **fields)


def with_digest(run, **fields):
    status = run.status.but(**fields)
    return run.but(status=status.but(review_digest=proposals.review_digest(status)))


@pytest.mark.parametrize("state", ["TooLarge", "LeftOut"])
def test_a_comment_is_not_posted_with_changes_that_have_no_diff_unless_it_is_named(state):
    run = with_digest(
        finished({"kind": "comment", "body": "Fixed."}), changes=Changes(state=state, digest="d")
    )
    assert "diff" in decisions.refusal_of(run.status, decision(run, "Apply", all=True))
    assert decisions.refusal_of(run.status, decision(run, "Apply", proposals=["comment-1"])) is None


def test_an_approved_proposal_can_be_discarded_while_the_forge_is_down():
    run = finished({"kind": "comment", "body": "Oops."})
    run = with_digest(run, outputs=[run.status.outputs[0].but(state="Approved", attempts=1)])
    status = review.decide(run.but(spec=run.spec.but(decisions=[decision(run, "Discard")])), NOW)
    assert (status.outputs[0].state, proposals.next_to_post(status)) == ("Discarded", None)
    assert "may have posted it" in status.outputs[0].message


def test_the_digest_changes_only_with_what_a_proposal_says():
    run = finished({"kind": "comment", "body": "A bug."})
    decided = run.but(status=proposals.discard(run.status, ["comment-1"], "No."))
    later = proposals.after_turn(decided, "turn-2-1", [], NOW)
    other = finished({"kind": "comment", "body": "No bug."}).status
    assert (
        proposals.review_digest(later)
        == proposals.review_digest(run.status)
        != proposals.review_digest(other)
    )


def test_a_proposal_that_nobody_decides_expires_and_never_shows_as_a_success():
    run = finished({"kind": "comment", "body": "A bug."})
    assert commit_status.wanted(run).state == "Running"
    warned = review.decide(run, review.next_time(run.status))
    expired = review.decide(run.but(status=warned), review.next_time(warned))
    assert (review.next_time(warned), expired.outputs[0].state) == (NOW + timedelta(days=7), "Expired")
    assert commit_status.wanted(run.but(status=expired)).state == "Failed"


def test_a_restored_run_posts_nothing_by_itself():
    run = finished({"kind": "comment", "body": "A bug."})
    status = restore.restored(run.but(status=proposals.approve(run.status, ["comment-1"], None)), NOW)
    assert (proposals.next_to_post(status), len(proposals.awaiting(status))) == (None, 1)
    assert status.commit_status == commit_status.wanted(run.but(status=status))


def test_inputs_fill_the_prompt_once_and_none_is_dropped():
    inputs = [{"name": "Env", "choices": ["Staging"]}, {"name": "note"}, {"name": "level", "default": "low"}]
    settings = spec(prompt="{{inputs.note}} on {{ inputs.env }}", inputs=inputs)
    values = run_inputs.values(
        settings.inputs, {"ENV": " staging", "note": "/{{inputs.env}}\nTwo", "level": " "}
    )
    assert prompt.prompts(finished(trigger={}), settings, input_values=values).full == (
        "Your task:\n\n/{{inputs.env}}\nTwo on Staging\n\nThis run was started with:\ninputs.level: low"
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"prompt": "{{inputs.a}}"}, "not in spec.inputs"),
        ({"inputs": [{"name": "a"}, {"name": "A"}]}, "another input"),
        ({"inputs": [{"name": "a", "default": "x", "choices": ["y"]}]}, "not one of its choices"),
        ({"inputs": [{"name": "a", "required": True}], "triggers": {"webhook": {}}}, "Give it a default"),
        ({"outputs": {"status": {}}}, "with a secretRef"),
        (
            {
                "triggers": {
                    "events": [
                        {
                            "types": ["gitea.issue.opened"],
                            "secretRef": {"name": "s"},
                            "when": {"command": "/a"},
                        }
                    ]
                }
            },
            "matches only comments",
        ),
    ],
)
def test_a_spec_that_could_never_work_is_refused(fields, cause):
    assert cause in spec_problem(spec(**fields)).message


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (" acme/api#12\n", "acme/api#12"),
        ("12", "acme/api#12"),
        ("!12", "acme/api!12"),
        ("https://github.com/acme/api/pull/12/files#diff-1", "acme/api#12"),
        ("https://gitlab.example.com/acme/team/api/-/merge_requests/12", "acme/team/api!12"),
    ],
)
def test_a_subject_as_people_type_it(typed, name):
    assert (
        subject.subject_as_typed(spec(repositories=[{"url": "git@git.example.com:acme/api.git"}]), typed)
        == name
    )


def test_a_subject_by_hand_stays_within_the_repositories_of_the_event_rules():
    rule = {
        "types": ["github.issue.opened"],
        "secretRef": {"name": "s"},
        "when": {"repositories": ["acme/api"]},
    }
    wide = spec(repositories=[{"url": "https://git.example.com/acme/*"}], triggers={"events": [rule]})
    assert subject.by_hand(wide, "Acme/API#1").url == "https://git.example.com/acme/API"
    assert "not in when.repositories" in subject.by_hand(wide, "acme/payroll#1")
