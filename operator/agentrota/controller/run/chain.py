"""Starts the Automations that follow this run's."""

import contextlib
from datetime import datetime
from functools import partial

from pydantic import ValidationError

from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.api.run_trigger import Trigger
from agentrota.controller.context import Context, Result
from agentrota.rules.automation import chains, due


async def step(context: Context, run: Run, now: datetime) -> Result[RunStatus]:
    status, namespace, state = run.status, run.metadata.namespace, context.state
    if status.progress.follow_on.chained or chains.verdict(status) != "Start":
        return Result(status)
    earlier, happened = run.spec.automation_ref.name, chains.happened_at(status) or now
    body = f"The run {run.metadata.name} of {earlier} succeeded. Its result began:\n{status.summary or ''}"
    trigger = Trigger(type="Chain", id=run.metadata.name, subject=earlier, data={"body": body})
    for name in state.followers(namespace, earlier):
        known = state.automations.get(namespace, name)
        if known is None or chains.cycle(name, partial(state.follows, namespace)):
            continue
        with contextlib.suppress(ValidationError):
            follower = known.parse()
            since = due.armed(follower, known.seen).active_since
            if since is not None and since <= happened:
                await context.start(follower, trigger, run.metadata.uid)
    return Result(status.with_follow_on(chained=True))
