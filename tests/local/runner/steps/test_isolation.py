import socket
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from agentrota.api import steps
from agentrota.runner.pod import isolation
from agentrota.runner.pod.isolation import has_unfiltered_ipv4, start_probing, wait_for_isolation
from tests.support.processes import free_port, run


def test_a_port_that_drops_packets_is_out_of_reach(pods):
    # Linux drops what a full queue cannot take, as most network plugins drop what a policy forbids.
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        assert wait_for_isolation(
            ("127.0.0.1", urlsplit(pods.url).port), full.getsockname()[1], 0, lambda: False
        )


@pytest.fixture
def gateway(pods, monkeypatch):
    monkeypatch.setenv(steps.GATEWAY_VARIABLE, pods.url)
    return steps.address_of(pods.url)


def start_early(monkeypatch, port, seconds_ago):
    monkeypatch.setenv(steps.PROBE_PORT_VARIABLE, str(port))
    # However slow this machine is, the gateway answers in time.
    monkeypatch.setattr(isolation, "_EARLY_TIMEOUT", 5)
    start_probing()
    isolation._early_attempts[0].began = time.monotonic() - seconds_ago


def test_an_early_attempt_that_has_connected_is_seen_after_its_wait_is_over(gateway, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as forbidden:
        start_early(monkeypatch, port := forbidden.getsockname()[1], seconds_ago=0.5)
        assert not wait_for_isolation(gateway, port, 0, lambda: False)


@pytest.mark.parametrize(
    ("same_port", "seconds_ago", "counts"), [(True, 0, True), (True, 3, False), (False, 0, False)]
)
def test_an_early_attempt_counts_only_if_it_is_recent_and_for_the_same_port(
    gateway, monkeypatch, same_port, seconds_ago, counts
):
    port = free_port()
    start_early(monkeypatch, port if same_port else free_port(), seconds_ago)
    # Any later attempt connects.
    with socket.create_server(("127.0.0.1", port)):
        assert wait_for_isolation(gateway, port, 0, lambda: False) == counts


def test_the_probe_starts_before_pydantic_is_loaded():
    code = "import sys, agentrota.runner; print('pydantic' in sys.modules)"
    assert run(sys.executable, "-c", code).stdout == "False\n"


def test_a_gateway_that_is_down_does_not_pass_for_a_policy():
    assert not wait_for_isolation(("127.0.0.1", free_port()), free_port(), 0, lambda: False)


def test_the_ipv4_interface_of_an_ipv6_eks_pod_is_noticed():
    own = Path("/proc/net/fib_trie").read_text().replace("127.0.0.1\n", "{}\n")
    assert has_unfiltered_ipv4(own.replace("{}", "169.254.173.9"))
    assert not has_unfiltered_ipv4(own.replace("{}", "169.254.1.1"))
