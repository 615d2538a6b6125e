"""Runs kopf, whose watches keep the caches filled and which answers the liveness probe."""

import asyncio
import gc
import itertools
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import aiohttp
import kopf
import structlog

from agentrota.api.base import Json
from agentrota.clients.kube import ApiError, Client
from agentrota.controller.runtime.cache import Cache

log = structlog.get_logger()

_SYNC_EVERY = 300
_AFTER_A_RELIST = 3


class Watches:
    """Runs kopf's watches.

    One that is silent for `stalled_after` seconds is restarted; a healthy one gets a bookmark every minute.
    """

    def __init__(
        self,
        client: Client,
        caches: Sequence[Cache[Any]],
        namespaces: Sequence[str],
        stalled_after: float = 70,
    ) -> None:
        self._stalled_after = stalled_after
        self._client, self._caches, self._namespaces = client, caches, namespaces
        self._relisted = asyncio.Event()

    async def run(
        self, liveness_endpoint: str, stop: asyncio.Event, signalled: Callable[[], object], memo: object
    ) -> None:
        """Runs kopf with the handlers that `@kopf.on` has registered, until `stop` is set.

        Each handler is given `memo`. kopf takes seconds to stop, so `signalled` hears of a signal first.
        """
        settings = _settings()
        settings.watching.inactivity_timeout = self._stalled_after
        for cache in self._caches:
            if cache.labels:
                group, _, version = cache.kind.api_version.rpartition("/")
                settings.watching.label_selectors[group, version, cache.kind.plural] = cache.labels
        others = asyncio.all_tasks()
        tasks = await kopf.spawn_tasks(
            memo=memo,
            settings=settings,
            standalone=True,
            # Only kopf's peering uses it. Its default is the user's name, which an arbitrary UID lacks.
            identity=cast(Any, "agentrota"),
            clusterwide=not self._namespaces,
            namespaces=self._namespaces,
            liveness_endpoint=liveness_endpoint,
            stop_flag=stop,
        )
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, signalled)
        await kopf.run_tasks(tasks, ignored=others)

    async def sync(self) -> None:
        """Returns once every cache is up to date, however long the API server is away."""
        await asyncio.gather(*map(self._sync, self._caches))
        self._relisted.clear()

    async def _sync(self, cache: Cache[Any]) -> None:
        while True:
            try:
                return await cache.sync(self._client, self._namespaces)
            except ApiError as error:
                log.warning("cannot list", kind=cache.kind.plural, error=error.message)
                await asyncio.sleep(2)

    async def keep_in_sync(self) -> None:
        # What is cached by now mostly stays, and each collection would walk all of it.
        gc.collect()
        gc.freeze()
        while True:
            try:
                await asyncio.wait_for(self._relisted.wait(), _SYNC_EVERY)
                await asyncio.sleep(_AFTER_A_RELIST)
            except TimeoutError:
                pass
            await self.sync()

    def store(self, event: kopf.RawEvent, cache: Cache[Any]) -> None:
        body = cast(Json, event["object"])
        if event["type"] == "DELETED":
            metadata = body["metadata"]
            cache.remove(metadata["namespace"], metadata["name"], metadata["uid"])
            return
        cache.put(body)
        # An event has no type when kopf lists everything again, after which a deletion may have been missed.
        if event["type"] is None:
            self._relisted.set()

    def session(self) -> kopf.AiohttpSession:
        """Lets kopf use our client's connections and credentials."""
        client = self._client

        async def authorize(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> Any:
            if authorization := await client.authorization():
                request.headers["Authorization"] = authorization
            return await send(request)

        # kopf closes the session that it is given, so it gets one of its own on our connections.
        session = aiohttp.ClientSession(
            connector=client.session.connector,
            connector_owner=False,
            headers=client.session.headers,
            proxy=client.session._default_proxy,
            middlewares=[authorize],
        )
        return kopf.AiohttpSession(server=client.server, aiohttp_session=session)


class _BackOffs:
    def __iter__(self) -> Iterator[float]:
        return itertools.chain([1] * 30, itertools.repeat(15))


class _NoDiffs(kopf.AnnotationsDiffBaseStorage):
    """kopf copies every object that it sees, for a diff that no `on.event` handler is given."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.queueing.idle_timeout = 0.1
    # The memory that a parsed page takes is mostly never given back.
    settings.watching.chunk_size = 100
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    settings.watching.connect_timeout = 10
    # By default kopf gives up on an API server that is away for a minute.
    settings.networking.error_backoffs = _BackOffs()
    return settings
