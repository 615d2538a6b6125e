"""The one place where a run is written, and what is reported once it has been."""

import structlog

from agentrota.api import names
from agentrota.api.base import Json, Metadata
from agentrota.api.phases import CLOSED
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.clients.kube import Kind
from agentrota.controller.context import Context, merge_patch
from agentrota.controller.runtime.queue import Key
from agentrota.controller.state import RUN
from agentrota.rules.run import decisions, restore

log = structlog.get_logger()


async def write(context: Context, run: Run, stored: RunStatus, body: Json) -> None:
    """Both writes name the version that the reconcile saw, so nothing is decided on an old one."""
    namespace, name, version = run.metadata.namespace, run.metadata.name, run.metadata.resource_version
    if marks := _marks(context, run, stored):
        patch = {"metadata": {**marks, "resourceVersion": version}}
        marked = await context.client.patch(Kind.RUN, namespace, name, patch)
        version = marked["metadata"]["resourceVersion"]
        context.state.runs.put(marked)
    if changed := merge_patch(body.get("status", {}), run.status.dump()):
        patch = {"metadata": {"resourceVersion": version}, "status": changed}
        context.state.scratch(Key(RUN, namespace, name)).sent_version = int(version)
        written = await context.client.patch(Kind.RUN, namespace, name, patch, "status")
        scratch = context.state.scratch(Key(RUN, namespace, name))
        scratch.admitted = None
        if run.status.progress.active_step.key != stored.progress.active_step.key:
            scratch.fresh_step = run.status.progress.active_step.key
        context.state.runs.put(written)
        if not restore.original_uid(run.but(status=stored)):
            _report(context, run, stored)
        elif not restore.original_uid(run):
            said = "It was restored from a backup, and starts and applies nothing by itself."
            context.events.post("AutomationRun", run.metadata, "Restored", said, warning=False)
    _back_up(context, run, changed=bool(changed))


def _back_up(context: Context, run: Run, *, changed: bool) -> None:
    """Has a status saved when it changes, and once under each leader, in case the last one had not."""
    state, status, key = context.state, run.status, Key(RUN, run.metadata.namespace, run.metadata.name)
    scratch = state.scratch(key)
    if status.record_key and restore.is_worth_saving(status) and (changed or not scratch.backed_up):
        state.backups.add(key.namespace, key.name, status.record_key)
        scratch.backed_up = True
    state.forget_if_settled(key)


def _marks(context: Context, run: Run, stored: RunStatus) -> Json:
    """The label, the UIDs that tell a restored copy, and an owner for as long as the run is settled."""
    metadata, name = run.metadata, run.spec.automation_ref.name
    automation = context.state.automations.get(metadata.namespace, name)
    marks: Json = {}
    annotations = {names.AUTOMATION_UID: automation.uid} if automation else {}
    annotations = annotations | metadata.annotations
    if automation and metadata.labels.get(names.AUTOMATION_LABEL) != name:
        marks["labels"] = {names.AUTOMATION_LABEL: name}
    owners = [each for each in metadata.owner_references if each.get("kind") != "Automation"]
    own = automation is not None and annotations[names.AUTOMATION_UID] == automation.uid
    known = context.state.runs.get(metadata.namespace, metadata.name)
    in_git = known is not None and known.summary.in_git
    if run.status.progress.settled and automation and own and not in_git:
        owners.append(
            {"apiVersion": names.API_VERSION, "kind": "Automation", "name": name, "uid": automation.uid}
        )
    if owners != metadata.owner_references:
        marks["ownerReferences"] = owners
    # A restore finds the records by this UID. Setting it no earlier than needed spares a burst one write.
    awaits_someone = (
        run.status.phase == "Waiting" or decisions.digest_of(run.status) or run.status.attachments
    )
    if marks or annotations != metadata.annotations or awaits_someone:
        annotations = {names.RUN_UID: metadata.uid} | annotations
    # A copy keeps the original's UID until its own status is stored.
    if names.RUN_UID in annotations and stored.progress.uid == metadata.uid:
        annotations[names.RUN_UID] = metadata.uid
    if changed := merge_patch(metadata.annotations, annotations):
        marks["annotations"] = changed
    return marks


def _report(context: Context, run: Run, before: RunStatus) -> None:
    status, namespace, metrics = run.status, run.metadata.namespace, context.metrics
    if (spent := (status.cost_usd or 0) - (before.cost_usd or 0)) > 0:
        metrics.cost.labels(namespace).inc(spent)
    for index, delivery in enumerate(status.deliveries[: len(before.deliveries)]):
        old = before.deliveries[index]
        if (delivery.state, delivery.attempts) != (old.state, old.attempts):
            outcome = "Retried" if delivery.state == "Pending" else delivery.state
            metrics.deliveries.labels(delivery.channel.partition("-")[0], outcome).inc()
    changes = status.changes
    if changes and changes.state not in ("NoChanges", before.changes and before.changes.state):
        said = changes.message or f"Changed files: {changes.file_count}."
        warning = changes.state in ("Conflict", "Expired", "TooLarge", "LeftOut", "PushUnconfirmed")
        context.events.post("AutomationRun", run.metadata, changes.state, said, warning=warning)
    if changes and changes.pull_request_error and not (before.changes and before.changes.pull_request_error):
        said = f"The pull request cannot be read: {changes.pull_request_error}"
        context.events.post("AutomationRun", run.metadata, "PullRequestUnreadable", said, warning=True)
    if changes and status.progress.follow_on.warned and not before.progress.follow_on.warned:
        said = f"The changes expire within a day. Review them: agentrota diff {run.metadata.name}"
        context.events.post("AutomationRun", run.metadata, "ExpiresSoon", said, warning=True)
    earlier = {each.name: each.state for each in before.outputs or ()}
    for output in status.outputs or ():
        if output.state in ("Posted", "Failed") and output.state != earlier.get(output.name):
            reason, failed = f"Output{output.state}", output.state == "Failed"
            said = f"{output.name}: {output.message if failed else output.url}"
            context.events.post("AutomationRun", run.metadata, reason, said, warning=failed)
    if (status.phase, status.reason) != (before.phase, before.reason):
        _report_phase(context, run)


def _report_phase(context: Context, run: Run) -> None:
    status, namespace, metrics = run.status, run.metadata.namespace, context.metrics
    log.info("run", namespace=namespace, name=run.metadata.name, phase=status.phase, reason=status.reason)
    said = f"{status.reason}: {status.message}" if status.reason else status.message or f"Turn {status.turn}."
    warning = status.phase in ("Failed", "Missed")
    if status.settings and status.phase not in ("Preparing", "Queued"):
        context.events.post("AutomationRun", run.metadata, status.phase, said, warning=warning)
    if status.phase not in CLOSED:
        return
    metrics.runs.labels(namespace, run.spec.trigger.type, status.phase, status.reason or "").inc()
    if status.start_time and status.completion_time:
        metrics.duration.labels(namespace).observe(
            (status.completion_time - status.start_time).total_seconds()
        )
    if automation := context.state.automations.get(namespace, run.spec.automation_ref.name):
        context.events.post(
            "Automation",
            Metadata(name=automation.name, namespace=namespace, uid=automation.uid),
            f"Run{status.phase}",
            f"{run.metadata.name}: {said if status.reason else status.phase}",
            warning=warning,
            repeats=status.turn == 0,
        )
