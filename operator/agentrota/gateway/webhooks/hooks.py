"""POST /hooks/NAMESPACE/NAME/TOKEN. Neither the path nor the body is ever logged."""

import asyncio
import contextlib
import hmac
import math
import re
import time
from typing import NamedTuple

from cachetools import TTLCache
from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from agentrota.api import names
from agentrota.api.base import Json
from agentrota.api.run_trigger import Trigger
from agentrota.api.triggers import WebhookTrigger
from agentrota.clients import kube
from agentrota.clients.single_flight import SingleFlight
from agentrota.gateway.context import GatewayContext
from agentrota.gateway.web import bearer, later, read_body
from agentrota.gateway.webhooks.admission_watch import Verdicts
from agentrota.gateway.webhooks.bodies import MAX_BODY_BYTES, text_of
from agentrota.gateway.webhooks.precheck import rotated_hash, token_hash
from agentrota.gateway.webhooks.starts import RunStart, start
from agentrota.rules.automation.secret_access import SecretUse, is_restricted

MAX_PER_MINUTE = 120
MAX_UNDECIDED = 100
_ADMISSION_SECONDS = 0.4
_RATE = RateLimitItemPerMinute(MAX_PER_MINUTE)
_PATH = re.compile(r"([-a-z0-9]{1,63})/([-.a-z0-9]{1,63})(?:/(.*))?", re.DOTALL)


class _Hook(NamedTuple):
    automation: Json
    webhook: WebhookTrigger
    token_hash: str


class Hooks:
    def __init__(self, context: GatewayContext) -> None:
        self._context = context
        self._hooks = SingleFlight(self._read_hook)
        self._counts = SingleFlight(self._count_undecided)
        # This way a call outlives the deadline. Cutting it off would cost a TLS connection.
        self._runs = SingleFlight(context.client.get)
        self._verdicts = Verdicts(context.client)
        self._rates = MovingWindowRateLimiter(MemoryStorage())
        # By Automation: its last count, plus the runs since whose admission we have not seen.
        self._undecided: TTLCache[str, int] = TTLCache(100_000, 600)
        self._under_way: list[str] = []
        # Each call at once is a connection, and handshakes would slow an API server that is already behind.
        self._creating = asyncio.Semaphore(32)

    async def handle(self, request: Request) -> Response:
        deadline = time.monotonic() + _ADMISSION_SECONDS
        hook = await self._authenticate(request)
        namespace, name, uid = (hook.automation["metadata"][key] for key in ("namespace", "name", "uid"))
        trigger = await _trigger(request, hook.webhook)
        await self._admit(namespace, name, uid)
        self._under_way.append(uid)
        try:
            async with self._creating:
                started = await start(self._context.client, hook.automation, trigger)
            status = None if started.pruned else await self._verdict(namespace, started, deadline)
        finally:
            self._under_way.remove(uid)
        if (status or not started.created) and uid in self._undecided:
            self._undecided[uid] -= 1
        if started.pruned:
            return _skipped(started.run, "Duplicate", "This Idempotency-Key has had its run.")
        return _answer(started.run, status)

    async def _authenticate(self, request: Request) -> _Hook:
        path = _PATH.fullmatch(request.path_params["path"])
        if path and request.method == "POST" and self._context.serves(path[1]):
            # A Secret's token may hold slashes, even at its end.
            given = (path[3], path[3].removesuffix("/")) if path[3] else (bearer(request),)

            def matches(expected: str) -> bool:
                return any(
                    hmac.compare_digest(token_hash(each).encode(), expected.encode()) for each in given
                )

            if all(given) and await self._context.precheck.passes_webhook(path[1], path[2], matches):
                hook = await self._hooks.fresh(path[1], path[2])
                if hook and matches(hook.token_hash):
                    return hook
        raise HTTPException(404)

    async def _read_hook(self, namespace: str, name: str) -> _Hook | None:
        client = self._context.client
        automation = await client.find(kube.Kind.AUTOMATION, namespace, name)
        if automation is None or (written := automation["spec"].get("triggers", {}).get("webhook")) is None:
            return None
        webhook = WebhookTrigger.model_validate(written)
        if webhook.secret_ref is None:
            return _Hook(automation, webhook, rotated_hash(automation))
        use = SecretUse(webhook.secret_ref.name, "spec.triggers.webhook")
        if is_restricted(automation) and await kube.refusal_of(client, namespace, use):
            return None
        try:
            return _Hook(
                automation,
                webhook,
                token_hash(await kube.read_token(client, namespace, webhook.secret_ref, "")),
            )
        except kube.SecretError:
            # The Automation's Ready condition tells its owner. The caller is not authenticated, and learns
            # nothing.
            return None

    async def _admit(self, namespace: str, name: str, uid: str) -> None:
        if not self._rates.hit(_RATE, uid):
            wait = self._rates.get_window_stats(_RATE, uid).reset_time - time.time()
            raise later(429, f"A webhook takes {MAX_PER_MINUTE} requests a minute.", max(math.ceil(wait), 1))
        if self._undecided.get(uid, MAX_UNDECIDED) >= MAX_UNDECIDED:
            await self._counts.recent(namespace, name, uid)
        if (count := self._undecided.get(uid, 0)) >= MAX_UNDECIDED:
            raise later(429, f"{MAX_UNDECIDED} runs await the operator's verdict. Check that it runs.", 10)
        self._undecided[uid] = count + 1

    async def _count_undecided(self, namespace: str, name: str, uid: str) -> None:
        label = f"{names.AUTOMATION_LABEL}={name}"
        runs = self._context.client.each(
            kube.Kind.RUN,
            namespace,
            labels=label,
            fields="status.phase=Pending",
            metadata_only=True,
            cached=True,
        )
        # The list may lack the runs of requests that are under way.
        self._undecided[uid] = self._under_way.count(uid) + len([run async for run in runs])

    async def _verdict(self, namespace: str, started: RunStart, deadline: float) -> Json | None:
        # The run is stored, so an error would only make the caller send the webhook again.
        with contextlib.suppress(TimeoutError, kube.ApiError):
            async with asyncio.timeout(deadline - time.monotonic()):
                run = started.created or await self._runs.fresh(kube.Kind.RUN, namespace, started.run)
                return await self._verdicts.of(run)
        return None


async def _trigger(request: Request, webhook: WebhookTrigger) -> Trigger:
    body = await read_body(request, MAX_BODY_BYTES)
    key = request.headers.get("idempotency-key", "").strip().strip('"')
    if len(key) > 256:
        raise HTTPException(400, "Idempotency-Key is over its limit of 256 characters.")
    trigger = Trigger(type="Webhook", id=key or None)
    if body and webhook.pass_body:
        return trigger.but(data={"body": text_of(body, request.headers)})
    return trigger


def _answer(run: str, status: Json | None) -> Response:
    if status is None or status["phase"] == "Queued":
        return JSONResponse({"run": run, "state": "queued" if status else "pending"}, 202)
    if status["phase"] in ("Skipped", "Failed", "Stopped") and "startTime" not in status:
        return _skipped(run, status.get("reason", ""), status.get("message", ""))
    return JSONResponse({"run": run, "state": "started"}, 202)


def _skipped(run: str, why: str, message: str) -> Response:
    return JSONResponse({"run": run, "state": "skipped", "why": why, "message": message})
