"""Probes whether the pod's NetworkPolicy is enforced. Some clusters apply one late, and some never."""

import contextlib
import http.client
import os
import re
import select
import socket
import time
from collections.abc import Callable
from pathlib import Path

from agentrota.api import steps

Address = tuple[str, int]

# Several at once, so that one lost packet does not pass for a policy.
_CONNECTIONS = 3
# For how long they must go unanswered, in seconds. Within these bounds it is five round trips.
_LEAST_SILENCE, _MOST_SILENCE = 0.2, 2
# A network that is not ready yet must not hold up the runner's imports.
_EARLY_TIMEOUT = 0.05
_LOCAL_ADDRESSES = Path("/proc/net/fib_trie")


class _Attempt:
    """Starts connections to the forbidden port. `shows_isolation` says later what has become of them.

    A gateway that is down is silent on both ports, so the allowed one must answer before and after.
    """

    def __init__(self, allowed: Address, forbidden_port: int, timeout: float = 5) -> None:
        self.allowed, self.forbidden_port = allowed, forbidden_port
        self._connections: list[socket.socket] = []
        self._delay = _round_trip(allowed, timeout)
        if self._delay is not None:
            self._connections = [_start_connection(allowed[0], forbidden_port) for _ in range(_CONNECTIONS)]
        self.began = time.monotonic()

    def shows_isolation(self) -> bool:
        with contextlib.closing(self):
            if self._delay is None:
                return False
            deadline = self.began + min(max(_LEAST_SILENCE, 5 * self._delay), _MOST_SILENCE)
            if _any_connects(self._connections, deadline):
                return False
        return _round_trip(self.allowed) is not None

    def close(self) -> None:
        for connection in self._connections:
            connection.close()


_early_attempts: list[_Attempt] = []


def start_probing() -> None:
    """Begins the first attempt, so that its wait passes while the runner imports its modules."""
    if port := os.environ.get(steps.PROBE_PORT_VARIABLE):
        allowed = steps.address_of(os.environ[steps.GATEWAY_VARIABLE])
        _early_attempts.append(_Attempt(allowed, int(port), _EARLY_TIMEOUT))


def wait_for_isolation(
    allowed: Address, forbidden_port: int, seconds: float, stop: Callable[[], bool]
) -> bool:
    if ":" in allowed[0] and has_unfiltered_ipv4(_LOCAL_ADDRESSES.read_text()):
        return False
    if _early_attempt_shows_isolation(allowed, forbidden_port):
        return True
    deadline, pause = time.monotonic() + seconds, 0.01
    while not _Attempt(allowed, forbidden_port).shows_isolation():
        if stop() or time.monotonic() >= deadline:
            return False
        time.sleep(pause)
        pause = min(pause * 1.1, 0.2)
    return True


def has_unfiltered_ipv4(local_addresses: str) -> bool:
    """In an IPv6 cluster, EKS gives a pod a second interface in 169.254.172.0/22, which no policy covers."""
    return bool(re.search(r"\b169\.254\.17[2-5]\.\d+\s+/32 host LOCAL", local_addresses))


def _early_attempt_shows_isolation(allowed: Address, forbidden_port: int) -> bool:
    if not _early_attempts:
        return False
    with contextlib.closing(_early_attempts.pop()) as attempt:
        # Over a longer time, the gateway could have gone down and come back.
        is_recent = time.monotonic() - attempt.began < _MOST_SILENCE
        is_same = (attempt.allowed, attempt.forbidden_port) == (allowed, forbidden_port)
        return is_recent and is_same and attempt.shows_isolation()


def _start_connection(host: str, port: int) -> socket.socket:
    family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    connection = socket.socket(family, kind)
    connection.setblocking(False)
    connection.connect_ex(address)
    return connection


def _any_connects(connections: list[socket.socket], deadline: float) -> bool:
    """Looks at them even if the deadline has passed."""
    waiting = list(connections)
    while waiting and (ended := select.select([], waiting, [], max(deadline - time.monotonic(), 0))[1]):
        for connection in ended:
            waiting.remove(connection)
            with contextlib.suppress(OSError):
                connection.getpeername()
                return True
    return False


def _round_trip(address: Address, timeout: float = 5) -> float | None:
    start = time.monotonic()
    try:
        with contextlib.closing(http.client.HTTPConnection(*address, timeout=timeout)) as connection:
            connection.request("GET", "/healthz")
            connection.getresponse()
    except (OSError, http.client.HTTPException):
        return None
    return time.monotonic() - start
