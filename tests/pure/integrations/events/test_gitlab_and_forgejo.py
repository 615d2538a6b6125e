"""Webhooks of servers that cannot run here, in the shapes that their documentation gives."""

import hmac
import json

import pytest

from agentrota.api.base import now
from agentrota.api.triggers import EventTrigger
from agentrota.integrations.events import SOURCES, DeliveryError, depends_on_guesses, trigger_for

PROJECT = {
    "path_with_namespace": "acme/platform/api",
    "visibility_level": 0,
    "web_url": "https://g.example/p",
}
REQUEST = {
    "iid": 4,
    "source_branch": "work",
    "target_branch": "main",
    "source_project_id": 1,
    "target_project_id": 1,
}
OURS = "<!-- Agentrota-Post: 1 -->\n\nText"


def gitlab(kind, attributes, **more):
    body = {
        "object_kind": kind,
        "project": PROJECT,
        "user": {"username": "dev"},
        "object_attributes": attributes,
    }
    return SOURCES["gitlab"].read({}, json.dumps(body | more).encode(), now())


def rule(*types, **when):
    return [EventTrigger.model_validate({"types": types, "secretRef": {"name": "s"}, "when": when})]


def titles(*labels):
    return [{"title": each} for each in labels]


@pytest.mark.parametrize(
    ("kind", "attributes", "more", "types"),
    [
        ("merge_request", REQUEST | {"action": "reopen"}, {}, ["merge_request.opened"]),
        ("merge_request", REQUEST | {"action": "update"}, {}, []),
        ("merge_request", REQUEST | {"action": "update", "oldrev": "a"}, {}, ["merge_request.updated"]),
        (
            "merge_request",
            REQUEST | {"action": "update"},
            {"changes": {"draft": {"previous": True, "current": False}}},
            ["merge_request.ready_for_review"],
        ),
        ("merge_request", REQUEST | {"action": "merge"}, {}, ["merge_request.merged"]),
        ("merge_request", REQUEST | {"action": "close"}, {}, ["merge_request.closed"]),
        ("merge_request", REQUEST | {"action": "approved"}, {}, ["review.approved"]),
        (
            "issue",
            {"iid": 4, "action": "open", "labels": titles("bug")},
            {},
            ["issue.opened", "issue.labeled"],
        ),
        (
            "issue",
            {"iid": 4, "action": "update"},
            {"changes": {"labels": {"previous": titles("a"), "current": []}}},
            [],
        ),
        ("note", {"note": "Hi", "action": "create"}, {"issue": {"iid": 4}}, ["comment.created"]),
        ("note", {"note": "Hi", "action": "update"}, {"issue": {"iid": 4}}, []),
        ("pipeline", {"status": "failed"}, {}, ["ci.failed"]),
        ("pipeline", {"status": "running"}, {}, []),
    ],
)
def test_gitlabs_events(kind, attributes, more, types):
    assert [each.type.removeprefix("gitlab.") for each in gitlab(kind, attributes, **more).events] == types


def test_gitlabs_token_is_the_secret_itself():
    signed = [
        SOURCES["gitlab"].is_signed({"x-gitlab-token": each}, b"", "secret")
        for each in ("secret", "other", "")
    ]
    assert signed == [True, False, False]


def test_a_command_needs_the_forges_word_even_in_a_private_project():
    delivery = gitlab("note", {"note": "/review the tests"}, merge_request=REQUEST)
    command = rule("gitlab.comment.created", command="/review", actors=["dev"])
    assert depends_on_guesses(delivery, command) and "write access" in trigger_for(delivery, command).stranger

    trigger = trigger_for(delivery, rule("gitlab.comment.created", command="/review", strangers=True))
    assert (trigger.subject, trigger.number, trigger.data["body"]) == ("acme/platform/api!4", 4, "the tests")


@pytest.mark.parametrize(
    ("kind", "attributes", "more"),
    [
        ("note", {"note": OURS}, {"issue": {"iid": 4}}),
        ("issue", {"iid": 4, "action": "open", "description": OURS, "labels": titles("bug")}, {}),
        (
            "pipeline",
            {"status": "failed", "stages": ["test", "external"]},
            {"builds": [{"status": "success"}]},
        ),
    ],
)
def test_our_own_posts_start_no_run(kind, attributes, more):
    delivery = gitlab(kind, attributes, **more)
    assert delivery.events and trigger_for(delivery, rule(*(each.type for each in delivery.events))) is None


def test_a_pipeline_that_ends_again_is_the_same_event_unless_a_job_ran_again():
    def ended(at, job):
        return gitlab("pipeline", {"id": 1, "status": "failed", "finished_at": at}, builds=[{"id": job}]).id

    assert ended("9:00", 1) == ended("9:05", 1) != ended("9:05", 2)


@pytest.mark.parametrize(("status", "types"), [("failure", ["gitea.ci.failed"]), ("cancelled", [])])
def test_a_run_of_forgejos_actions(status, types):
    body = json.dumps(
        {"run": {"status": status, "commit_sha": "a", "repository": {"full_name": "acme/api"}}}
    ).encode()
    headers = {
        "x-gitea-event": "action_run_failure",
        "x-gitea-signature": hmac.digest(b"s", body, "sha256").hex(),
    }
    assert SOURCES["gitea"].is_signed(headers, body, "s")
    assert [each.type for each in SOURCES["gitea"].read(headers, body, now()).events] == types


def test_giteas_delivery_to_githubs_url_is_refused_with_the_right_one():
    with pytest.raises(DeliveryError, match="/events/NAMESPACE/gitea"):
        SOURCES["github"].read({"x-gitea-event": "issues", "x-github-event": "issues"}, b"{}", now())
