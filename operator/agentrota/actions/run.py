"""Starts a run, and waits for the operator to admit or skip it."""

import asyncio
import time
from collections.abc import Callable, Mapping

from agentrota.actions.errors import ActionError, action
from agentrota.actions.get import get_automation, list_automations
from agentrota.actions.identity import may
from agentrota.actions.objects import StoredRun, as_run
from agentrota.api.automation import AutomationSpec
from agentrota.api.inputs import MAX_INPUT_LENGTH
from agentrota.api.run import Run, new_run
from agentrota.api.run_trigger import Trigger
from agentrota.clients.kube import ApiError, Client, Kind
from agentrota.rules.run import run_inputs
from agentrota.rules.run.subject import by_hand, subject_as_typed

ADMISSION_SECONDS = 5
_PATIENCE_SECONDS = 60
_MAX_REFUSALS = 10


@action
async def run_now(
    client: Client,
    namespace: str,
    name: str,
    inputs: Mapping[str, str] | None = None,
    subject: str | None = None,
) -> StoredRun:
    """`subject` is an issue or a pull request, as a person typed it."""
    automation = await get_automation(client, namespace, name)
    if why := run_inputs.refusal(automation.spec.inputs, inputs):
        raise ActionError(f'Automation "{automation.metadata.name}": {why}', 422)
    if long := next((key for key, value in (inputs or {}).items() if len(value) > MAX_INPUT_LENGTH), None):
        raise ActionError(
            f'The input "{long}" is too long. Shorten it to {MAX_INPUT_LENGTH} characters.', 413
        )
    trigger = Trigger() if subject is None else Trigger(subject=_subject(automation.spec, subject))
    manifest = new_run(automation.metadata, trigger, owner=automation.spec.owner)
    if inputs:
        manifest["spec"]["inputs"] = dict(inputs)
        if await may(client, namespace, "get", Kind.SECRET):
            manifest["spec"]["secretAccess"] = "Full"
    return as_run(await client.create(Kind.RUN, manifest))


def _subject(spec: AutomationSpec, typed: str) -> str:
    name = subject_as_typed(spec, typed)
    if isinstance(why := by_hand(spec, name), str):
        raise ActionError(why, 422)
    return name


@action
async def refresh_memory(client: Client, namespace: str) -> StoredRun:
    found = [each for each in await list_automations(client, namespace) if each.spec.memory == "Refresh"]
    if not found:
        raise ActionError(
            f'Namespace "{namespace}" has no memory refresh. Add it to the chart value memory.namespaces.',
            404,
        )
    return await run_now(client, namespace, max(found, key=lambda each: each.built_in).metadata.name)


@action
async def reread(client: Client, run: Run) -> StoredRun:
    """Reads the run again, retrying for long enough to outlast a restart of the API server."""
    start, refusals = time.monotonic(), 0
    while True:
        try:
            found = await client.find(Kind.RUN, run.metadata.namespace, run.metadata.name)
            break
        except ApiError as error:
            # An API server that has just started refuses everyone, until it has loaded the RBAC roles.
            refusals += error.status in (401, 403) or not error.passing
            if refusals > _MAX_REFUSALS or time.monotonic() - start > _PATIENCE_SECONDS:
                raise
        await asyncio.sleep(1)
    if found is None or found["metadata"]["uid"] != run.metadata.uid:
        raise ActionError(f'Run "{run.metadata.name}" was deleted meanwhile.', 404)
    return as_run(found)


async def wait_until(
    client: Client, run: StoredRun, done: Callable[[Run], bool], seconds: float
) -> StoredRun:
    """The run once it is `done`, or as it is when the time is up."""
    deadline = time.monotonic() + seconds
    pause = 0.05
    while not done(run) and (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(pause, left))
        pause = min(pause * 1.5, 1)
        run = await reread(client, run)
    return run


async def wait_for_admission(client: Client, run: StoredRun, seconds: float = ADMISSION_SECONDS) -> StoredRun:
    """Waits until the run has started, queued or been refused.

    It is still Pending if no operator got to it.
    """
    return await wait_until(client, run, lambda run: run.status.phase != "Pending", seconds)
