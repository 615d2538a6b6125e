"""Periodically deletes this install's records of runs that were deleted long ago.

Runs have no finalizer that could do it.
"""

import asyncio
import time

import structlog

from agentrota.api.base import now
from agentrota.clients.kube import ApiError, Kind
from agentrota.clients.records import OwnedRecords, StoreError
from agentrota.gateway import metrics
from agentrota.gateway.context import GatewayContext
from agentrota.gateway.records.snapshots import snapshot_store

_SWEEP_EVERY_SECONDS = 600
_PAUSE_SECONDS = 5

_log = structlog.get_logger()


async def sweep_for_ever(context: GatewayContext) -> None:
    owned, next_sweep = None, time.monotonic()
    while True:
        pause = _PAUSE_SECONDS
        try:
            owned = owned or OwnedRecords(context.store, await context.install_id())
            # A run can come and go between two sweeps.
            for place in list(context.store.written):
                await owned.own(place)
                context.store.written.discard(place)
            if time.monotonic() >= next_sweep:
                for namespace in filter(context.serves, await context.store.namespaces()):
                    await _sweep(context, owned, namespace)
                await owned.forget_old_days(now())
                await (await snapshot_store(context)).sweep()
                next_sweep = time.monotonic() + _SWEEP_EVERY_SECONDS
        except (StoreError, ApiError) as error:
            _report(error)
            pause = _SWEEP_EVERY_SECONDS
        await asyncio.sleep(pause)


async def _sweep(context: GatewayContext, owned: OwnedRecords, namespace: str) -> None:
    places = await context.store.places(namespace)
    try:
        runs = context.client.each(Kind.RUN, namespace, metadata_only=True)
        living = {run["metadata"]["uid"] async for run in runs}
    except ApiError as error:
        _report(error, namespace=namespace)
        return
    await owned.sweep(namespace, places, living, now())


def _report(error: Exception, **where: str) -> None:
    metrics.ERRORS.labels("record_store" if isinstance(error, StoreError) else "api_server").inc()
    _log.warning("Old records were not removed", cause=str(error), **where)
