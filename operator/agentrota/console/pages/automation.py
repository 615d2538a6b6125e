"""One Automation: its history, and running, pausing and deleting it."""

from fastapi import APIRouter, Depends, Response

from agentrota import actions
from agentrota.api.names import short_hash
from agentrota.console.authenticated_request import Authenticated, AuthenticatedRequest
from agentrota.console.chart import bars
from agentrota.console.paging import paged
from agentrota.console.preconditions import differs, require_same_object

router = APIRouter(prefix="/automations/{namespace}/{name}")

_PAGE = 25


@router.get("")
async def show(page: Authenticated, namespace: str, name: str) -> Response:
    automation = await actions.get_automation(page.client, namespace, name)
    rights = await page.rights(namespace, "edit", "delete", "run")
    return page.render(
        "automation",
        automation=automation,
        may=rights.over(automation.spec.owner),
        history=paged(page, automation.status.history, _PAGE),
        bars=bars(automation.status.history),
        yaml=actions.export(automation),
    )


async def require_shown(page: Authenticated, namespace: str, name: str) -> None:
    automation = await actions.get_automation(page.client, namespace, name)
    require_same_object(page, "Automation", automation.metadata)
    if differs(page, "shownPrompt", short_hash(automation.spec.prompt)):
        raise actions.ActionError(
            "The prompt has changed since that page showed it, so no run was started. Go back and read it.",
            409,
        )


_UNCHANGED_SINCE_SHOWN = [Depends(require_shown)]


@router.post("/run", dependencies=_UNCHANGED_SINCE_SHOWN)
async def run_now(page: Authenticated, namespace: str, name: str) -> Response:
    fields = (key for key in page.posted if key.startswith("input.") and page.field(key).strip())
    inputs = {key.removeprefix("input."): page.field(key) for key in fields}
    run = await actions.run_now(page.client, namespace, name, inputs, page.field("subject").strip() or None)
    return page.redirect(page.url("runs", namespace, run.metadata.name))


@router.post("/pause", dependencies=_UNCHANGED_SINCE_SHOWN)
async def pause(page: Authenticated, namespace: str, name: str) -> Response:
    changed = await actions.set_paused(page.client, namespace, name, True)
    return report(page, "Paused", changed)


@router.post("/resume", dependencies=_UNCHANGED_SINCE_SHOWN)
async def resume(page: Authenticated, namespace: str, name: str) -> Response:
    changed = await actions.set_paused(page.client, namespace, name, False)
    return report(page, "Resumed", changed)


@router.post("/delete", dependencies=_UNCHANGED_SINCE_SHOWN)
async def delete(page: Authenticated, namespace: str, name: str) -> Response:
    changed = await actions.delete_automation(page.client, namespace, name)
    return report(
        page, "Deleted", changed, page.local_url(page.query("then")) or page.list_url("automations")
    )


@router.post("/rotate", dependencies=_UNCHANGED_SINCE_SHOWN)
async def rotate(page: Authenticated, namespace: str, name: str) -> Response:
    webhook = await actions.rotate_webhook(page.client, namespace, name)
    return show_webhook(page, namespace, name, webhook)


def show_webhook(page: AuthenticatedRequest, namespace: str, name: str, webhook: actions.Webhook) -> Response:
    # The operator may not have written the full address to a new Automation yet.
    origin = page.gateway_url if webhook.url.startswith("/") else ""
    # No redirect: the URL would have to be kept somewhere.
    return page.render(
        "webhook", namespace=namespace, name=name, webhook=origin + webhook.url, warning=webhook.warning
    )


def report(
    page: AuthenticatedRequest, done: str, changed: actions.Changed, then: str | None = None
) -> Response:
    at = changed.automation.metadata
    then = then or page.local_url(page.query("then")) or page.url("automations", at.namespace, at.name)
    return page.redirect(then, f"{done} {at.namespace}/{at.name}. {changed.warning or ''}".strip())
