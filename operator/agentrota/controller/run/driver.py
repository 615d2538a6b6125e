"""Drives a run's active step: creates its Job, watches it, and hands its result to the step's handler.

What differs between steps is in `rules.run.step_table` and in `step_handlers`.
"""

from datetime import datetime, timedelta

from agentrota.api.phases import WORKING
from agentrota.api.progress import Ending
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.api.step_outcomes import StepReport
from agentrota.api.steps import REPORT_WAIT_SECONDS, Awaited
from agentrota.clients.kube import ApiError, Kind
from agentrota.controller.context import Context, Result, earliest
from agentrota.controller.records import RecordsError
from agentrota.controller.run import children, image, isolation
from agentrota.controller.run.step_handlers import HANDLERS
from agentrota.controller.runtime.queue import Key
from agentrota.controller.state import RUN
from agentrota.rules.network.isolation import after_check
from agentrota.rules.run import lifecycle, step_results, step_table
from agentrota.rules.run.pod_summaries import JobSummary, PodSummary
from agentrota.rules.run.step_results import StepResult

_SOON = timedelta(seconds=1)
_USUAL_START = timedelta(seconds=10)
_LOST_POD = timedelta(seconds=30)
_STORE_RETRY = timedelta(seconds=5)
_POLICY_CHECK = timedelta(seconds=5)


async def drive(context: Context, run: Run, key: str, now: datetime) -> Result[RunStatus]:
    return await _Driver(context, run, key, now).drive()


class _Driver:
    """One reconcile's look at the active step. A method returns None to let the next one go on."""

    def __init__(self, context: Context, run: Run, key: str, now: datetime) -> None:
        self.context, self.run, self.key, self.now = context, run, key, now
        self.step = step_table.step_of(key, run.status)
        self.handler = HANDLERS[self.step.name]
        self.active = run.status.progress.active_step
        self.began = self.active.start_time or now
        self.waited = now - self.began
        self.deadline = self.began + step_results.time_allowed(run.status, key)
        self.scratch = context.state.scratch(Key(RUN, run.metadata.namespace, run.metadata.name))
        # A stop ends the agent's work. It does not end the recording of that work, or a push.
        self.stopped = run.spec.stop and run.status.phase in WORKING and not self.active.salvage

    async def drive(self) -> Result[RunStatus]:
        context, run = self.context, self.run
        job = await children.find_job(context, run, self.key, expected=self.active.job_created)
        if self._needs_launch(job) and (launched := await self._launch()):
            return launched
        if job and job.state == "Active":
            if self.active.ending:
                await self._suspend(job)
            elif running := await self._while_active(job):
                return running
        pods = [] if job and job.state == "Complete" else await children.pods(context, run, self.key)
        if any(map(self._still_runs, pods)):
            return Result(run.status, self.now + _SOON)
        return await self._finish(job, pods[-1] if pods else None)

    def _needs_launch(self, job: JobSummary | None) -> bool:
        if self.step.repeatable:
            return job is None and self.active.ending is None and self.now < self.deadline
        # Admission may create a checkout's Job ahead of its volume, which may still be missing.
        return not self.active.job_created and (job is None or self.step is step_table.CHECKOUT)

    async def _launch(self) -> Result[RunStatus] | None:
        """Creates the Job and what it needs. Returns None if the step has had its Job after all."""
        context, run, status, now = self.context, self.run, self.run.status, self.now
        try:
            if await self._has_run_before():
                return None
            if self.stopped:
                return Result(status.with_step(job_created=True, ending=lifecycle.STOPPED))
            # A claim that was deleted during an attempt stays until that attempt's pod is gone.
            if self.step.name == "turn" and status.progress.turn.attempt > 1:
                checked_out = lifecycle.needs_checkout(lifecycle.settings_of(status))
                if await children.volume_is_lost(context, run, self.key, must_exist=checked_out):
                    return Result(self.handler.without_volume(run, now))
            if self.step.volume:
                status = image.refreshed(context, run)
            if self.step.untrusted:
                problem = await isolation.problem_before(context, run, self.key)
                status = after_check(status, problem, now)
                if problem and context.install.require_network_isolation:
                    return Result(
                        self.handler.give_up(status, lifecycle.failure("NotIsolated", problem), now)
                    )
            await children.launch(context, run.but(status=status), self.key)
        except (ApiError, RecordsError) as error:
            return self._after_failed_launch(status, error)
        if self.active.salvage:
            # However long it has waited for the gateway or the operator, it gets its whole time.
            status = status.with_step(start_time=now)
        return Result(_unblocked(status).with_step(job_created=True))

    async def _has_run_before(self) -> bool:
        """An operator that crashed may have created a Job that has since been deleted."""
        if self.step.setup or (self.scratch.fresh_step == self.key and not self.active.job_created):
            return False
        report = await self.context.records.report(self.run, self.key)
        return report.claimed or report.outcome is not None

    def _after_failed_launch(self, status: RunStatus, error: ApiError | RecordsError) -> Result[RunStatus]:
        if isinstance(error, RecordsError) and (self.active.salvage or self.step.repeatable):
            return self._waiting_for_store(status, error)
        blocker = children.refusal(error) if isinstance(error, ApiError) else children.Blocker(str(error))
        if ending := self._cannot_start(blocker):
            return Result(self.handler.give_up(status, self.active.salvage or ending, self.now))
        return Result(_blocked(status, blocker.cause), self._next_look())

    async def _while_active(self, job: JobSummary) -> Result[RunStatus] | None:
        run = self.run.but(status=self.run.status.with_step(job_created=True))
        if report := self._finished_clone():
            result = StepResult(job, None, report)
            if step_results.is_checked_out(run.status, result):
                return Result(self.handler.finish(self.context, run, self.key, result, self.now))
            if not self.active.in_setup:
                return Result(await self._start_setup(run, job))
        untrusted = self.step.untrusted or self.active.in_setup
        if untrusted and (problem := await isolation.problem_during(self.context, run, self.key)):
            run = run.but(status=self._not_isolated(run.status, problem))
            if run.status.progress.active_step.ending:
                return Result(run.status)
        watched = await self._watch(run, job)
        return watched and Result(watched.status, earliest(watched.requeue_after, self.now + _POLICY_CHECK))

    def _finished_clone(self) -> StepReport | None:
        """The report of a checkout whose clone is done. Its Job would say so only seconds after its end."""
        if not self.step.setup or self.stopped:
            return None
        if self.active.in_setup and not lifecycle.settings_of(self.run.status).session.cache:
            return None
        field: Awaited = "cache" if self.active.in_setup else "outcome"
        attempt = self.key, field, self.waited // timedelta(seconds=REPORT_WAIT_SECONDS)
        asked = self.scratch.background_tasks.ask(
            "checkout", attempt, lambda: self.context.records.awaited(self.run, self.key, field)
        )
        report = asked.result() if asked else None
        return report if report and report.outcome and report.outcome.result == "Done" else None

    async def _start_setup(self, run: Run, job: JobSummary) -> RunStatus:
        status = run.status
        if problem := await isolation.problem_before(self.context, run, self.key):
            status = self._not_isolated(status, problem)
        if status.progress.active_step.ending:
            return status
        try:
            await isolation.restrict_for_setup(self.context, run, self.key, job)
        except ApiError as error:
            if not children.refusal(error).permanent or error.status == 404:
                raise
            message = f"Setup's network was refused: {error.message}"
            return status.with_step(ending=lifecycle.failure("StartFailed", message))
        return status.with_step(in_setup=True)

    def _not_isolated(self, status: RunStatus, problem: str) -> RunStatus:
        status = after_check(status, problem, self.now)
        if not self.context.install.require_network_isolation:
            return status
        return status.with_step(ending=lifecycle.failure("NotIsolated", problem))

    async def _watch(self, run: Run, job: JobSummary) -> Result[RunStatus] | None:
        """Returns None if the step is over though its Job is active."""
        context, status = self.context, run.status
        if self.stopped:
            return Result(status.with_step(ending=lifecycle.STOPPED))
        if self.now >= self.deadline:
            return Result(status.with_step(ending=step_results.overran(status, self.key)))
        first_look = min(_USUAL_START, step_results.start_timeout(status))
        if self.waited < first_look and not job.ready:
            return Result(status, self.began + first_look)
        pods = [] if job.ready else await children.pods(context, run, self.key)
        if pods and await self._is_over(pods[-1]):
            return None
        blocker = await children.blocker(context, run, self.key, job, pods)
        if blocker is None:
            # A pod with a setup script is not ready while it clones, and may yet fail to start that.
            return Result(_unblocked(status), self.deadline if job.ready else self._next_look())
        if self.step.volume and await children.volume_is_lost(context, run, self.key, must_exist=True):
            return Result(self.handler.without_volume(run, self.now))
        if ending := self._cannot_start(blocker):
            if blocker.service:
                log = await context.records.service_log(run, self.key, blocker.service)
                ending = lifecycle.failure("ServiceFailed", f"{ending.message} {log}".strip())
            return Result(status.with_step(ending=ending))
        look = min(self._next_look(), self.began + step_results.start_timeout(status))
        return Result(_blocked(status, blocker.cause), look)

    async def _is_over(self, pod: PodSummary) -> bool:
        """Whether an injected sidecar runs on after our container, or the pod's node is lost."""
        if not self.step.repeatable:
            return pod.outlived or (pod.deadline is not None and self.now >= pod.deadline + _LOST_POD)
        if pod.outlived and not pod.succeeded:
            # The Job tries again only once the whole pod has failed, and this deadline makes it fail.
            patch = {"spec": {"activeDeadlineSeconds": 1}}
            await self.context.client.patch(Kind.POD, self.run.metadata.namespace, pod.name, patch)
        return pod.succeeded

    async def _suspend(self, job: JobSummary) -> None:
        """Tells the pod to end. The Job stays, because the gateway identifies a pod by it."""
        if not job.suspended:
            namespace, patch = self.run.metadata.namespace, {"spec": {"suspend": True}}
            self.context.state.jobs.put(await self.context.client.patch(Kind.JOB, namespace, job.name, patch))

    def _still_runs(self, pod: PodSummary) -> bool:
        # Nothing ever reports the end of a pod whose node is gone.
        given_up = pod.deadline + _LOST_POD if pod.deadline else self.deadline + step_results.SLACK
        return pod.alive and self.now < given_up

    async def _finish(self, job: JobSummary | None, pod: PodSummary | None) -> Result[RunStatus]:
        context, run = self.context, self.run
        try:
            report = await context.records.report(run, self.key)
            gateway_url = await context.records.url(context.install.ports.sessions)
        except RecordsError as error:
            return self._waiting_for_store(run.status, error)
        run = run.but(status=run.status.but(refused_urls=report.refused_urls or None))
        result = StepResult(job, pod, report, context.install.record_store, gateway_url)
        return Result(self.handler.finish(context, run, self.key, result, self.now))

    def _waiting_for_store(self, status: RunStatus, error: RecordsError) -> Result[RunStatus]:
        if status.phase in WORKING:
            store = self.context.install.record_store
            status = status.but(message=f"Waiting to read from the record store ({store}). {error}")
        return Result(status, self.now + _STORE_RETRY)

    def _cannot_start(self, blocker: children.Blocker) -> Ending | None:
        return step_results.cannot_start(
            self.run.status, self.waited, blocker.cause, permanent=blocker.permanent
        )

    def _next_look(self) -> datetime:
        return self.now + min(max(self.waited / 2, _SOON), timedelta(seconds=30))


def _blocked(status: RunStatus, cause: str) -> RunStatus:
    """Says why the pod has not started. During an apply, the message goes on saying how the run ended."""
    if not cause or status.phase not in WORKING:
        return status
    return status.but(message=f"Its pod has not started: {cause}").with_step(blocked=True)


def _unblocked(status: RunStatus) -> RunStatus:
    if not status.progress.active_step.blocked:
        return status
    return status.but(message=None).with_step(blocked=False)
