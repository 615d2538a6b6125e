"""The routes by which a checkout reads and writes snapshots. `api.cache` has the protocol."""

from datetime import timedelta
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from agentrota.api import names
from agentrota.api.automation import AutomationSpec
from agentrota.api.cache import CacheAssignment, CacheReport
from agentrota.api.run import Run
from agentrota.api.step_outcomes import CheckoutOutcome
from agentrota.clients.kube import Kind
from agentrota.gateway.context import GatewayContext
from agentrota.gateway.proxy.urls.tickets import Ticket, read_ticket
from agentrota.gateway.records.routes import CACHE_REPORT, cache_report_of, outcome_of
from agentrota.gateway.records.snapshots import SnapshotStore, snapshot_store
from agentrota.gateway.steps.identity import Callers, CallingStep
from agentrota.gateway.steps.proxy_access import signing_authority
from agentrota.gateway.web import KIB, RateAllowance, bearer, chunks, expected_size, later, read_body
from agentrota.rules.run import snapshots
from agentrota.rules.run.snapshots import SnapshotName

_SNAPSHOT = "The snapshot, which may take half of the chart's cache.maxSize,"


class _Wanted(NamedTuple):
    caller: CallingStep
    store: SnapshotStore
    name: SnapshotName
    max_age: timedelta


def cache_assignment(
    context: GatewayContext, caller: CallingStep, settings: AutomationSpec
) -> CacheAssignment | None:
    session = settings.session
    if session.cache is None:
        return None
    return CacheAssignment(
        key_files=session.cache.key_files,
        variables=[each.name for each in session.env],
        may_write=caller.step.cache == "Write",
        ticket=Ticket(caller, signing_authority(context)).text() if session.setup else "",
    )


def cache_routes(context: GatewayContext, callers: Callers) -> APIRouter:
    router = APIRouter(prefix="/cache")
    # Each upload makes room for itself alone.
    uploads = RateAllowance(1, "Another snapshot is being stored.")

    async def authorized(request: Request, *, by_ticket: bool) -> tuple[CallingStep, Run, AutomationSpec]:
        ticket = read_ticket(bearer(request), context.keyring.authorities) if by_ticket else None
        caller = ticket.caller if ticket else await callers.of(request)
        run, settings = await callers.at_work(caller, fresh=True)
        if not (caller.step.cache and settings.session.cache):
            raise HTTPException(403, "Only a checkout with session.cache may use the cache.")
        return caller, run, settings

    async def wanted(request: Request, kind: str, name: str) -> _Wanted:
        # The setup script can read the ticket, so that does not open what a later clone would borrow.
        caller, run, settings = await authorized(request, by_ticket=kind == snapshots.SETUP)
        repository = next((each for each in settings.repositories if each.folder == name), None)
        if kind == snapshots.SETUP:
            content, key = kind, await _setup_key(context, caller, settings, name)
        elif kind == "repositories" and repository:
            content, key = snapshots.repository_content(repository), snapshots.repository_key(repository)
        else:
            raise HTTPException(404, "There is no such snapshot.")
        namespace, automation = caller.place.namespace, run.spec.automation_ref.name
        store = await snapshot_store(context)
        generation = await store.generation(namespace, automation)
        if generation is None:
            raise HTTPException(410, "The run's Automation is deleted.")
        found = SnapshotName(namespace, automation, generation, content, key)
        return _Wanted(caller, store, found, snapshots.max_age(settings))

    @router.get("/{kind}/{name}")
    async def download(request: Request, kind: str, name: str) -> Response:
        snapshot = await wanted(request, kind, name)
        if (found := await snapshot.store.find(snapshot.name, snapshot.max_age)) is None:
            raise HTTPException(404, "There is no such snapshot.")
        return StreamingResponse(snapshot.store.read(found), headers={"Content-Length": str(found.size)})

    @router.put("/{kind}/{name}")
    async def upload(request: Request, kind: str, name: str) -> Response:
        snapshot = await wanted(request, kind, name)
        if snapshot.caller.step.cache != "Write":
            raise HTTPException(403, "This step may only read the cache.")
        limit = context.install.max_cache_size
        size = expected_size(request, limit // 2, _SNAPSHOT)
        content = chunks(request, limit // 2, _SNAPSHOT)
        with uploads.hold(None):
            await snapshot.store.write(snapshot.name, snapshot.max_age, content, size, limit)
        return Response()

    @router.put("/report")
    async def report(request: Request) -> Response:
        caller, _, _ = await authorized(request, by_ticket=True)
        try:
            given = CacheReport.model_validate_json(await read_body(request, 256 * KIB))
        except ValidationError:
            raise HTTPException(422, "This is no report on the cache.") from None
        earlier = await cache_report_of(context.store, caller.place, caller.key)
        if given.is_warm and earlier and not earlier.is_warm:
            raise HTTPException(409, "This step has already reported that it did not start warm.")
        await context.store.put(caller.place.path(caller.key, CACHE_REPORT), given.model_dump_json().encode())
        context.wake_waiting(caller.place, caller.key, "cache")
        return Response()

    return router


async def _setup_key(
    context: GatewayContext, caller: CallingStep, settings: AutomationSpec, from_pod: str
) -> str:
    outcome = await outcome_of(context.store, caller.place, caller.key)
    if not isinstance(outcome, CheckoutOutcome):
        raise HTTPException(409, "Setup's snapshot comes after the clone's outcome.")
    image = context.install.session_image
    if settings.session.image not in (None, image):
        image = await _image_digest(context, caller)
    return snapshots.setup_key(settings, outcome.bases, image, from_pod)


async def _image_digest(context: GatewayContext, caller: CallingStep) -> str:
    """What the tag of the Automation's own image stands for in this pod. People push a tag again."""
    labels = f"{names.RUN_LABEL}={caller.run}"
    async for pod in context.client.each(Kind.POD, caller.place.namespace, labels=labels):
        for container in pod["status"].get("containerStatuses", ()):
            if (
                pod["metadata"]["uid"] == caller.pod_uid
                and container["name"] == "setup"
                and container["imageID"]
            ):
                return str(container["imageID"])
    raise later(503, "The pod's status does not name its image yet.")
