"""Copies the records of an earlier record store into the install's present one.

A Job does it, made from the gateway's own pod template, so it has the present store, its credentials, the
proxy and the CA. The earlier store is only read.
"""

import asyncio

from agentrota.actions.doctor import install as installs
from agentrota.actions.errors import ActionError, action
from agentrota.api.base import Json
from agentrota.api.install import Install
from agentrota.clients.kube import Client, Kind
from agentrota.resources.pods import NO_MESH_ANNOTATIONS, NO_MESH_LABELS
from agentrota.rules.run.pod_summaries import summarize_job, summarize_pod

# The Job gets the keys of the earlier store's Secret under this prefix.
EARLIER_PREFIX = "EARLIER_"
_MOUNT = "/var/lib/agentrota-earlier"


@action
async def install_serving(client: Client, namespace: str) -> Install:
    release = installs.Release()
    messages = [message async for _, message in installs.settings(client, namespace, release)]
    if release.install is None:
        raise ActionError(messages[-1], 404)
    return release.install


@action
async def start_migration(client: Client, install: Install, source: str, secret: str | None) -> str:
    """`source` is s3://BUCKET/PREFIX or pvc/NAME. Returns the Job's name."""
    gateway = await client.get(Kind.DEPLOYMENT, install.namespace, f"{install.name}-gateway")
    pod = gateway["spec"]["template"]["spec"]
    claim = source.removeprefix("pvc/") if source.startswith("pvc/") else None
    if not claim and not source.startswith("s3://"):
        raise ActionError(
            f'"{source}" is no record store. Write s3://BUCKET/PREFIX, or pvc/NAME for a volume; '
            f"the chart's own is pvc/{install.name}-records."
        )
    mounted = [each.get("persistentVolumeClaim", {}).get("claimName") for each in pod["volumes"]]
    if claim in mounted if claim else source.rstrip("/") == install.record_store.rstrip("/") and not secret:
        raise ActionError(f"{source} is the present record store. Change the chart's records values first.")
    for kind, name in ((Kind.CLAIM, claim), (Kind.SECRET, secret)):
        if name and not await client.find(kind, install.namespace, name):
            raise ActionError(f'There is no {kind.plural}/{name} in namespace "{install.namespace}".', 404)
    job = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"generateName": f"{install.name}-records-", "namespace": install.namespace},
        "spec": {
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": 3600,
            "template": {
                "metadata": {"labels": NO_MESH_LABELS, "annotations": NO_MESH_ANNOTATIONS},
                "spec": _copying_pod(pod, source, claim, secret),
            },
        },
    }
    return str((await client.create(Kind.JOB, job))["metadata"]["name"])


def _copying_pod(gateway: Json, source: str, claim: str | None, secret: str | None) -> Json:
    unwanted = ("ports", "lifecycle", "startupProbe", "readinessProbe", "livenessProbe")
    container = {key: value for key, value in gateway["containers"][0].items() if key not in unwanted}
    program, _, *options = container["command"]
    container["command"] = [program, "records", "copy", f"file://{_MOUNT}" if claim else source, *options]
    volumes = gateway["volumes"]
    if claim:
        volumes = [*volumes, {"name": "earlier", "persistentVolumeClaim": {"claimName": claim}}]
        container["volumeMounts"] = [*container["volumeMounts"], {"name": "earlier", "mountPath": _MOUNT}]
    if secret:
        earlier = {"prefix": EARLIER_PREFIX, "secretRef": {"name": secret}}
        container["envFrom"] = [*container.get("envFrom", ()), earlier]
    return gateway | {"containers": [container], "volumes": volumes, "restartPolicy": "Never"}


@action
async def await_migration(client: Client, install: Install, job: str) -> str:
    """Returns the Job's report once it has ended."""
    namespace, labels = install.namespace, f"batch.kubernetes.io/job-name={job}"
    while True:
        state = summarize_job(await client.get(Kind.JOB, namespace, job)).state
        pods = [summarize_pod(each) async for each in client.each(Kind.POD, namespace, labels=labels)]
        if state == "Complete" and pods:
            async with client.stream("GET", Kind.POD.path(namespace, pods[0].name, "log")) as log:
                return (await log.text(errors="replace")).strip()
        if state != "Active" or any(pod.permanent for pod in pods):
            cause = " ".join(pod.last_words or pod.obstacle for pod in pods) or "Its pod is gone."
            raise ActionError(f"Job {namespace}/{job} failed. {cause} Run the command again to go on.", 502)
        await asyncio.sleep(1)
