"""One run: its state and conversation, and writing to it, stopping it or running it again."""

import asyncio
from collections.abc import AsyncIterator

from fastapi import APIRouter, Response

from agentrota import actions
from agentrota.api.phases import CLOSED
from agentrota.api.run import Run
from agentrota.console import conversation, text
from agentrota.console.authenticated_request import Authenticated, AuthenticatedRequest
from agentrota.console.paging import asked_for
from agentrota.console.preconditions import open_question, require_same_object, require_same_question
from agentrota.console.transcript import NO_STEPS, page_of, parsed_log
from agentrota.rules.run import turn_inputs, usage

router = APIRouter(prefix="/runs/{namespace}/{name}")

_WAIT_SECONDS = 20


@router.get("")
async def show(page: Authenticated, namespace: str, name: str) -> Response:
    return await _render(page, namespace, name)


@router.post("/say")
async def say(page: Authenticated, namespace: str, name: str) -> Response:
    try:
        run = await actions.get_run(page.client, namespace, name)
        require_same_object(page, "Run", run.metadata)
        require_same_question(page, run)
        await actions.say(page.client, namespace, name, page.field("text"))
    except actions.ActionError as error:
        if error.status == 401:
            raise
        return await _render(page, namespace, name, error)
    return page.redirect(page.url("runs", namespace, name) + "#end", f"Sent to run {page.subject}.")


@router.post("/withdraw")
async def withdraw(page: Authenticated, namespace: str, name: str) -> Response:
    require_same_object(page, "Run", (await actions.get_run(page.client, namespace, name)).metadata)
    if not (index := page.field("message")[:4]).isdecimal():
        raise actions.ActionError("The form names no message. Reload the page.")
    await actions.withdraw(page.client, namespace, name, int(index))
    return page.redirect(page.url("runs", namespace, name) + "#end", "The message is withdrawn.")


@router.post("/retry")
async def retry(page: Authenticated, namespace: str, name: str) -> Response:
    require_same_object(page, "Run", (await actions.get_run(page.client, namespace, name)).metadata)
    started = await actions.retry(page.client, namespace, name)
    return page.redirect(page.url("runs", namespace, started.metadata.name))


@router.post("/stop")
async def stop(page: Authenticated, namespace: str, name: str) -> Response:
    require_same_object(page, "Run", (await actions.get_run(page.client, namespace, name)).metadata)
    await actions.stop(page.client, namespace, name, withdraw=bool(page.field("withdraw")))
    return page.redirect(page.url("runs", namespace, name), f"Told run {page.subject} to stop.")


async def _render(
    page: AuthenticatedRequest, namespace: str, name: str, unsent: actions.ActionError | None = None
) -> Response:
    run = await actions.get_run(page.client, namespace, name)
    rights = await page.rights(namespace, "talk", "run")
    steps = NO_STEPS
    try:
        async with asyncio.timeout(_WAIT_SECONDS), page.request.app.state.conversations:
            # One character more than is shown tells that the log was cut.
            parts = actions.each_part(page.client, run, page.records, log_tail=text.MAX_LOG + 1)
            steps = await page_of(_with_live_steps(run, parts), asked_for(page))
            result, no_records = await actions.result(page.client, run, page.records), None
    except (actions.ActionError, TimeoutError) as error:
        # The run can still be answered and stopped.
        result = run.status.summary
        no_records = str(error) or "The conversation took too long to load. Try `agentrota logs`."
    posts = conversation.posts(run, steps.items, is_last_page=steps.number == steps.count)
    return await asyncio.to_thread(
        page.render,
        "run",
        unsent.status if unsent else 200,
        run=run,
        address=page.url("runs", namespace, name) if unsent else page.here(),
        may=rights.over((run.status.settings or run.spec).owner),
        question=open_question(run),
        closed=run.status.phase in CLOSED,
        seconds=_refresh_seconds(run),
        steps=steps,
        **conversation.with_result(run, posts, result),
        withdrawable=turn_inputs.withdrawable(run),
        agent=usage.agent(run.status),
        usage=usage,
        no_records=no_records,
        unsent=unsent,
    )


async def _with_live_steps(
    run: Run, parts: AsyncIterator[actions.ConversationPart]
) -> AsyncIterator[actions.ConversationPart]:
    """A turn that is under way has only its pod's log. That is read back into steps."""
    async for part in parts:
        if part.log and part.step.startswith("turn-") and part.step not in run.status.progress.turn.ended:
            part = await asyncio.to_thread(parsed_log, part, is_command=conversation.is_command(run))
        yield part
        del part


def _refresh_seconds(run: Run) -> int:
    status = run.status
    if status.observed_generation < run.metadata.generation or status.phase not in {*CLOSED, "Waiting"}:
        return 2
    sending = any(each.state == "Pending" for each in status.deliveries)
    sending = sending or any(each.state == "Approved" for each in status.outputs or ())
    applying = status.changes is not None and status.changes.state == "Applying"
    return 10 if status.phase == "Waiting" or sending or applying else 0
