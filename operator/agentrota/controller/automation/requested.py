"""Starts a run when the value of the agentrota.dev/run-requested annotation changes."""

from datetime import datetime

from agentrota.api import names
from agentrota.api.automation import Automation
from agentrota.api.automation_status import AutomationStatus
from agentrota.api.run_trigger import Trigger
from agentrota.controller.context import Context, Result


async def step(context: Context, automation: Automation, now: datetime) -> Result[AutomationStatus]:
    status, metadata = automation.status, automation.metadata
    value = metadata.annotations.get(names.RUN_REQUESTED)
    if value is None or (mark := names.short_hash(value)) == status.ledger.run_requested:
        return Result(status)
    known = context.state.automations.get(metadata.namespace, metadata.name)
    # The value that an Automation is created or restored with is an old request, and starts nothing.
    if status.observed_generation == -1 and (known is None or known.first_request == value):
        return Result(status.but(ledger=status.ledger.but(run_requested=mark)))
    requests = status.ledger.requests + 1
    await context.start(automation, Trigger(), f"{requests}/{mark}")
    return Result(status.but(ledger=status.ledger.but(run_requested=mark, requests=requests)))
