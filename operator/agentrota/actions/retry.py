"""Starts a new run with the trigger of an earlier one, and the Automation's present settings."""

import secrets

from agentrota.actions.errors import ActionError, action
from agentrota.actions.get import get_automation, get_run
from agentrota.actions.objects import StoredRun, as_run, change, put
from agentrota.actions.run import run_now, wait_until
from agentrota.api import names
from agentrota.api.base import Json
from agentrota.api.run import RETRY_REQUESTED, retry_identity
from agentrota.clients.kube import Client, Kind
from agentrota.rules.run import retries

_WAIT_SECONDS = 15


@action
async def retry(client: Client, namespace: str, name: str) -> StoredRun:
    run = await get_run(client, namespace, name)
    automation = await get_automation(client, namespace, run.spec.automation_ref.name)
    if why := retries.refusal(run, automation):
        raise ActionError(why, 409)
    if not retries.is_triggered(run):
        return await run_now(
            client, namespace, automation.metadata.name, run.spec.inputs, run.spec.trigger.subject
        )

    def steps(current: Json) -> list[Json]:
        # A request that the operator has not seen yet is not replaced, so asking twice starts one run.
        annotations = current["metadata"].get("annotations", {})
        return [put("/metadata/annotations", {RETRY_REQUESTED: secrets.token_hex(8)} | annotations)]

    run = as_run(await change(client, Kind.RUN, run.metadata, steps))
    identity = retry_identity(run, run.metadata.annotations[RETRY_REQUESTED])
    await wait_until(client, run, lambda run: RETRY_REQUESTED not in run.metadata.annotations, _WAIT_SECONDS)
    expected = names.run_name(
        automation.metadata.name, automation.metadata.uid, run.spec.trigger.type, identity
    )
    if started := await client.find(Kind.RUN, namespace, expected):
        return as_run(started)
    raise ActionError(
        f"The request is recorded, but the operator has not started the run within {_WAIT_SECONDS} s. "
        "Check that it is running: agentrota doctor",
        504,
    )
