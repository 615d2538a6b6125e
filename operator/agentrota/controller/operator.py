"""The operator process: it fills its caches, waits for the Lease, works the queue, and releases the Lease."""

import asyncio
import contextlib
import gc
import secrets
import socket
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Self

import httpx
import structlog
from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from agentrota.api.install import Install
from agentrota.api.phases import OPEN
from agentrota.clients.kube import ApiError, Client
from agentrota.clients.outbound import outbound_client
from agentrota.clients.single_flight import SingleFlight
from agentrota.controller.context import Context
from agentrota.controller.events import EventRecorder
from agentrota.controller.metrics import Levels, Metrics
from agentrota.controller.pull_requests import PullRequestReader
from agentrota.controller.records import GatewayRecords, RecordsError
from agentrota.controller.run.isolation import other_policies
from agentrota.controller.runtime.background_tasks import Poller
from agentrota.controller.runtime.lease import Lease
from agentrota.controller.runtime.queue import Key, WorkQueue
from agentrota.controller.runtime.watches import Watches
from agentrota.controller.secrets import Secrets
from agentrota.controller.state import ClusterState
from agentrota.controller.takeover import handover, take_over
from agentrota.process.errors import LeadershipLost
from agentrota.process.settings import binding_a_port

log = structlog.get_logger()

# By the kind of a queue key. A reconciler returns when it wants to be called again.
Reconcilers = Mapping[str, Callable[[Context, Key], Awaitable[datetime | None]]]


def new_context(
    install: Install,
    client: Client,
    outside: httpx.AsyncClient,
    inside: httpx.AsyncClient,
    enqueue: Callable[[Key], None],
    backlog: Callable[[], int],
) -> Context:
    """`outside` calls forges and channels, and `inside` calls the gateway."""
    credentials = Secrets(client, outside, install.model_identity)
    return Context(
        install=install,
        client=client,
        http=outside,
        state=ClusterState(install, enqueue),
        records=GatewayRecords(install, client, inside),
        secrets=credentials,
        events=EventRecorder(client),
        metrics=Metrics(),
        boards=Poller(enqueue, at_once=16),
        heads=Poller(enqueue, at_once=8),
        pull_requests=Poller(enqueue, at_once=16),
        pull_request_reader=PullRequestReader(outside, credentials),
        policies=SingleFlight(partial(other_policies, client), keep=4),
        backlog=backlog,
    )


class Operator:
    def __init__(
        self,
        install: Install,
        client: Client,
        outside: httpx.AsyncClient,
        inside: httpx.AsyncClient,
        reconcilers: Reconcilers,
    ) -> None:
        self._reconcilers = reconcilers
        identity = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self.lease = Lease(client, install.namespace, f"{install.name}-operator", identity)
        self.queue = WorkQueue(self._work, lambda key: state.priority(key), self._failed)
        fenced = replace(client, before_write=self.lease.fence)
        self.context = new_context(install, fenced, outside, inside, self.queue.add, self.queue.__len__)
        state = self.context.state
        self.watches = Watches(client, [state.automations, state.runs, state.jobs], install.namespaces)
        levels = Levels(state, install.max_sessions, self.queue.__len__, self._is_at_work)
        self.context.metrics.registry.register(levels)

    def __copy__(self) -> Self:
        """The operator is the `memo` of kopf's handlers, and kopf copies that for each object."""
        return self

    async def lead(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            standing_by = tasks.create_task(self._stand_by())
            note = await self.lease.acquire()
            standing_by.cancel()
            log.info("took the Lease", identity=self.lease.identity)
            tasks.create_task(self.lease.keep())
            # Only a listing that began after we took the Lease is sure to hold all that the last leader
            # wrote.
            await self.watches.sync()
            tasks.create_task(self.watches.keep_in_sync())
            await take_over(self.context, self.lease.identity, note)
            log.info("leading", identity=self.lease.identity)
            state = self.context.state
            state.catch_up.begin(
                (namespace, known.summary)
                for namespace, _, known in state.runs
                if known.body and known.summary.phase in OPEN - {"Queued"}
            )
            self.queue.open()
            state.slots.dispatching = True
            state.slots.dispatch()
            state.enqueue_all()
            tasks.create_task(self.context.events.run())
            tasks.create_task(state.backups.run(self.context.records))
            tasks.create_task(self.queue.run())

    async def hand_back(self) -> None:
        state = self.context.state
        # A leader that has not finished taking over cannot tell which writes of earlier leaders are
        # unanswered.
        await self.lease.release(handover(state) if state.slots.dispatching else None)

    async def _stand_by(self) -> None:
        await self.watches.sync()
        log.info("waiting for the Lease", identity=self.lease.identity)
        await self.watches.keep_in_sync()

    def _is_at_work(self) -> bool:
        return self.lease.leading and self.context.state.slots.dispatching

    async def _work(self, key: Key) -> datetime | None:
        return await self._reconcilers[key.kind](self.context, key)

    def _failed(self, key: Key, error: Exception) -> None:
        where = {"part": key.kind, "namespace": key.namespace, "name": key.name}
        if isinstance(error, ApiError) and error.status == 409:
            return
        self.context.metrics.errors.labels(key.kind).inc()
        if isinstance(error, ApiError | RecordsError):
            log.warning("will try again", error=str(error), **where)
        else:
            log.error("will try again", exc_info=error, **where)


async def run_operator(install: Install, client: Client, reconcilers: Reconcilers) -> None:
    """Until SIGTERM. Raises LeadershipLost if another operator takes the Lease."""
    # At the default of 700, collecting among a listing's dicts takes longer than parsing them.
    gc.set_threshold(50_000)
    async with contextlib.AsyncExitStack() as stack:
        outside = await stack.enter_async_context(outbound_client(install))
        inside = await stack.enter_async_context(httpx.AsyncClient(timeout=10, trust_env=False))
        operator = Operator(install, client, outside, inside, reconcilers)
        await _serve_metrics(stack, install, operator.context.metrics)
        stop = asyncio.Event()

        async def lead() -> None:
            try:
                await operator.lead()
            finally:
                await operator.hand_back()
                stop.set()

        def resign() -> None:
            if not leading.cancelling():
                leading.cancel()

        leading = asyncio.create_task(lead())
        host = f"[{install.bind_address}]" if ":" in install.bind_address else install.bind_address
        try:
            await operator.watches.run(
                f"http://{host}:{install.ports.health}/healthz", stop, resign, memo=operator
            )
        finally:
            resign()
            try:
                with contextlib.suppress(asyncio.CancelledError):
                    await leading
            except* LeadershipLost as lost:
                raise lost.exceptions[0] from None


async def _serve_metrics(stack: contextlib.AsyncExitStack, install: Install, metrics: Metrics) -> None:
    app = web.Application()
    app.router.add_get("/metrics", make_aiohttp_handler(metrics.registry))
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    with binding_a_port():
        await web.TCPSite(runner, install.bind_address, install.ports.metrics).start()
