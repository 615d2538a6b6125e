"""The records port, for the operator and for whoever can read a run."""

import asyncio
import contextlib
import re

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter

from agentrota.actions.records import damage_report
from agentrota.api import names, steps
from agentrota.api.base import Json
from agentrota.api.cache import CacheReport, SnapshotList
from agentrota.api.step_outcomes import Outcome, StepReport, Usage
from agentrota.clients.records import Damaged, Place, Spend, Store, parse, spend_of
from agentrota.clients.records.traffic import traffic_of
from agentrota.gateway.context import GatewayContext
from agentrota.gateway.records.backup import backup_routes, unlocked_run
from agentrota.gateway.records.pod_logs import add_log_routes
from agentrota.gateway.records.service_logs import add_service_log_route
from agentrota.gateway.records.snapshots import snapshot_store
from agentrota.gateway.web import answer, new_app

OUTCOME: TypeAdapter[Outcome] = TypeAdapter(Outcome)
# Beside a checkout's records.
CACHE_REPORT = "cache-report"


def record_name(name: str) -> steps.RecordName:
    if name not in steps.RECORD_LIMITS:
        raise HTTPException(404, f"There is no such kind of record. Use {', '.join(steps.RECORD_LIMITS)}.")
    return name


def step_key(key: str) -> str:
    if not names.STEP_KEY_PATTERN.fullmatch(key):
        raise HTTPException(404, "There is no such step. Steps read checkout-1, turn-1-1 or apply-1.")
    return key


async def outcome_of(store: Store, place: Place, key: str) -> Outcome | None:
    content = await store.read(place, key, "outcome")
    return None if content is None else parse(OUTCOME.validate_python, content, place.path(key, "outcome"))


async def download(store: Store, place: Place, key: str, name: str, byte_range: str = "") -> Response:
    """A damaged record is answered with 410 before any byte of it, so that no client tries again."""
    kind = record_name(name)
    try:
        record = await store.find(place, step_key(key), kind)
        if record is None:
            raise HTTPException(404, f"The step {key} has no {name} record.")
        span = _span(byte_range, record.size)
        chunks = await store.open(place, key, name, record, span)
    except Damaged as error:
        raise HTTPException(410, damage_report(key, kind, str(error))) from None
    headers = {
        "Content-Length": str(len(span) if span else record.size),
        "ETag": f'"{record.digest}"',
        "X-Content-Type-Options": "nosniff",
    }
    if span:
        headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{record.size}"
    return StreamingResponse(chunks, 206 if span else 200, headers, "application/octet-stream")


def _span(byte_range: str, size: int) -> range | None:
    """The bytes that a Range header asks for. Any other form of it gets the whole record, as HTTP allows."""
    asked = re.fullmatch(r"bytes=([0-9]{1,18})-([0-9]{0,18})", byte_range)
    return (asked and range(int(asked[1]), min(int(asked[2] or size) + 1, size))) or None


async def cache_report_of(store: Store, place: Place, key: str) -> CacheReport | None:
    stored = await store.get(place.path(key, CACHE_REPORT))
    return CacheReport.model_validate_json(stored) if stored else None


async def _report(store: Store, place: Place, key: str) -> StepReport:
    # The outcome is written last and read first, so a report that has one has all the rest.
    outcome = await outcome_of(store, place, key)
    claimant, changes, spend, traffic, cache = await asyncio.gather(
        store.claimant(place, key),
        store.find(place, key, "changes"),
        spend_of(store, place),
        traffic_of(store, place),
        cache_report_of(store, place, key),
    )
    return StepReport(
        claimed=claimant is not None,
        outcome=outcome,
        changes_digest=changes.digest if changes else None,
        usage=_usage(spend, key) if spend else None,
        refused_urls=traffic.refused,
        cache=cache,
    )


async def _report_soon(context: GatewayContext, place: Place, key: str, field: steps.Awaited) -> StepReport:
    """An upload to another replica goes unheard, and then this takes its whole time."""
    uploaded = context.awaited.setdefault((place, key, field), asyncio.Event())
    report = await _report(context.store, place, key)
    if report.outcome if field == "outcome" else report.cache:
        return report
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(uploaded.wait(), steps.REPORT_WAIT_SECONDS)
    return await _report(context.store, place, key)


def _usage(spend: Spend, key: str) -> Usage:
    cost = None if spend.unpriced and not spend.cost_usd else spend.cost_usd
    return Usage(cost_usd=cost, tokens=spend.tokens, over_budget=key in spend.refused)


def records_app(context: GatewayContext) -> FastAPI:
    app = new_app("runs")
    app.include_router(backup_routes(context))

    async def unlocked(request: Request, namespace: str, name: str) -> Json:
        if run := await unlocked_run(context, request, namespace, name):
            return run
        raise HTTPException(
            403, f"There is no such run, or {names.RECORD_KEY_HEADER} is not its status.recordKey."
        )

    async def unlock(request: Request, namespace: str, name: str) -> Place:
        return Place(namespace, (await unlocked(request, namespace, name))["metadata"]["uid"])

    add_log_routes(app, context, unlock)

    @app.get("/runs/{namespace}/{run}/cache")
    async def snapshots(request: Request, namespace: str, run: str) -> Response:
        automation = (await unlocked(request, namespace, run))["spec"]["automationRef"]["name"]
        current = await (await snapshot_store(context)).current(namespace, automation)
        return answer(SnapshotList(snapshots=[each.shown() for each in current]))

    add_service_log_route(app, context, unlock)

    @app.get("/runs/{namespace}/{run}/{key}")
    async def report(
        request: Request, namespace: str, run: str, key: str, wait: steps.Awaited | None = None
    ) -> Response:
        place = await unlock(request, namespace, run)
        if wait:
            return answer(await _report_soon(context, place, step_key(key), wait))
        return answer(await _report(context.store, place, step_key(key)))

    @app.get("/runs/{namespace}/{run}/{key}/{name}")
    async def record(request: Request, namespace: str, run: str, key: str, name: str) -> Response:
        place = await unlock(request, namespace, run)
        if name in steps.PRIVATE_RECORDS:
            raise HTTPException(404, f"The {name} record may hold secrets, and goes only to the run's pods.")
        return await download(context.store, place, key, name, request.headers.get("Range", ""))

    return app
