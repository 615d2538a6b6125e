"""Who may read and write an Automation's snapshots, and how much of the store they may take."""

import pytest

from agentrota.api.step_outcomes import CheckoutOutcome
from tests.support.gateway import GatewayProcess

SETTINGS = {
    "repositories": [{"url": "https://example.com/acme/api"}],
    "session": {"setup": "true", "cache": {}},
}


@pytest.fixture(scope="module")
def gateway(apiserver, tmp_path_factory):
    with GatewayProcess(apiserver, tmp_path_factory.mktemp("cache"), maxCacheSize="1MiB") as running:
        yield running


@pytest.fixture
def run(new_run, kube, namespace):
    kube.create({"kind": "Automation", "metadata": {"name": "nightly"}, "spec": {"prompt": "Go."}}, namespace)
    return new_run(**SETTINGS)


def ticket_of(gateway, token):
    ticket = gateway.ask(token, "GET", "/assignment").json()["cache"]["ticket"]
    outcome = CheckoutOutcome(result="Done").dump()
    gateway.ask(token, "PUT", "/records/outcome", json=outcome).raise_for_status()
    return ticket


def test_setups_ticket_opens_only_its_own_snapshot_and_nothing_once_an_agent_is_at_work(gateway, run):
    ticket = ticket_of(gateway, run.checkout())
    assert gateway.ask(ticket, "PUT", "/cache/setup/key", content=b"installed").status_code == 200
    assert gateway.ask(ticket, "GET", "/cache/setup/key").content == b"installed"
    assert gateway.ask(ticket, "PUT", "/cache/repositories/api", content=b"forged").status_code == 401
    assert gateway.ask(ticket, "GET", "/assignment").status_code == 401

    agent = run.turn()

    for path in ("/cache/setup/key", "/cache/repositories/api"):
        assert [gateway.ask(agent, method, path).status_code for method in ("GET", "PUT")] == [403, 403]
    assert gateway.ask(ticket, "PUT", "/cache/setup/key", content=b"forged").status_code == 410


def test_the_oldest_snapshots_make_room_and_one_over_half_the_limit_is_refused(gateway, run):
    ticket = ticket_of(gateway, run.checkout())
    for key in "abc":
        gateway.ask(ticket, "PUT", f"/cache/setup/{key}", content=bytes(400_000)).raise_for_status()

    refused = gateway.ask(ticket, "PUT", "/cache/setup/d", content=bytes(600_000))

    assert (refused.status_code, "cache.maxSize" in refused.text) == (413, True)
    assert [gateway.ask(ticket, "GET", f"/cache/setup/{key}").status_code for key in "abc"] == [404, 200, 200]


def test_a_script_that_runs_cannot_report_a_warm_start(gateway, run):
    token = run.checkout()
    ticket = ticket_of(gateway, token)
    gateway.ask(ticket, "PUT", "/cache/report", json={"misses": ["Setup ran."]}).raise_for_status()

    assert gateway.ask(ticket, "PUT", "/cache/report", json={"misses": []}).status_code == 409
    assert gateway.ask(token, "GET", "/assignment").status_code == 200


def test_after_a_warm_start_no_pod_checks_out_again_under_the_agent(gateway, run):
    token = run.checkout()
    gateway.ask(ticket_of(gateway, token), "PUT", "/cache/report", json={"misses": []}).raise_for_status()

    assert gateway.ask(token, "GET", "/assignment").status_code == 410
