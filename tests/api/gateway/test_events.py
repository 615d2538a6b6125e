import contextlib
import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import pytest

from agentrota.api import names
from agentrota.api.run import Metadata, new_run
from agentrota.api.run_trigger import Trigger
from agentrota.api.triggers import EventType
from tests.support import deliveries
from tests.support.gateway import cached
from tests.support.waiting import eventually

OPENED = "github.pull_request.opened"


@pytest.fixture
def listen(kube, namespace):
    kube.secret("signing", namespace, token=deliveries.SECRET)

    def create(name, *types, secret="signing", **rule):
        rules = [{"types": types, "secretRef": {"name": secret}, **rule}]
        spec = {"prompt": "Look.", "triggers": {"events": rules}}
        kube.create({"kind": "Automation", "metadata": {"name": name}, "spec": spec}, namespace)
        eventually(lambda: name in cached(kube, "automations", namespace))

    return create


@pytest.fixture
def send(gateway, namespace):
    return lambda sent: gateway.public.post(
        f"/events/{namespace}/{sent.source}", headers=sent.headers, content=sent.body
    )


@pytest.fixture
def started(kube, namespace):
    return lambda: sorted(
        run["spec"]["automationRef"]["name"] for run in kube.list("AutomationRun", namespace)
    )


def test_one_delivery_starts_each_automation_whose_own_secret_signed_it(
    listen, send, started, kube, namespace
):
    kube.secret("theirs", namespace, token="another")
    for name, secret in {
        "review": "signing",
        "label": "signing",
        "other": "theirs",
        "broken": "lost",
    }.items():
        listen(name, OPENED, secret=secret)
    listen("picky", OPENED, when={"repositories": ["acme/else"]})

    answer = send(deliveries.pull_request_opened())

    assert (answer.status_code, answer.json()["events"], started()) == (200, [OPENED], ["label", "review"])
    trigger = kube.get("AutomationRun", answer.json()["runs"][0], namespace)["spec"]["trigger"]
    assert (trigger["type"], trigger["pullRequest"], trigger["cooldown"]) == ("Event", 2, "5m")


def test_a_redelivery_starts_nothing_at_once_later_or_after_pruning(listen, send, started, kube, namespace):
    listen("review", OPENED)
    sent = deliveries.pull_request_opened()
    with ThreadPoolExecutor(4) as pool:
        (name,) = {answer.json()["runs"][0] for answer in pool.map(send, [sent] * 8)}
    assert started() == ["review"]

    kube.status("Automation", "review", namespace, {"ledger": {"pruned": {names.lock_of(name): 2**40}}})
    kube.delete("AutomationRun", name, namespace)
    assert (send(sent).status_code, started()) == (200, [])


def test_a_signed_body_starts_nothing_new_under_other_headers(listen, send, started):
    listen("review", OPENED)
    listen("triage", "github.issue.opened")
    sent = deliveries.pull_request_opened()
    for changed in ({}, {"x-github-delivery": "another"}, {"x-github-event": "issues"}):
        assert send(sent._replace(headers=sent.headers | changed)).status_code == 200
    assert started() == ["review"]


def test_a_delivery_that_had_its_run_before_the_upgrade_starts_nothing(
    listen, send, started, kube, namespace
):
    listen("review", OPENED)
    sent = deliveries.pull_request_opened()
    identity = sent.headers["x-github-delivery"]
    automation = Metadata.model_validate(kube.get("Automation", "review", namespace)["metadata"])
    stored = kube.create(new_run(automation, Trigger(type="Event", id=identity), identity))
    assert (send(sent).json()["runs"], started()) == ([stored["metadata"]["name"]], ["review"])


def test_a_wrong_signature_tells_nothing_about_the_namespace(gateway, listen, send, started):
    listen("review", OPENED)
    right = deliveries.pull_request_opened()
    answers = [
        send(deliveries.pull_request_opened(secret="wrong")),
        send(right._replace(headers={})),
        gateway.public.post("/events/nowhere/github", headers=right.headers, content=right.body),
        gateway.public.post("/events/%25%00/github", headers=right.headers, content=right.body),
    ]
    assert ({each.status_code for each in answers}, len({each.text for each in answers})) == ({401}, 1)
    assert started() == []


def test_rules_count_as_they_are_now(listen, send, kube, namespace):
    def listening():
        return [run.rpartition("-")[0] for run in send(deliveries.pull_request_opened()).json()["runs"]]

    for name in "abcdefghijkl":
        listen(name, OPENED if name in "ab" else "github.ci.failed")
    assert listening() == ["a", "b"]

    rule = {"types": [OPENED], "secretRef": {"name": "signing"}}
    kube.patch("Automation", "a", namespace, {"spec": {"triggers": None}})
    kube.patch("Automation", "c", namespace, {"spec": {"triggers": {"events": [rule]}}})
    kube.delete("Automation", "b", namespace)
    listen("new", OPENED)
    assert listening() == ["c", "new"]


def test_linear_and_sentry_start_runs(listen, send, started):
    listen("triage", "linear.issue.status_changed", "sentry.alert.triggered")
    sent = [deliveries.linear({"stateId": "old"}), deliveries.sentry("event_alert", "triggered")]
    assert ([send(each).status_code for each in sent], started()) == ([200, 200], ["triage"] * 2)


def test_what_cannot_be_used_is_refused_with_its_cause(listen, send, started):
    listen("triage", OPENED, "linear.issue.status_changed")
    assert "webhookTimestamp" in send(deliveries.linear({"stateId": "old"}, age=86400)).json()["detail"]
    assert send(deliveries.github("pull_request", [])).status_code == 400
    assert send(deliveries.github("push", {"x": "x" * (5 << 20)})).status_code == 413
    assert "github, gitlab, gitea, linear, sentry" in send(deliveries.Sent("jira", {}, b"")).json()["detail"]
    assert started() == []


@pytest.mark.parametrize("sent", [1, (5 << 20) - 1])
def test_unfinished_requests_keep_no_event_out(gateway, listen, send, started, namespace, sent):
    listen("review", OPENED)
    head = f"POST /events/{namespace}/github HTTP/1.1\r\nHost: a\r\nContent-Length: {5 << 20}\r\n\r\n"
    with contextlib.ExitStack() as stack:
        for _ in range(20):
            slow = stack.enter_context(socket.create_connection(("127.0.0.1", gateway.ports["public"])))
            slow.sendall(head.encode() + b"x" * sent)
        assert (send(deliveries.pull_request_opened()).status_code, started()) == (200, ["review"])


def test_every_github_example_is_answered_and_its_run_is_stored(listen, send, started):
    listen("all", *get_args(EventType), when={"forks": True, "drafts": True})
    answers = [
        send(deliveries.github(name, payload, form=place % 2 == 0))
        for place, (name, payload) in enumerate(deliveries.github_examples())
    ]
    assert {answer.status_code for answer in answers} == {200}
    assert len(started()) == sum(len(answer.json()["runs"]) for answer in answers) > 30


def test_sentry_is_answered_while_the_api_server_stalls_and_still_gets_its_run(
    apiserver, listen, send, started
):
    listen("triage", "sentry.issue.created")
    os.kill(apiserver._api.process.pid, signal.SIGSTOP)
    try:
        answer = send(deliveries.sentry("issue", "created"))
    finally:
        os.kill(apiserver._api.process.pid, signal.SIGCONT)
    assert (answer.status_code, eventually(started)) == (202, ["triage"])


def test_gitlab_starts_a_run_with_its_token_alone(listen, send, started):
    listen("triage", "gitlab.issue.opened")
    body = {
        "object_kind": "issue",
        "project": {
            "path_with_namespace": "acme/api",
            "visibility_level": 0,
            "web_url": "https://g.example/p",
        },
        "user": {"username": "dev"},
        "object_attributes": {"iid": 4, "action": "open"},
    }
    for token, status in (("wrong", 401), (deliveries.SECRET, 200)):
        sent = deliveries.Sent("gitlab", {"X-Gitlab-Token": token}, json.dumps(body).encode())
        assert send(sent).status_code == status
    assert len(started()) == 1
