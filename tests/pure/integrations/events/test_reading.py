import json
import random
from collections import Counter
from typing import get_args

import pytest

from agentrota.api.base import now
from agentrota.api.run_trigger import MAX_TRIGGER_DATA_BYTES
from agentrota.api.triggers import EventTrigger, EventType
from agentrota.integrations.events import SOURCES, DeliveryError, trigger_for
from tests.support.deliveries import SECRET, Sent, example, github, github_examples, linear, sentry

EVERYTHING = [
    EventTrigger(types=get_args(EventType), secretRef={"name": "s"}, when={"forks": True, "drafts": True})
]


def read(sent):
    return SOURCES[sent.source].read(sent.headers, sent.body, now())


def types(sent):
    return [event.type for event in read(sent).events]


def test_the_signature_that_github_publishes():
    headers = {
        "x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    }

    assert SOURCES["github"].is_signed(headers, b"Hello, World!", "It's a Secret to Everybody")


@pytest.mark.parametrize(
    "sent", [github("ping", {}), linear({}), sentry("issue", "created")], ids=lambda s: s.source
)
def test_only_the_right_secret_and_body_pass(sent):
    source = SOURCES[sent.source]

    assert source.is_signed(sent.headers, sent.body, SECRET)
    assert not source.is_signed(sent.headers, sent.body + b" ", SECRET)
    assert not source.is_signed(sent.headers, sent.body, "another")
    assert not source.is_signed({}, sent.body, SECRET)
    assert not source.is_signed({source.authentication.header: "é"}, sent.body, SECRET)


def test_an_empty_secret_signs_nothing():
    sent = github("ping", {}, secret="")

    assert not SOURCES["github"].is_signed(sent.headers, sent.body, "")


@pytest.mark.parametrize("form", [False, True])
def test_every_github_example_has_the_right_type_or_none(form):
    found = Counter()
    for name, payload in github_examples():
        if trigger := trigger_for(read(github(name, payload, form=form)), EVERYTHING):
            assert trigger.repository == payload["repository"]["full_name"]
            assert trigger.url and trigger.data["event_title"] and trigger.data["event_actor"]
            found[f"{name} {payload['action']}", trigger.data["event_type"]] += 1

    assert found == {
        ("pull_request opened", "github.pull_request.opened"): 4,
        ("pull_request reopened", "github.pull_request.opened"): 2,
        ("pull_request ready_for_review", "github.pull_request.ready_for_review"): 3,
        ("pull_request synchronize", "github.pull_request.updated"): 1,
        ("pull_request closed", "github.pull_request.closed"): 2,
        ("issues opened", "github.issue.opened"): 4,
        ("issues labeled", "github.issue.labeled"): 2,
        ("issue_comment created", "github.comment.created"): 5,
        ("pull_request_review_comment created", "github.comment.created"): 3,
        ("workflow_run completed", "github.ci.passed"): 2,
        # The fourth is from Actions, which reports it as a workflow run too.
        ("check_suite completed", "github.ci.passed"): 3,
    }


@pytest.mark.parametrize(
    ("name", "action", "changes", "expected"),
    [
        ("pull_request", "closed", {"pull_request.merged": True}, ["github.pull_request.merged"]),
        ("pull_request_review", "submitted", {"review.state": "APPROVED"}, ["github.review.approved"]),
        ("workflow_run", "completed", {"workflow_run.conclusion": "failure"}, ["github.ci.failed"]),
        ("workflow_run", "completed", {"workflow_run.conclusion": "cancelled"}, []),
        ("check_suite", "completed", {"check_suite.conclusion": "timed_out"}, ["github.ci.failed"]),
        ("check_suite", "completed", {"check_suite.app.slug": "github-actions"}, []),
    ],
)
def test_what_github_has_no_example_of(name, action, changes, expected):
    assert types(github(name, example(name, action, changes))) == expected


def test_a_pull_request_names_its_base_and_number():
    trigger = trigger_for(read(github("pull_request", example("pull_request", "opened"))), EVERYTHING)

    assert (trigger.subject, trigger.pull_request, trigger.base_branch) == (
        "Codertocat/Hello-World#2",
        2,
        "master",
    )
    assert json.loads(trigger.data["event_metadata"])["head"] == "changes"


def test_linear_changes_are_told_by_key_even_when_the_old_value_is_empty():
    assert types(linear({"stateId": "s"})) == ["linear.issue.status_changed"]
    assert types(linear({"assigneeId": None, "priority": 0})) == [
        "linear.issue.assigned",
        "linear.issue.priority_changed",
    ]
    assert types(linear({"assigneeId": "u1"}, assigneeId=None)) == []
    assert types(linear({"title": "Old"})) == []


@pytest.mark.parametrize("age", [9 * 3600, -3600])
def test_a_linear_delivery_from_another_time_is_refused(age):
    with pytest.raises(DeliveryError, match="webhookTimestamp"):
        read(linear({"stateId": "s"}, age=age))


def test_a_retry_keeps_its_identity_though_its_headers_and_timestamp_change():
    assert read(linear({"stateId": "a"})).id == read(linear({"stateId": "a"}, age=7 * 3600 + 60)).id
    assert read(linear({"stateId": "a"})).id != read(linear({"stateId": "b"})).id
    assert read(sentry("issue", "created")).id == read(sentry("issue", "created")).id


@pytest.mark.parametrize(
    ("resource", "action", "expected"),
    [
        ("issue", "created", ["sentry.issue.created"]),
        ("issue", "resolved", []),
        ("event_alert", "triggered", ["sentry.alert.triggered"]),
        ("metric_alert", "warning", ["sentry.metric_alert.triggered"]),
        ("metric_alert", "resolved", []),
        ("installation", "created", []),
    ],
)
def test_sentry_types(resource, action, expected):
    assert types(sentry(resource, action)) == expected


def test_an_alert_gives_its_stack_and_nothing_about_the_user():
    told = trigger_for(read(sentry("event_alert", "triggered")), EVERYTHING).model_dump_json()

    assert "cart.py:8 in add" in told
    assert "203.0.113.9" not in told
    assert "session=private" not in told


def test_the_longest_texts_fit_in_a_run():
    long = "\ud83d 語\x01" * 65536
    payload = example(
        "issue_comment", "created", {"issue.body": long, "comment.body": long, "issue.title": long}
    )

    data = trigger_for(read(github("issue_comment", payload)), EVERYTHING).data

    assert sum(len(f"{key}{value}".encode()) for key, value in data.items()) <= MAX_TRIGGER_DATA_BYTES
    assert data["event_title"].endswith("[cut]")


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b"payload=", b"[" * 100_000], ids=range(5))
def test_a_body_that_is_no_object_is_refused(source, body):
    with pytest.raises(DeliveryError, match="JSON object"):
        read(Sent(source, {}, body))


def test_fields_of_the_wrong_type_break_nothing():
    chance = random.Random(1)

    def damaged(value):
        if chance.random() < 0.15:
            return chance.choice([None, "", 10**30, True, [], [None], {}, 1.5])
        return {k: damaged(v) for k, v in value.items()} if isinstance(value, dict) else value

    samples = [github(name, payload) for name, payload in github_examples()]
    samples += [
        linear({"stateId": "s"}),
        sentry("event_alert", "triggered"),
        sentry("metric_alert", "critical"),
    ] * 10
    started = 0
    for sent in [sent for sent in samples if types(sent)] * 5:
        payload = {k: damaged(v) if isinstance(v, dict) else v for k, v in json.loads(sent.body).items()}
        started += bool(trigger_for(read(sent._replace(body=json.dumps(payload).encode())), EVERYTHING))
    assert started > 150
