"""The little that decisions need to know about a step's Job and its pod."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from agentrota.api import names
from agentrota.api.base import Json
from agentrota.api.steps import GATEWAY_VARIABLE


@dataclass(frozen=True, slots=True)
class JobSummary:
    name: str
    uid: str
    run: str
    run_uid: str
    state: Literal["Active", "Complete", "Failed"] = "Active"
    reason: str = ""
    ready: bool = False
    suspended: bool = False


def summarize_job(job: Json) -> JobSummary:
    metadata, status = job["metadata"], job.get("status", {})
    owner: Json = next((o for o in metadata.get("ownerReferences", ()) if o["kind"] == "AutomationRun"), {})
    held = {each["type"]: each for each in status.get("conditions", ()) if each["status"] == "True"}
    # A Job whose node is gone stays at FailureTarget for as long as its pod cannot be ended.
    failure = held.get("Failed") or held.get("FailureTarget")
    return JobSummary(
        name=metadata["name"],
        uid=metadata["uid"],
        run=owner.get("name", ""),
        run_uid=owner.get("uid", ""),
        state="Complete" if "Complete" in held else "Failed" if failure else "Active",
        reason=failure.get("reason", "") if failure else "",
        ready=bool(status.get("ready")),
        suspended=job["spec"].get("suspend", False),
    )


@dataclass(frozen=True, slots=True)
class PodSummary:
    name: str
    alive: bool = False  # our own containers have not ended
    succeeded: bool = False  # our own containers have, all with exit code 0
    outlived: bool = False  # an injected container or a service runs on after ours, so the Job has not ended
    deadline: datetime | None = None  # when one that was told to end will have been killed
    started: bool = False
    obstacle: str = ""  # why it has not started
    permanent: bool = False  # waiting will not fix that
    service: str = ""  # the one of session.services that it waits for
    disrupted: bool = False
    out_of_memory: bool = False
    out_of_disk: bool = False
    exit_code: int = 0  # of our own container that failed
    last_words: str = ""
    gateway_url: str = ""  # that it was given


_PERMANENT = ("CreateContainerConfigError", "InvalidImageName", "ErrImageNeverPull")


def is_own_container(pod: Json, name: str) -> bool:
    """False for a container that an admission webhook has injected into a step's pod."""
    step = pod["metadata"].get("labels", {}).get(names.STEP_LABEL)
    # The clone and setup share a pod, whose label changes between them.
    shared = ("checkout", "setup")
    return step is None or name == step or (step in shared and name in shared)


def summarize_pod(pod: Json) -> PodSummary:
    status = pod.get("status", {})
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    own_init, injected_init = _container_states(pod, "initContainerStatuses")
    own_main, injected_main = _container_states(pod, "containerStatuses")
    own = own_init + own_main
    finished = status.get("phase") in ("Succeeded", "Failed")
    own_ended = bool(own_main) and all("terminated" in state for state in own_main)
    # A service that ignores SIGTERM would hold up the next step for the pod's whole grace period.
    has_services = any(
        each.get("name", "").startswith(names.SERVICE_PREFIX)
        for each in status.get("initContainerStatuses", ())
    )
    others_run = has_services or any("terminated" not in state for state in injected_main)
    outlived = own_ended and not finished and others_run
    ended = [state["terminated"] for state in own if "terminated" in state]
    failed: Json = next((each for each in ended if each.get("exitCode")), {})
    # An injected init container that cannot start keeps ours from starting.
    waiting: Json = next(
        (state["waiting"] for state in injected_init + own if state.get("waiting", {}).get("message")), {}
    )
    if failed.get("reason") == "StartError":
        waiting = failed
    if finished and not ended:
        stopped = (state["terminated"] for state in injected_init if "terminated" in state)
        failed = next((each for each in stopped if each.get("exitCode")), {})
    unscheduled = conditions.get("PodScheduled", {}).get("message", "")
    # The kubelet evicts for a pod's own use of disk too, and another attempt would end the same way.
    evicted, said = status.get("reason") == "Evicted", status.get("message", "")
    out_of_disk = evicted and "exceed" in said and "limit" in said
    deletion = pod["metadata"].get("deletionTimestamp")
    summary = PodSummary(
        name=pod["metadata"]["name"],
        alive=not (finished or outlived),
        succeeded=own_ended and not failed,
        outlived=outlived,
        deadline=datetime.fromisoformat(deletion) if deletion else None,
        started=not waiting and (bool(ended) or any("running" in state for state in own)),
        obstacle=f"{waiting.get('reason')}: {waiting.get('message')}" if waiting else unscheduled,
        permanent=waiting.get("reason") in _PERMANENT,
        disrupted=not out_of_disk
        and (evicted or conditions.get("DisruptionTarget", {}).get("status") == "True"),
        out_of_memory=any(each.get("reason") == "OOMKilled" for each in ended),
        out_of_disk=out_of_disk,
        exit_code=failed.get("exitCode", 0) if failed in ended else 0,
        gateway_url=_gateway_url(pod),
        last_words=(said or failed.get("message", "")).strip()[-1500:],
    )
    return summary if finished or summary.started else _with_service_problem(summary, pod)


def _gateway_url(pod: Json) -> str:
    spec = pod.get("spec", {})
    containers = (*spec.get("initContainers", ()), *spec.get("containers", ()))
    variables = (each for container in containers for each in container.get("env", ()))
    return next((each["value"] for each in variables if each["name"] == GATEWAY_VARIABLE), "")


def _with_service_problem(summary: PodSummary, pod: Json) -> PodSummary:
    """Names the service that keeps a pod's own container from starting, if one does."""
    statuses: list[Json] = pod.get("status", {}).get("initContainerStatuses", [])
    for each in statuses:
        name, state = each.get("name", ""), each.get("state", {})
        service = name.removeprefix(names.SERVICE_PREFIX)
        ended = state.get("terminated") or each.get("lastState", {}).get("terminated")
        if service != name and ended:
            how = f"{ended.get('reason')}, exit code {ended.get('exitCode')}"
            return replace(
                summary, service=service, obstacle=f'Service "{service}" ended ({how})', permanent=True
            )
        if service != name and state.get("waiting", {}).get("message"):
            return replace(
                summary, service=service, obstacle=f'Service "{service}" cannot start: {summary.obstacle}'
            )
        if name.startswith(names.SERVICE_WAIT_PREFIX) and "running" in state:
            service = name.removeprefix(names.SERVICE_WAIT_PREFIX)
            return replace(
                summary, service=service, obstacle=f'The port of service "{service}" does not answer'
            )
    return summary


def _container_states(pod: Json, field: str) -> tuple[list[Json], list[Json]]:
    """The states of our own containers, and those of injected ones."""
    own: list[Json] = []
    injected: list[Json] = []
    for each in pod.get("status", {}).get(field, ()):
        (own if is_own_container(pod, each.get("name", "")) else injected).append(each.get("state", {}))
    return own, injected
