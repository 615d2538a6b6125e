"""Deletes the Jobs whose results are stored, and each volume once nothing on it is wanted."""

from collections.abc import Iterable
from datetime import datetime

from agentrota.api.phases import CLOSED
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.clients.kube import Kind
from agentrota.controller.context import Context, Result
from agentrota.resources import jobs, objects
from agentrota.rules.run import lifecycle, step_table, turn_inputs
from agentrota.rules.run.pod_summaries import JobSummary


async def delete_jobs(context: Context, namespace: str, done: Iterable[JobSummary]) -> None:
    for job in done:
        await context.client.delete(Kind.JOB, namespace, job.name, {"uid": job.uid})
        context.state.jobs.remove(namespace, job.name, job.uid)


async def step(context: Context, run: Run, now: datetime) -> Result[RunStatus]:
    status, progress, namespace = run.status, run.status.progress, run.metadata.namespace
    active = progress.active_step.key and jobs.job_name(run, progress.active_step.key)
    found = context.state.jobs_of(run.metadata.uid)
    await delete_jobs(context, namespace, [job for job in found if job.name != active])
    status = await _delete_check_volumes(context, run)
    if progress.worktree.volume is None or not _is_done_with_its_volume(run):
        return Result(status)
    await context.client.delete(Kind.CLAIM, namespace, progress.worktree.volume)
    if progress.turn.attempt or progress.checks.number:
        await context.client.delete(Kind.NETWORK_POLICY, namespace, objects.policy_name(run))
    return Result(status.with_worktree(volume=None))


async def _delete_check_volumes(context: Context, run: Run) -> RunStatus:
    key, volumes = run.status.progress.active_step.key, run.status.progress.checks.volumes
    in_use = step_table.claim_name(run.status, key) if key else None
    for volume in volumes:
        if volume != in_use:
            await context.client.delete(Kind.CLAIM, run.metadata.namespace, volume)
    return run.status.with_checks(volumes=[each for each in volumes if each == in_use])


def _is_done_with_its_volume(run: Run) -> bool:
    status, settings = run.status, lifecycle.settings_of(run.status)
    if status.phase not in CLOSED:
        return status.phase == "Queued" and lifecycle.needs_new_volume(run)
    if lifecycle.needs_checkout(settings) and status.progress.worktree.base is None:
        return True
    needed = status.changes is not None and status.changes.needs_volume
    return not (needed or settings.session.keep_worktree or turn_inputs.has_unread(run))
