"""The operator's reconcilers in the test's own process, with no watch and no queue.

A test calls one reconcile at a time, decides when the caches learn of a change, and sees each write.
"""

import contextlib
import dataclasses
import re
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any

import httpx

from agentrota.api.install import Install
from agentrota.clients.kube import ApiError, Client, connect
from agentrota.controller.main import RECONCILERS
from agentrota.controller.operator import new_context
from agentrota.controller.runtime.queue import Key
from tests.support.control_plane import ControlPlane
from tests.support.kube import Object


@dataclasses.dataclass(frozen=True)
class Fault:
    write: str
    error: ApiError
    lands: bool


@dataclasses.dataclass(frozen=True)
class _RecordingClient(Client):
    writes: list[str] = dataclasses.field(default_factory=list)
    faults: list[Fault] = dataclasses.field(default_factory=list)

    async def call(self, method: str, path: str, *args: Any, **options: Any) -> Object:
        if method == "GET":
            return await super().call(method, path, *args, **options)
        plural, subresource = re.fullmatch(r".*/namespaces/[^/]+/(\w+)(?:/[^/]+(/\w+)?)?", path).groups("")
        self.writes.append(write := f"{method} {plural}{subresource}")
        fault = next((each for each in self.faults if each.write == write), None)
        if fault is None:
            return await super().call(method, path, *args, **options)
        self.faults.remove(fault)
        if fault.lands:
            await super().call(method, path, *args, **options)
        raise fault.error


class Reconcilers:
    """After a reconcile, `writes` has what it sent, such as "POST jobs", and `enqueued` what it woke."""

    def __init__(self, install: Install, client: Client, http: httpx.AsyncClient, namespace: str) -> None:
        self.namespace = namespace
        self.backlog = 0
        self.enqueued: list[Key] = []
        self._client = _RecordingClient(**vars(client))
        self.writes = self._client.writes
        self.context = new_context(
            install, self._client, http, http, self.enqueued.append, lambda: self.backlog
        )
        self.context.state.slots.dispatching = True

    async def see(self) -> None:
        """Brings the caches up to date, as the watches would."""
        state = self.context.state
        for cache in (state.automations, state.runs, state.jobs):
            listed = self._client.each(cache.kind, self.namespace, labels=cache.labels)
            names = {each["metadata"]["name"] async for each in listed}
            for name in sorted(names | {name for _, name, _ in cache}):
                await cache.refresh(self._client, self.namespace, name)

    async def reconcile(self, kind: str, name: str, *, stale: bool = False) -> datetime | None:
        """With `stale`, the caches have not heard of what others have done since the last reconcile."""
        if not stale:
            await self.see()
        self.writes.clear()
        self.enqueued.clear()
        return await RECONCILERS[kind](self.context, Key(kind, self.namespace, name))

    async def settle(self, kind: str, name: str) -> datetime | None:
        """Reconciles until nothing more is written."""
        for _ in range(10):
            requeue_after = await self.reconcile(kind, name)
            if not self.writes:
                return requeue_after
        raise AssertionError(f"{name} is written again and again: {self.writes}")

    def refuse(self, write: str, message: str = "A policy refuses it.") -> None:
        """The next such write is forbidden."""
        self._client.faults.append(Fault(write, ApiError(403, "Forbidden", message), lands=False))

    def lose_answer(self, write: str) -> None:
        """The next such write is stored, and its answer never comes."""
        self._client.faults.append(Fault(write, ApiError(0, "Unreachable", "No answer."), lands=True))


@contextlib.asynccontextmanager
async def started(control_plane: ControlPlane, namespace: str, **settings: Any) -> AsyncIterator[Reconcilers]:
    """With empty caches, and the operator's own account. `settings` are the install's."""
    install = Install.model_validate(control_plane.install | settings)
    async with (
        connect(kubeconfig=str(control_plane.operator_account.kubeconfig)) as client,
        httpx.AsyncClient(trust_env=False) as http,
    ):
        yield Reconcilers(install, client, http, namespace)
