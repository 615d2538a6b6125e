"""Decides whether a run is admitted, and gives a queued run its session.

Between looking for a free session and claiming it, nothing here awaits.
"""

import contextlib
import secrets
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Literal

from pydantic import ValidationError

from agentrota.api import names
from agentrota.api.automation import Automation
from agentrota.api.base import explain, now
from agentrota.api.phases import WORKING
from agentrota.api.progress import Ending
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.api.text import dollars
from agentrota.clients.kube import ApiError, Kind
from agentrota.controller.context import Context, Result
from agentrota.controller.records import RecordsError
from agentrota.controller.run import card, children, remember
from agentrota.controller.run.subject import look_up
from agentrota.controller.runtime.queue import Key
from agentrota.controller.state import RUN
from agentrota.rules.automation import cooldowns, due
from agentrota.rules.run import admission, lifecycle, subject
from agentrota.rules.run.admission import AdmissionResult
from agentrota.rules.run.settings import spec_problem
from agentrota.rules.run.step_table import CHECKOUT, step_of
from agentrota.rules.run.summaries import RunSummary

# `kubectl apply` of a folder may send a run just before its Automation.
_ORPHAN_PATIENCE = timedelta(seconds=10)
_SOON = timedelta(seconds=1)
_CARD_LEFT = Ending(phase="Stopped", reason="CardLeft", message="Its card left the column while it queued.")


async def first(context: Context, run: Run, summary: RunSummary) -> Result[RunStatus] | None:
    """Admits a new run.

    A checkout may be repeated. So while other work waits, its Job is created first, and a later reconcile
    creates the volume claim and writes the status. Otherwise the claim comes first: one that reaches the
    scheduler at the same moment as its pod makes the scheduler back off for up to two seconds.
    """
    key = Key(RUN, run.metadata.namespace, run.metadata.name)
    scratch = context.state.scratch(key)
    if scratch.admitted:
        return Result(await _confirmed(context, run.but(status=scratch.admitted)))
    known = context.state.automations.get(key.namespace, summary.automation)
    if known and known.unreadable:
        # Its limits and the triggers that it has had are unknown, so the run waits for an upgrade.
        return Result(run.status.but(message=known.unreadable), now() + timedelta(seconds=30))
    admitted = await _admission_result(context, run, summary)
    if admitted is None:
        return Result(run.status, now() + _SOON)
    status = _status_for(context, run, admitted)
    _claim(context, run, summary, status)
    key_of_step = status.progress.active_step.key
    # After a refusal it is all one reconcile, so that its failures add up to a back-off.
    job_may_come_first = context.backlog() > 0 and not scratch.refusal
    if key_of_step is None or step_of(key_of_step) is not CHECKOUT or not job_may_come_first:
        return Result(await _confirmed(context, run.but(status=status)))
    scratch.admitted = status
    # The reconcile that finds no Job tries again, and reports the cause.
    with contextlib.suppress(ApiError, RecordsError):
        await children.create_job(context, run.but(status=status), key_of_step)
        scratch.admitted = status.with_step(job_created=True)
    context.state.enqueue(key)
    return None


async def _admission_result(context: Context, run: Run, summary: RunSummary) -> AdmissionResult | None:
    """Returns None while it is too early to decide."""
    state, namespace, name = context.state, run.metadata.namespace, summary.automation
    known = state.automations.get(namespace, name)
    # A person may have changed the Automation a moment before starting it.
    if known is None or summary.trigger == "Manual" or known.uid != summary.automation_uid:
        await state.automations.refresh(context.client, namespace, name)
        known = state.automations.get(namespace, name)
    if known is None:
        if names.AUTOMATION_UID in run.metadata.annotations:
            return AdmissionResult(
                "Skipped", "Restored", f'Its Automation "{name}" is gone, so it starts nothing.'
            )
        if now() - summary.created < _ORPHAN_PATIENCE:
            return None
        message = f'There is no Automation "{name}" in this namespace. Set spec.automationRef.name.'
        return AdmissionResult("Failed", "InvalidAutomation", message)
    if known.unreadable or state.catch_up.waits_for(namespace, name):
        return None
    if own_event := _own_event(context, run, summary):
        return None if own_event == "Unknown" else own_event
    try:
        automation = known.parse()
        if automation.spec.memory == "Refresh" and (idle := await remember.nothing_new(context, run)):
            return idle
        if misuse := await context.secrets.misuse(namespace, context.resolve(automation.spec)):
            # Without settings the run takes no follow-up and notifies no channel, so it uses no Secret.
            return AdmissionResult("Failed", "InvalidAutomation", misuse)
        if run.spec.trigger.is_subject_by_hand:
            ask = partial(look_up, context, run, context.resolve(automation.spec))
            if (
                asked := context.background_tasks(run).ask("subject", automation.metadata.generation, ask)
            ) is None:
                return None
            if isinstance(found := asked.result(), str):
                return AdmissionResult("Failed", "InvalidInput", found)
            run = run.but(status=run.status.but(trigger=found))
        others, load = state.slots.others(namespace, summary), state.slots.load(namespace, summary.name)
        admitted = admission.admit(run, summary, automation, others, load, context.install, now())
    except ValidationError as error:
        return AdmissionResult(
            "Failed", "InvalidAutomation", f"The Automation cannot be read: {explain(error)}."
        )
    if (admitted.phase, admitted.reason) == ("Skipped", "Full") and state.catch_up.waits_for_any():
        return None
    if run.spec.stop and admitted.phase in ("Preparing", "Queued"):
        stopped = lifecycle.STOPPED
        admitted = AdmissionResult("Stopped", stopped.reason, stopped.message, admitted.settings)
    return replace(admitted, trigger=run.status.trigger)


def _own_event(
    context: Context, run: Run, summary: RunSummary
) -> AdmissionResult | Literal["Unknown"] | None:
    """Skips an event that a run has caused, where the event itself does not show that."""
    trigger = run.spec.trigger
    if not (trigger.pushed_commit or trigger.added_labels):
        return None
    runs = [each.summary for each in context.state.runs.within(run.metadata.namespace)]
    if trigger.added_labels and (labeller := subject.labelled_by(trigger, summary, runs)):
        return AdmissionResult("Skipped", "OwnLabel", f"The run {labeller.name} added this label.")
    pusher = subject.pushed_by(trigger.pushed_commit, summary, runs, now()) if trigger.pushed_commit else None
    if isinstance(pusher, RunSummary):
        return AdmissionResult("Skipped", "OwnCommit", f"The run {pusher.name} pushed this commit.")
    return pusher


def _status_for(context: Context, run: Run, admitted: AdmissionResult) -> RunStatus:
    moment, trigger = now(), run.spec.trigger
    if trigger.scheduled_for:
        context.metrics.lag.observe((moment - trigger.scheduled_for).total_seconds())
    # Whatever a copy of another run brought along counts for nothing.
    status = RunStatus(
        late=due.is_late(trigger, moment), settings=admitted.settings, trigger=admitted.trigger
    )
    status = status.with_turn(stopped=run.status.progress.turn.stopped)
    if admitted.settings:
        gateway = f"{context.install.namespace}/{context.records.service}"
        status = status.but(record_key=secrets.token_urlsafe(24), gateway=gateway)
    if admitted.phase == "Preparing":
        return lifecycle.begin(run.but(status=status), moment, has_volume=False)
    status = lifecycle.enter(status, admitted.phase, admitted.reason, admitted.message, moment)
    return status.with_turn(messages_read=len(run.spec.messages), wait_until=admitted.wait_until)


def _claim(context: Context, run: Run, summary: RunSummary, status: RunStatus) -> None:
    expected = replace(summary, phase=status.phase, reason=status.reason, turn=status.turn)
    context.state.slots.claim(run.metadata.namespace, expected)


async def _confirmed(context: Context, run: Run) -> RunStatus:
    """A session starts only with its Secrets, and a checkout Job that is under way gets its volume."""
    status = run.status
    if status.phase not in WORKING:
        return status
    settings = lifecycle.settings_of(status)
    if problem := await context.secrets.problem(run.metadata.namespace, settings, session_only=True):
        return lifecycle.close(status, lifecycle.failure("InvalidAutomation", problem.message), now())
    if status.progress.active_step.job_created:
        try:
            await children.create_volume(context, run, status.progress.worktree.volume)
        except ApiError:
            return status.with_step(job_created=False)
    return status


async def from_queue(context: Context, run: Run, summary: RunSummary) -> Result[RunStatus]:
    status, namespace, slots = run.status, run.metadata.namespace, context.state.slots
    if summary.cooling:
        return _after_cooldown(context, run, summary)
    if status.turn == 0 and await card.has_left(context, run):
        return _turned_away(run, _CARD_LEFT)
    has_volume = await _has_volume(context, run)
    if not slots.is_granted(namespace, summary.name):
        limit = lifecycle.settings_of(status).limits.concurrent_runs
        others, load = slots.others(namespace, summary), slots.load(namespace, summary.name)
        if blocked := admission.obstacle(summary, limit, others, load, context.install):
            if blocked.reason == status.reason:
                return Result(status)
            return Result(lifecycle.enter(status, "Queued", blocked.reason, blocked.message, now()))
    if problem := spec_problem(lifecycle.settings_of(status)):
        fix = "A run keeps the settings that it started with, so correct the Automation and start a new run."
        return _turned_away(run, lifecycle.failure("InvalidAutomation", f"{problem.message} {fix}"))
    if ending := _no_longer_wanted(context, run, summary):
        return _turned_away(run, ending)
    status = lifecycle.begin(run, now(), has_volume=has_volume)
    _claim(context, run, summary, status)
    return Result(await _confirmed(context, run.but(status=status)))


def _after_cooldown(context: Context, run: Run, summary: RunSummary) -> Result[RunStatus]:
    """The last event of a cooldown joins the queue when the cooldown ends. The others are skipped."""
    namespace, end = run.metadata.namespace, run.status.progress.turn.wait_until
    others = context.state.slots.others(namespace, summary)
    if ending := cooldowns.replaced(summary, others):
        return _turned_away(run, ending)
    for each in cooldowns.earlier(summary, others):
        context.state.enqueue(Key(RUN, namespace, each.name))
    if end and now() < end:
        return Result(run.status, end)
    status = lifecycle.enter(run.status, "Queued", None, None, now())
    _claim(context, run, summary, status)
    return Result(status)


def _turned_away(run: Run, ending: Ending) -> Result[RunStatus]:
    # A message that stayed unread would queue it again at once.
    return Result(
        lifecycle.close(run.status, ending, now()).with_turn(
            messages_read=len(run.spec.messages), next_inputs=None
        )
    )


def cost_limit(context: Context, run: Run) -> str | None:
    """Says which cost limit forbids another turn in the session that the run holds, if one does."""
    cost, limit = run.status.cost_usd or 0, lifecycle.settings_of(run.status).limits.cost_per_run_usd
    if limit is not None and cost >= limit:
        return f"This run has cost {dollars(cost)}, and limits.costPerRunUSD is {limit:g}."
    known = context.state.runs.get(run.metadata.namespace, run.metadata.name)
    ending = _no_longer_wanted(context, run, known.summary) if known else None
    return ending.message if ending else None


def _no_longer_wanted(context: Context, run: Run, summary: RunSummary) -> Ending | None:
    known = context.state.automations.get(run.metadata.namespace, summary.automation)
    if known is None or known.uid != summary.automation_uid:
        return None
    try:
        automation: Automation = known.parse()
    except ValidationError:
        return None
    others = context.state.slots.others(run.metadata.namespace, summary)
    spec = context.resolve(automation.spec)
    if summary.turn:
        # A person asked for this turn, so only the day's cost holds it back.
        problem = admission.limit_reached(automation, spec, [*others, summary], now(), manual=True)
        return (
            lifecycle.failure(problem.reason, f"{problem.message} Then send a message.") if problem else None
        )
    problem = admission.held_back(summary, automation, spec, others, now())
    return Ending(phase="Skipped", reason=problem.reason, message=problem.message) if problem else None


async def _has_volume(context: Context, run: Run) -> bool:
    progress = run.status.progress
    if progress.worktree.volume is None or (
        lifecycle.needs_checkout(lifecycle.settings_of(run.status)) and not progress.worktree.base
    ):
        return False
    claim = await context.client.find(Kind.CLAIM, run.metadata.namespace, progress.worktree.volume)
    return claim is not None and "deletionTimestamp" not in claim["metadata"]
