"""Moves a run's card as the run proceeds, and notices a card that has left."""

import asyncio
from datetime import datetime, timedelta
from functools import partial

from agentrota.api.phases import CLOSED
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.api.triggers import BoardTrigger
from agentrota.clients.kube import SecretError
from agentrota.controller.context import Context, Result
from agentrota.controller.runtime.queue import Key
from agentrota.controller.sources import boards
from agentrota.controller.state import RUN
from agentrota.integrations.forges.boards import BoardError
from agentrota.integrations.forges.errors import ForgeError
from agentrota.rules.automation import cards
from agentrota.rules.run import lifecycle

_GIVE_UP_AFTER = timedelta(hours=1)
_RETRY_SECONDS = 30


def _rule(run: Run) -> BoardTrigger | None:
    trigger = run.spec.trigger
    if trigger.type != "Card":
        return None
    rules = lifecycle.settings_of(run.status).triggers.boards
    return cards.rule_for(rules, trigger.data.get(cards.BOARD, ""), trigger.repository or "")


async def has_left(context: Context, run: Run) -> bool:
    rule, key = _rule(run), Key(RUN, run.metadata.namespace, run.metadata.name)
    if rule is None:
        return False
    try:
        reading = (await boards.latest(context, key, rule)).value
    except SecretError:
        return False
    if reading is None or reading.started < run.metadata.creation_timestamp + timedelta(seconds=1):
        return False
    return reading.has_left(run.spec.trigger.data[cards.ITEM], rule.column)


async def step(context: Context, run: Run, now: datetime) -> Result[RunStatus]:
    status, rule = run.status, _rule(run)
    column = cards.column_for(rule.move_to, status) if rule else None
    if rule is None or column is None or column == status.progress.follow_on.card_column:
        return Result(status)
    background_tasks = context.background_tasks(run)
    moved = background_tasks.ask("card", column, partial(_move, context, run, rule, column))
    too_late = status.phase in CLOSED and now - (status.completion_time or now) > _GIVE_UP_AFTER
    if moved is None:
        return Result(status, has_pending_work=True)
    if not too_late:
        moved.result()
    return Result(status.with_follow_on(card_column=column))


async def _move(context: Context, run: Run, rule: BoardTrigger, column: str) -> None:
    ours = [rule.column, *filter(None, (rule.move_to.started, rule.move_to.in_review, rule.move_to.failed))]
    try:
        context.client.before_write()
        board = await boards.connect(context, run.metadata.namespace, rule)
        await board.move(run.spec.trigger.data[cards.ITEM], column, only_from=ours)
    except (BoardError, ForgeError, SecretError) as error:
        message = f'The card cannot be moved to "{column}" on board {rule.board}: {error}'
        context.events.post(
            "AutomationRun", run.metadata, "CardNotMoved", message, warning=True, repeats=True
        )
        await asyncio.sleep(getattr(error, "wait", 0) or _RETRY_SECONDS)
        raise
