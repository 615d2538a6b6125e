"""Creates and finds what a run owns. Every name is derived, so each of these may be repeated."""

from typing import NamedTuple

from agentrota.api import names
from agentrota.api.run import Run
from agentrota.clients.kube import ApiError, Kind
from agentrota.controller.context import Context
from agentrota.controller.events import last_warning
from agentrota.resources import jobs, objects
from agentrota.rules.run import lifecycle
from agentrota.rules.run.pod_summaries import JobSummary, PodSummary, summarize_pod
from agentrota.rules.run.step_table import claim_name, step_of


class Blocker(NamedTuple):
    """Why a step's pod has not started."""

    cause: str
    permanent: bool = False  # waiting is of no use
    service: str = ""  # the one of session.services that is the cause


async def create_job(context: Context, run: Run, key: str) -> None:
    gateway = await context.records.url(context.install.ports.sessions)
    job = jobs.job(run, key, context.install, gateway, await context.records.ca_certificate())
    if created := await context.client.create_once(Kind.JOB, job):
        context.state.jobs.put(created)


async def create_volume(context: Context, run: Run, name: str | None) -> None:
    if name:
        await context.client.create_once(Kind.CLAIM, objects.claim(run, name))


async def volume_is_lost(context: Context, run: Run, key: str, *, must_exist: bool) -> bool:
    """A claim that is being deleted takes no new pod."""
    claim = await context.client.find(Kind.CLAIM, run.metadata.namespace, claim_name(run.status, key) or "")
    return must_exist if claim is None else "deletionTimestamp" in claim["metadata"]


async def launch(context: Context, run: Run, key: str) -> None:
    step = step_of(key)
    # No later step may get an empty volume in place of its checkout.
    if step.setup or not lifecycle.needs_checkout(lifecycle.settings_of(run.status)):
        await create_volume(context, run, claim_name(run.status, key))
    if step.isolated:
        await context.client.create_once(Kind.NETWORK_POLICY, objects.baseline_policy(run.metadata.namespace))
        await context.client.create_once(Kind.NETWORK_POLICY, objects.network_policy(run, context.install))
    await create_job(context, run, key)


async def find_job(context: Context, run: Run, key: str, *, expected: bool) -> JobSummary | None:
    """Only the API server is believed when it says that an expected Job is gone."""
    cache, namespace, name = context.state.jobs, run.metadata.namespace, jobs.job_name(run, key)
    if expected and cache.get(namespace, name) is None:
        await cache.refresh(context.client, namespace, name)
    return cache.get(namespace, name)


async def pods(context: Context, run: Run, key: str | None = None) -> list[PodSummary]:
    """Of that step, or of the whole run. The newest is last."""
    labels = f"{names.RUN_LABEL}={run.metadata.name}"
    if key:
        labels += f",batch.kubernetes.io/job-name={jobs.job_name(run, key)}"
    found = [pod async for pod in context.client.each(Kind.POD, run.metadata.namespace, labels=labels)]
    return [summarize_pod(pod) for pod in sorted(found, key=lambda pod: pod["metadata"]["creationTimestamp"])]


def refusal(error: ApiError) -> Blocker:
    """Why an object could not be created."""
    return Blocker(error.message, not error.passing and _is_lasting(error.message))


def _is_lasting(refused: str) -> bool:
    # Other runs end and free a quota, and an API server that has just started knows no roles yet.
    return "exceeded quota" not in refused and "cannot create resource" not in refused


async def blocker(
    context: Context, run: Run, key: str, job: JobSummary, found: list[PodSummary]
) -> Blocker | None:
    """Why the Job's pod has not started. None if it has."""
    if job.ready:
        return None
    namespace = run.metadata.namespace
    if not found:
        cause = await last_warning(context.client, namespace, job.name)
        return Blocker(cause, "forbidden" in cause and _is_lasting(cause))
    pod = found[-1]
    if pod.started:
        return None
    cause = pod.obstacle or await last_warning(context.client, namespace, pod.name)
    if "PersistentVolumeClaim" in cause and (volume := claim_name(run.status, key)):
        about_it = await last_warning(context.client, namespace, volume)
        cause = f"{cause} {about_it or 'Check session.volume.storageClassName.'}"
    return Blocker(cause, pod.permanent, pod.service)
