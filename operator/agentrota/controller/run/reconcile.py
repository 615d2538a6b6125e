"""Reconciles one AutomationRun.

A reconcile finishes the side effects of the stored status, makes at most one transition, and writes status
once. Nothing acts on a transition before it is stored: the write triggers the next reconcile, which does.
"""

import json
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from agentrota.api.base import Json, Metadata, now
from agentrota.api.phases import CLOSED, WORKING
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.clients.kube import ApiError
from agentrota.controller import unreadable
from agentrota.controller.context import Context, Result, earliest
from agentrota.controller.run import (
    admit,
    card,
    chain,
    cleanup,
    deliver,
    driver,
    follow,
    image,
    limits,
    migrate,
    outputs,
    remember,
    replacement,
    restore,
    retry,
    stop,
)
from agentrota.controller.run.write import write
from agentrota.controller.runtime.queue import Key
from agentrota.integrations.channels import channel_names
from agentrota.rules.run import lifecycle, notices, proposals, recording, review, turn_inputs
from agentrota.rules.run.restore import original_uid
from agentrota.rules.run.summaries import RunSummary

# What may follow from a stored status, whatever its phase. Each of these can safely be repeated.
_FOLLOW_ON_TASKS = (
    remember.step,
    replacement.step,
    follow.step,
    outputs.post_proposals,
    outputs.post_commit_status,
    deliver.step,
    card.step,
    chain.step,
    cleanup.step,
    image.step,
)
_RESTORE_AGAIN_AFTER = timedelta(minutes=1)
# 500 is how the API server answers for a webhook that it cannot reach.
_REFUSALS = (400, 403, 422, 500)


async def reconcile(context: Context, key: Key) -> datetime | None:
    """Returns when to reconcile the run again, if nothing changes before."""
    state = context.state
    known = state.runs.get(key.namespace, key.name)
    if known is None:
        return None
    if known.unreadable:
        return _leave_untouched(context, key, known.summary, known.unreadable)
    body, granted = json.loads(known.body or "null"), state.slots.is_granted(key.namespace, key.name)
    if body is None or "deletionTimestamp" in body["metadata"]:
        state.slots.release(key.namespace, known.summary, grant=granted)
        state.catch_up.done(key.namespace, known.summary)
        await cleanup.delete_jobs(context, key.namespace, state.jobs_of(known.summary.uid))
        return None
    version = state.runs.version(key.namespace, key.name)
    try:
        requeue_after = await _RunReconciler(
            context, Run.model_validate(body), known.summary, body
        ).reconcile()
    except Exception as error:
        await _after_failure(context, key, known.summary, error)
        raise
    if state.runs.version(key.namespace, key.name) == version:
        state.catch_up.done(key.namespace, known.summary)
    scratch = state.existing_scratch(key)
    if not (scratch and scratch.admitted):
        state.slots.release(key.namespace, known.summary, grant=granted)
    return requeue_after


@dataclass
class _RunReconciler:
    """One reconcile of a readable run. Its steps update `run`, and only `write_status` stores it."""

    context: Context
    run: Run
    summary: RunSummary
    body: Json
    time: datetime = field(default_factory=now)
    requeue_after: datetime | None = None
    has_pending_work: bool = False
    error: Exception | None = None

    def __post_init__(self) -> None:
        self.stored = self.run.status

    async def reconcile(self) -> datetime | None:
        if original_uid(self.run):
            return await self.restore_from_backup()
        if await stop.clear(self.context, self.run) or await retry.start_if_requested(self.context, self.run):
            return None
        self.update(await migrate.current(self.context, self.run, self.time))
        self.update(stop.noted(self.run))
        await self.run_follow_on_tasks()
        transition = await self.next_transition()
        if transition is None:
            return None
        await self.make_transition(transition)
        await self.write_status()
        if self.error:
            raise self.error
        return self.requeue_after

    def update(self, status: RunStatus, requeue_after: datetime | None = None) -> None:
        self.run = self.run.but(status=status)
        self.requeue_after = earliest(self.requeue_after, requeue_after)

    async def restore_from_backup(self) -> datetime:
        self.update(await restore.step(self.context, self.run, self.body, self.time))
        await write(self.context, self.run, self.stored, self.body)
        return self.time + _RESTORE_AGAIN_AFTER

    async def run_follow_on_tasks(self) -> None:
        """A task that fails holds up neither the others nor the run. Its error is raised after the write."""
        for task in _FOLLOW_ON_TASKS if self.stored.settings else ():
            try:
                result = await task(self.context, self.run, self.time)
            except Exception as error:
                self.error = error
            else:
                self.update(result.status, result.requeue_after)
                self.has_pending_work |= result.has_pending_work

    async def next_transition(self) -> Result[RunStatus] | None:
        """Returns None if admission has acted first, and leaves the write to the next reconcile."""
        context, run, status = self.context, self.run, self.run.status
        if status.phase == "Pending":
            return await admit.first(context, run, self.summary)
        if key := status.progress.active_step.key:
            return await driver.drive(context, run, key, self.time)
        if (decided := review.decide(run, self.time)) != status:
            return Result(decided)
        wants_turn = turn_inputs.has_unread(run) or (status.phase == "Queued" and not run.spec.stop)
        if wants_turn and review.holds_back_turn(run):
            return Result(status, review.next_time(status))
        if (changed := lifecycle.without_session(run, self.time)) != status:
            return Result(changed)
        if status.phase == "Queued":
            return await admit.from_queue(
                context, await limits.updated(context, run, self.summary), self.summary
            )
        return Result(status, earliest(status.progress.turn.wait_until, review.next_time(status)))

    async def make_transition(self, transition: Result[RunStatus]) -> None:
        """Takes the new status, with what must be stored in the same write."""
        before = self.run.status
        self.update(recording.keep_unrecorded(transition.status, self.time), transition.requeue_after)
        self.update(proposals.with_automatic_approved(self.stored, self.run.status))
        if self.run.status.phase == "Succeeded" != self.stored.phase:
            await self.merge_memory()
        if settings := self.run.status.settings:
            self.update(notices.announce(self.stored, self.run.status, channel_names(settings.delivery)))
            self.has_pending_work |= self.run.status != before

    async def merge_memory(self) -> None:
        """Whoever sees a memory refresh succeed must find its notes. Merging them twice does no harm."""
        try:
            self.update((await remember.step(self.context, self.run, self.time)).status)
        except Exception as error:
            self.error = error

    async def write_status(self) -> None:
        self.update(_with_bookkeeping(self.run, self.has_pending_work or self.error is not None))
        try:
            await write(self.context, self.run, self.stored, self.body)
        except ApiError as error:
            phase = self.run.status.phase
            if self.stored.phase in WORKING and phase not in WORKING and error.status in _REFUSALS:
                # Its pod is gone. A namespace that refuses our writes must not keep the session from others.
                self.context.state.slots.claim(
                    self.run.metadata.namespace, replace(self.summary, phase=phase)
                )
            raise


def _with_bookkeeping(run: Run, has_pending_work: bool) -> RunStatus:
    """Sets observedGeneration, reviewDigest, the run's UID, and whether the run may be pruned."""
    status = run.status
    at_rest = status.phase in CLOSED or status.phase == "Waiting"
    # Whoever waits for their message to be seen must not find the run still closed.
    unseen = at_rest and status.settings is not None and turn_inputs.has_unread(run)
    if not unseen:
        status = status.but(observed_generation=run.metadata.generation)
    undecided = status.progress.applying or (status.changes and status.changes.undecided)
    undecided = undecided or not proposals.are_final(status)
    status = status.but(review_digest=proposals.review_digest(status))
    unanswered = len(status.decisions) < len(run.spec.decisions)
    settled = status.phase in CLOSED and not (has_pending_work or undecided or unanswered or unseen)
    return status.with_progress(uid=run.metadata.uid, settled=settled)


async def _after_failure(context: Context, key: Key, summary: RunSummary, error: Exception) -> None:
    state = context.state
    if not isinstance(error, ApiError) or error.status in _REFUSALS:
        if scratch := state.existing_scratch(key):
            scratch.admitted, scratch.refusal = None, str(error)
        if summary.phase not in WORKING:
            state.slots.leave_queue(key.namespace, summary)
    else:
        # The write may have landed, so the run keeps its session until a later reconcile knows.
        await state.runs.refresh(context.client, key.namespace, key.name)


def _leave_untouched(context: Context, key: Key, summary: RunSummary, message: str) -> datetime:
    """A run that this version cannot read holds a session only for as long as one of its Jobs is active."""
    state = context.state
    state.slots.release(key.namespace, summary, grant=True)
    if summary.phase in WORKING and not any(job.state == "Active" for job in state.jobs_of(summary.uid)):
        state.slots.claim(key.namespace, replace(summary, phase="Waiting"))
        state.slots.dispatch()
    about = Metadata(name=key.name, namespace=key.namespace, uid=summary.uid)
    return unreadable.report(context, "AutomationRun", about, message)
