"""Creates the run for a webhook call or an event. The operator then decides whether it starts."""

from typing import NamedTuple

from agentrota.api import names
from agentrota.api.base import Json, Metadata
from agentrota.api.run import new_run
from agentrota.api.run_trigger import Trigger
from agentrota.clients import kube
from agentrota.rules.run.summaries import summarize_run

# On the runs of one Idempotency-Key: the end that their names share, and which of them this is.
_KEY_LABEL = f"{names.GROUP}/idempotency-key"
_ATTEMPT_LABEL = f"{names.GROUP}/idempotency-attempt"


class RunStart(NamedTuple):
    run: str
    created: Json | None = None
    pruned: bool = False
    """An earlier delivery's run, which has since left the history."""


def _manifest(automation: Json, trigger: Trigger, identity: str | None) -> Json:
    metadata = Metadata.model_validate(automation["metadata"])
    return new_run(metadata, trigger, identity, owner=automation["spec"].get("owner"))


def _is_pruned(automation: Json, run: str) -> bool:
    return names.lock_of(run) in automation.get("status", {}).get("ledger", {}).get("pruned", ())


async def start(client: kube.Client, automation: Json, trigger: Trigger) -> RunStart:
    """Creates the run.

    `automation` was read just now, and is not validated: if it is invalid, its run reports that.
    """
    manifest = _manifest(automation, trigger, trigger.id)
    if trigger.id is None:
        created = await client.create(kube.Kind.RUN, manifest)
        return RunStart(created["metadata"]["name"], created)
    name = manifest["metadata"]["name"]
    if _is_pruned(automation, name):
        return RunStart(name, pruned=True)
    if trigger.type == "Webhook":
        return await _start_for_key(client, manifest)
    return RunStart(name, await client.create_once(kube.Kind.RUN, manifest))


async def record_refusal(client: kube.Client, automation: Json, trigger: Trigger, identity: str) -> str:
    """Stores a run that the operator will skip. It has its own name, so a redelivery can still start one."""
    manifest = _manifest(automation, trigger, f"refused/{identity}")
    await client.create_once(kube.Kind.RUN, manifest)
    return str(manifest["metadata"]["name"])


async def run_of(client: kube.Client, automation: Json, identity: str) -> str | None:
    """The name of the run that the event with this identity has had, if any."""
    metadata = automation["metadata"]
    name = names.run_name(metadata["name"], metadata["uid"], "Event", identity)
    had = _is_pruned(automation, name) or await client.find(kube.Kind.RUN, metadata["namespace"], name)
    return name if had else None


async def _start_for_key(client: kube.Client, first: Json) -> RunStart:
    """Starts the run of an Idempotency-Key, or another if its last one was skipped.

    Concurrent calls derive the same name.
    """
    namespace, lock = first["metadata"]["namespace"], names.lock_of(first["metadata"]["name"])

    async def attempts(*, cached: bool) -> list[Json]:
        labelled = client.each(kube.Kind.RUN, namespace, labels=f"{_KEY_LABEL}={lock}", cached=cached)
        # Anyone who creates a run can label it, but only the gateway can give it this trigger.
        return [run async for run in labelled if run["spec"]["trigger"]["type"] == "Webhook"]

    # A list that is not from the API server's cache may decode every run in the namespace, so a new key gets
    # none. If the cache is behind, the first attempt's name is still taken.
    runs = await attempts(cached=True) and await attempts(cached=False)
    if not runs:
        manifest = _attempt(first, 1)
        name = manifest["metadata"]["name"]
        created = await client.create_once(kube.Kind.RUN, manifest)
        # It exists after all if another call was quicker, or if an earlier release stored it with no label.
        existing = None if created else await client.find(kube.Kind.RUN, namespace, name)
        if existing is None or _KEY_LABEL in existing["metadata"].get("labels", {}):
            return RunStart(name, created)
        runs = [existing]
    if used := [run for run in runs if summarize_run(run).uses_up_trigger]:
        return RunStart(min(used, key=_number)["metadata"]["name"])
    manifest = _attempt(first, max(map(_number, runs)) + 1)
    return RunStart(manifest["metadata"]["name"], await client.create_once(kube.Kind.RUN, manifest))


def _number(run: Json) -> int:
    number = run["metadata"].get("labels", {}).get(_ATTEMPT_LABEL, "")
    return int(number) if number.isdecimal() else 1


def _attempt(first: Json, number: int) -> Json:
    """Every attempt's name ends alike, so the ledger and admission take them for one trigger."""
    metadata = first["metadata"]
    stem, _, lock = metadata["name"].rpartition("-")
    end = f"-{number}-{lock}"
    name = metadata["name"] if number == 1 else stem[: names.MAX_NAME - len(end)].rstrip("-.") + end
    labels = metadata["labels"] | {_KEY_LABEL: lock, _ATTEMPT_LABEL: str(number)}
    return first | {"metadata": metadata | {"name": name, "labels": labels}}
