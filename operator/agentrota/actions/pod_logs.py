"""The log of a step's pod. RBAC cannot select pods by label, so people read it through the gateway."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple
from urllib.parse import quote

import aiohttp

from agentrota.api import names
from agentrota.api.base import Json, Model
from agentrota.api.run import Run
from agentrota.clients.kube import Client, Kind
from agentrota.rules.run.pod_summaries import is_own_container, summarize_pod

Stream = AbstractAsyncContextManager[aiohttp.ClientResponse]


class StepPod(Model):
    name: str
    containers: list[str]
    """In the order in which they run."""
    ended: bool


class RunName(NamedTuple):
    namespace: str
    name: str
    uid: str


async def newest_pod(client: Client, run: RunName, step: str) -> Json | None:
    """The newest pod of the step's Job."""
    job = names.child_name(run.name, run.uid, step)
    labels = f"batch.kubernetes.io/job-name={job},{names.RUN_LABEL}={run.name}"
    pods = [pod async for pod in client.each(Kind.POD, run.namespace, labels=labels)]
    return max(pods, key=lambda each: each["metadata"]["creationTimestamp"], default=None)


async def find_pod(client: Client, run: RunName, step: str) -> StepPod | None:
    if (pod := await newest_pod(client, run, step)) is None:
        return None
    containers = [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]
    return StepPod(
        name=pod["metadata"]["name"],
        containers=[each["name"] for each in containers if is_own_container(pod, each["name"])],
        ended=not summarize_pod(pod).alive,
    )


def read_log(client: Client, namespace: str, pod: StepPod, container: str, follow: bool) -> Stream:
    params = {"container": container, "follow": str(follow).lower()}
    return client.stream("GET", Kind.POD.path(namespace, pod.name, "log"), params=params)


class PodLogs(ABC):
    """Reads pod logs. Its methods take a run that the caller has already read, and raise ApiError."""

    def __init__(self, client: Client) -> None:
        self._client = client

    @abstractmethod
    async def pod(self, run: Run, step: str) -> StepPod | None: ...

    @abstractmethod
    def log(self, run: Run, step: str, pod: StepPod, container: str, follow: bool) -> Stream: ...


class DirectPodLogs(PodLogs):
    """Reads logs with the gateway's own service account, for the console that the gateway serves."""

    async def pod(self, run: Run, step: str) -> StepPod | None:
        return await find_pod(
            self._client, RunName(run.metadata.namespace, run.metadata.name, run.metadata.uid), step
        )

    def log(self, run: Run, step: str, pod: StepPod, container: str, follow: bool) -> Stream:
        return read_log(self._client, run.metadata.namespace, pod, container, follow)


class ProxiedPodLogs(PodLogs):
    """Reads logs from the gateway's records port, with the key in the run's status."""

    async def pod(self, run: Run, step: str) -> StepPod | None:
        if not (run.status.gateway and run.status.record_key):
            return None
        found = await self._client.call("GET", records_path(run, step, "pod"), headers=key_header(run))
        return StepPod.model_validate(found)

    def log(self, run: Run, step: str, pod: StepPod, container: str, follow: bool) -> Stream:
        path = records_path(run, step, "pod", pod.name, container)
        return self._client.stream(
            "GET", path, params={"follow": str(follow).lower()}, headers=key_header(run)
        )


def records_path(run: Run, *parts: str) -> str:
    """A path under this run on the gateway's records port, by way of the API server's service proxy."""
    namespace, _, service = (run.status.gateway or "").partition("/")
    parts = ("proxy", "runs", run.metadata.namespace, run.metadata.name, *parts)
    return Kind.SERVICE.path(namespace, f"{service}:records", "/".join(quote(part, "") for part in parts))


def key_header(run: Run) -> dict[str, str]:
    return {names.RECORD_KEY_HEADER: run.status.record_key or ""}
