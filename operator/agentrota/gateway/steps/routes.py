"""The sessions port: the only thing that a run's pods can reach. `api.steps` has the protocol."""

import hashlib
import hmac
from collections.abc import AsyncIterator

from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import ValidationError

from agentrota.api import steps
from agentrota.api.assignments import Claim, Probe
from agentrota.api.automation import AutomationSpec
from agentrota.api.base import explain
from agentrota.api.step_outcomes import TurnOutcome
from agentrota.clients.records import Conflict, Store
from agentrota.gateway.context import GatewayContext
from agentrota.gateway.proxy.model import ModelProxy
from agentrota.gateway.proxy.tools import ToolProxy
from agentrota.gateway.records.routes import OUTCOME, download, record_name
from agentrota.gateway.steps.assignments import assignment_for
from agentrota.gateway.steps.cache import cache_routes
from agentrota.gateway.steps.identity import Callers, CallingStep
from agentrota.gateway.web import RateAllowance, answer, chunks, later, new_app

_CLAIMED = "This attempt is claimed already."
# Beside a step's claim: the hash of its runner's key.
_RUNNER = "runner"


def sessions_app(context: GatewayContext, callers: Callers) -> FastAPI:
    app = new_app("assignment", "claim", "records", "cache", "model", "tools")
    store = context.store
    uploads = RateAllowance(2, "This run is sending other records. Try again.")
    app.include_router(cache_routes(context, callers))
    app.add_route("/model/{path:path}", ModelProxy(context, callers).handle, ["POST", "GET"])
    app.add_route("/tools/{name}", ToolProxy(context, callers).handle, ["POST", "GET", "DELETE"])

    @app.get("/healthz")
    async def healthy() -> Response:
        return Response("ok")

    @app.get("/assignment")
    async def assignment(request: Request) -> Response:
        caller = await callers.of(request)
        run, settings = await callers.at_work(caller, fresh=True)
        if caller.step.isolated:
            _check_protocol(request, settings)
            await _check_runner(store, caller, request)
        return answer(await assignment_for(context, caller, run, settings))

    @app.post("/claim")
    async def claim(request: Request) -> Response:
        caller = await callers.of(request)
        run, settings = await callers.at_work(caller, fresh=True)
        _check_protocol(request, settings)
        key_hash = _key_hash(request)
        if not (
            await store.claim(caller.place, caller.key, caller.pod_uid)
            and await store.create(caller.place.path(caller.key, _RUNNER), key_hash) == key_hash
        ):
            raise HTTPException(409, _CLAIMED)
        journal_key = hmac.digest((run.status.record_key or "").encode(), b"journal", "sha256")
        return answer(Claim(journal_key=journal_key.hex()))

    @app.get("/assignment/network")
    async def setup_network(request: Request) -> Response:
        caller = await callers.of(request)
        run, _ = await callers.at_work(caller, fresh=True)
        if not run.status.progress.active_step.in_setup:
            raise later(503, "The operator has not given this pod the network for session.setup yet.")
        install = context.install
        return answer(Probe(port=install.ports.records, required=install.require_network_isolation))

    @app.put("/records/{name}")
    async def upload(request: Request, name: str) -> Response:
        # The step need not be current: a pod that was told to stop still leaves its records.
        caller, kind = await callers.of(request), record_name(name)
        if kind not in ("outcome", *caller.step.records):
            raise HTTPException(403, f"The step {caller.key} may not write a {kind} record.")
        content = chunks(request, steps.RECORD_LIMITS[kind], f"The {kind} record")
        await _check_runner(store, caller, request)
        with uploads.hold(caller.place):
            await _check_order(store, caller, kind)
            try:
                checked = _valid_outcome(store, caller, content) if kind == "outcome" else content
                written = await store.write(caller.place, caller.key, kind, checked)
            except Conflict as conflict:
                raise HTTPException(409, str(conflict)) from None
        if kind == "outcome":
            context.wake_waiting(caller.place, caller.key, "outcome")
        return answer(written)

    @app.get("/records/{key}/{name}")
    async def record(request: Request, key: str, name: str) -> Response:
        caller = await callers.of(request)
        if name in steps.PRIVATE_RECORDS:
            await _check_runner(store, caller, request)
        return await download(store, caller.place, key, name)

    return app


def _check_protocol(request: Request, settings: AutomationSpec) -> None:
    """Only the start of a turn is checked, so one that is at work during an upgrade finishes."""
    if request.headers.get(steps.PROTOCOL_HEADER) != steps.PROTOCOL:
        raise HTTPException(
            422,
            f'The image "{settings.session.image}" is built on another release of agentrota, so the agent '
            "was not started. Build it again on the installed release's session image, and name the new one "
            "in the Automation's spec.session.image, or in the chart's values if it is set there. "
            "A message to this run then makes it go on.",
        )


def _key_hash(request: Request) -> bytes:
    return hashlib.sha256(request.headers.get(steps.RUNNER_KEY_HEADER, "").encode()).hexdigest().encode()


async def _check_runner(store: Store, caller: CallingStep, request: Request) -> None:
    """No agent has started in a pod whose step is not claimed."""
    if await store.get(caller.place.path(caller.key, _RUNNER)) not in (None, _key_hash(request)):
        raise HTTPException(403, f"Only the runner that claimed {caller.key} may do this, and not its agent.")


async def _check_order(store: Store, caller: CallingStep, name: str) -> None:
    place, key = caller.place, caller.key
    if await store.claimant(place, key) not in (None, caller.pod_uid):
        raise HTTPException(409, _CLAIMED)
    if await store.find(place, key, "outcome") and not await store.find(place, key, name):
        raise HTTPException(409, f"The step {key} has its outcome, and takes no more records.")


async def _valid_outcome(
    store: Store, caller: CallingStep, content: AsyncIterator[bytes]
) -> AsyncIterator[bytes]:
    body = b"".join([chunk async for chunk in content])
    try:
        outcome = OUTCOME.validate_json(body)
    except ValidationError as error:
        raise HTTPException(422, f"This is no outcome: {explain(error)}") from None
    if outcome.step != caller.step.outcome:
        raise HTTPException(422, f"The step {caller.key} cannot have the outcome of a {outcome.step} step.")
    counts_files = isinstance(outcome, TurnOutcome) and outcome.file_count
    if counts_files and not await store.find(caller.place, caller.key, "changes"):
        raise HTTPException(422, "An outcome that counts changed files needs the changes record first.")
    yield body
