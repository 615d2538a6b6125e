import gzip
import hashlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentrota.api import names
from agentrota.api.run import Metadata, new_run
from agentrota.api.run_trigger import Trigger
from tests.support.gateway import cached
from tests.support.waiting import eventually

TOKEN = "hook-token-0123456789"


def hashed(token):
    return {"annotations": {names.WEBHOOK_HASH: hashlib.sha256(token.encode()).hexdigest()}}


@pytest.fixture
def hook(kube, namespace):
    """Creates an Automation, and gives its webhook's path without the token."""

    def create(name="triage", webhook=None, **spec):
        spec = {"prompt": "Triage.", "triggers": {"webhook": webhook or {}}, **spec}
        kube.create(
            {"kind": "Automation", "metadata": {"name": name, **hashed(TOKEN)}, "spec": spec}, namespace
        )
        return f"/hooks/{namespace}/{name}"

    return create


@pytest.fixture
def runs(kube, namespace):
    return lambda: kube.list("AutomationRun", namespace)


def at_once(count, request):
    with ThreadPoolExecutor(min(count, 30)) as pool:
        return list(pool.map(lambda _: request(), range(count)))


def test_without_a_verdict_the_run_is_stored_and_pending(gateway, hook, runs):
    answer = gateway.public.post(f"{hook(owner='dev@example.com')}/{TOKEN}", content=b"private body")
    (run,) = runs()
    assert (answer.status_code, answer.json()) == (202, {"run": run["metadata"]["name"], "state": "pending"})
    assert (run["spec"]["trigger"], run["spec"]["owner"]) == ({"type": "Webhook"}, "dev@example.com")


@pytest.mark.parametrize(
    ("status", "code", "expected"),
    [
        ({"phase": "Preparing"}, 202, {"state": "started"}),
        ({"phase": "Failed", "turn": 1, "startTime": "2027-03-01T09:00:00Z"}, 202, {"state": "started"}),
        ({"phase": "Queued"}, 202, {"state": "queued"}),
        (
            {"phase": "Stopped", "reason": "Requested"},
            200,
            {"state": "skipped", "why": "Requested", "message": ""},
        ),
    ],
)
def test_a_retry_gets_the_verdict_of_the_first_run(
    gateway, hook, runs, kube, namespace, status, code, expected
):
    path = f"{hook()}/{TOKEN}"

    def post():
        return gateway.public.post(path, headers={"Idempotency-Key": "deploy-7"})

    (name,) = {answer.json()["run"] for answer in at_once(4, post)}
    kube.status("AutomationRun", name, namespace, status)
    answer = eventually(lambda: (found := post()).json()["state"] != "pending" and found)
    assert (answer.status_code, answer.json(), len(runs())) == (code, {"run": name, **expected}, 1)


@pytest.mark.parametrize("labelled", [True, False], ids=["now", "stored by 0.1.0"])
def test_a_key_whose_run_was_skipped_gets_one_more(gateway, hook, runs, kube, namespace, labelled):
    name = "a" * 63
    path = f"{hook(name)}/{TOKEN}"

    def post():
        return gateway.public.post(path, headers={"Idempotency-Key": "deploy-7"}).json()["run"]

    automation = Metadata.model_validate(kube.get("Automation", name, namespace)["metadata"])
    unlabelled = new_run(automation, Trigger(type="Webhook", id="deploy-7"), "deploy-7")
    first = post() if labelled else kube.create(unlabelled)["metadata"]["name"]
    kube.status("AutomationRun", first, namespace, {"phase": "Skipped", "reason": "Busy"})

    (second,) = set(at_once(6, post))
    assert second != first and len(runs()) == 2

    kube.delete("AutomationRun", first, namespace)
    assert (post(), len(runs())) == (second, 1)


def test_new_keys_make_the_api_server_list_no_runs_from_etcd(gateway, hook, runs, kube):
    def lists():
        metrics = kube.kubectl("get", "--raw", "/metrics").stdout
        return int(re.search(r'^apiserver_storage_list_total\{.*"automationruns"\} (\d+)', metrics, re.M)[1])

    path, keys, before = f"{hook()}/{TOKEN}", iter(range(30)), lists()
    at_once(30, lambda: gateway.public.post(path, headers={"Idempotency-Key": str(next(keys))}))

    # The gateway's own sweep may list them meanwhile.
    assert lists() - before < 10
    assert len(runs()) == 30


def test_a_retry_after_pruning_starts_nothing(gateway, hook, runs, kube, namespace):
    path, key = f"{hook()}/{TOKEN}", {"Idempotency-Key": "deploy-7"}
    name = gateway.public.post(path, headers=key).json()["run"]
    kube.status("Automation", "triage", namespace, {"ledger": {"pruned": {names.lock_of(name): 2**40}}})
    kube.delete("AutomationRun", name, namespace)
    answer = gateway.public.post(path, headers=key)
    assert (answer.status_code, answer.json()["why"], runs()) == (200, "Duplicate", [])


def test_every_invalid_url_is_answered_alike_and_leaves_no_trace(gateway, hook, runs, namespace):
    path, log = hook(), gateway.log.read_text()
    no_trigger, no_secret = hook("plain", triggers={}), hook("lost", {"secretRef": {"name": "lost"}})
    paths = [f"{each}/{TOKEN}" for each in (no_trigger, no_secret, f"{path}x", "/hooks/nowhere/triage")]
    paths += [
        path,
        f"{path}/",
        f"{path}/wrong",
        f"{path}/{TOKEN}/more",
        f"{path}/%00%ff",
        "/hooks/",
        "/hooks/%2e%2e/x",
    ]
    answers = [gateway.public.post(each, content=b"x" * 20_000) for each in paths]
    answers.append(gateway.public.get(f"{path}/{TOKEN}"))
    assert {(each.status_code, each.text, *each.headers) for each in answers} == {
        (404, '{"detail":"Not Found"}', "date", "content-length", "content-type")
    }
    assert (runs(), gateway.log.read_text()) == ([], log)


def test_rotating_ends_the_old_url_at_once(gateway, hook, kube, namespace):
    path = hook()
    assert gateway.public.post(f"{path}/{TOKEN}/").status_code == 202
    kube.patch("Automation", "triage", namespace, {"metadata": hashed("new")})
    assert gateway.public.post(f"{path}/{TOKEN}").status_code == 404
    assert gateway.public.post(path, headers={"Authorization": "bearer new"}).status_code == 202


def test_a_secret_replaces_the_rotated_token(gateway, hook, kube, namespace):
    kube.secret("hook", namespace, token="a+b/c==\n")
    path = hook(webhook={"secretRef": {"name": "hook"}})
    assert [gateway.public.post(f"{path}/{token}").status_code for token in ("a+b/c==", TOKEN)] == [202, 404]


def test_the_body_is_passed_on_request_up_to_its_limit(gateway, hook, runs):
    path, body = f"{hook(webhook={'passBody': True})}/{TOKEN}", "ü\0\r\n" * 5000
    assert gateway.public.post(path, content=b"x" * ((1 << 20) + 1)).status_code == 413
    assert gateway.public.post(path, content=b"\xff").status_code == 415
    headers = {"Content-Encoding": "gzip", "Content-Type": "text/plain; charset=UTF-16"}
    assert gateway.public.post(path, content=gzip.compress(body.encode("utf-16")), headers=headers).is_success
    assert [run["spec"]["trigger"]["data"] for run in runs()] == [{"body": body}]
    assert gateway.public.post(path, content=b"\0" * (1 << 20)).status_code == 202
    assert gateway.public.post(f"{hook('unused')}/{TOKEN}", content=b"\xff" * (1 << 20)).status_code == 202
    assert TOKEN not in gateway.log.read_text()


def test_runs_do_not_pile_up_while_the_operator_is_away(gateway, hook, runs, kube, namespace):
    path = f"{hook()}/{TOKEN}"
    automation = Metadata.model_validate(kube.get("Automation", "triage", namespace)["metadata"])
    made = [kube.create(new_run(automation, Trigger(type="Webhook"))) for _ in range(95)]
    eventually(lambda: len(cached(kube, "automationruns", namespace)) == 95)
    codes = sorted(answer.status_code for answer in at_once(10, lambda: gateway.public.post(path)))
    assert (codes, len(runs())) == ([202] * 5 + [429] * 5, 100)

    kube.status("AutomationRun", made[0]["metadata"]["name"], namespace, {"phase": "Skipped"})
    eventually(lambda: gateway.public.post(path).status_code == 202)


def test_past_the_rate_a_caller_is_told_when_to_return(gateway, hook):
    path, key = f"{hook()}/{TOKEN}", {"Idempotency-Key": "same"}
    answers = at_once(121, lambda: gateway.public.post(path, headers=key))
    (refused,) = [answer for answer in answers if answer.status_code == 429]
    assert 0 < int(refused.headers["retry-after"]) <= 60
    assert gateway.public.post(f"{hook('other')}/{TOKEN}").status_code == 202
