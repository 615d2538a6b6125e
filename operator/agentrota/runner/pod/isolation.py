"""Probes whether the pod's NetworkPolicy is enforced. Some clusters apply one late, and some never."""

import contextlib
import http.client
import re
import select
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path

from agentrota.api import steps
from agentrota.runner.pod.gateway import Gateway

# Several at once, so that one lost packet does not pass for a policy.
_PROBES = 3
_LEAST_SILENCE = 0.2
_LOCAL_ADDRESSES = Path("/proc/net/fib_trie")


def wait_for_setup_network(gateway: Gateway) -> None:
    """Waits until setup's NetworkPolicy applies to the pod.

    Setup starts as soon as the clone's container exits.
    """
    probe = gateway.setup_network()
    if probe.required and not wait_for_isolation(gateway.address, probe.port, probe.seconds, lambda: False):
        print(steps.NOT_ISOLATED, file=sys.stderr)
        sys.exit(steps.ExitCode.NOT_ISOLATED)


def wait_for_isolation(
    allowed: tuple[str, int], forbidden_port: int, seconds: float, stop: Callable[[], bool]
) -> bool:
    if ":" in allowed[0] and has_unfiltered_ipv4(_LOCAL_ADDRESSES.read_text()):
        return False
    deadline, pause = time.monotonic() + seconds, 0.01
    while not _is_isolated(allowed, forbidden_port):
        if stop() or time.monotonic() >= deadline:
            return False
        time.sleep(pause)
        pause = min(pause * 1.1, 0.2)
    return True


def has_unfiltered_ipv4(local_addresses: str) -> bool:
    """In an IPv6 cluster, EKS gives a pod a second interface in 169.254.172.0/22, which no policy covers."""
    return bool(re.search(r"\b169\.254\.17[2-5]\.\d+\s+/32 host LOCAL", local_addresses))


def _is_isolated(allowed: tuple[str, int], forbidden_port: int) -> bool:
    """A gateway that is down is silent on both ports, so the allowed one must answer before and after."""
    if (delay := _round_trip(allowed)) is None:
        return False
    family, kind, _, _, address = socket.getaddrinfo(allowed[0], forbidden_port, type=socket.SOCK_STREAM)[0]
    with contextlib.ExitStack() as stack:
        waiting = []
        for _ in range(_PROBES):
            probe = stack.enter_context(socket.socket(family, kind))
            probe.setblocking(False)
            probe.connect_ex(address)
            waiting.append(probe)
        deadline = time.monotonic() + min(max(_LEAST_SILENCE, 5 * delay), 2)
        while waiting and (left := deadline - time.monotonic()) > 0:
            for probe in select.select([], waiting, [], left)[1]:
                waiting.remove(probe)
                with contextlib.suppress(OSError):
                    probe.getpeername()
                    return False
    return _round_trip(allowed) is not None


def _round_trip(address: tuple[str, int]) -> float | None:
    start = time.monotonic()
    try:
        with contextlib.closing(http.client.HTTPConnection(*address, timeout=5)) as connection:
            connection.request("GET", "/healthz")
            connection.getresponse()
    except (OSError, http.client.HTTPException):
        return None
    return time.monotonic() - start
