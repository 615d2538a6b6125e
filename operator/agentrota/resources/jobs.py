"""The Job of each step. No prompt and no credential is in it: its pod asks the gateway."""

import re

from agentrota.api import names, steps
from agentrota.api.base import Json
from agentrota.api.install import Install
from agentrota.api.run import Run
from agentrota.api.session import EnvVar, Session
from agentrota.resources import objects, pods, services
from agentrota.rules.run.lifecycle import settings_of
from agentrota.rules.run.step_results import time_allowed
from agentrota.rules.run.step_table import claim_name, step_of

GRACE_SECONDS = 60
_RETRIES = 3
_TOKEN_FOLDER, _, _TOKEN_NAME = steps.TOKEN_FILE.rpartition("/")
# These make a program load code, perhaps from the volume. The runner passes them on without obeying them.
_LOADS_CODE = ("LD_", "OPENSSL_", "GCONV_PATH")


def job_name(run: Run, key: str) -> str:
    return names.child_name(run.metadata.name, run.metadata.uid, key)


def restricted_labels(run: Run, key: str) -> dict[str, str]:
    """The labels of that step's pod while the agent or setup runs in it, with those that its Job adds."""
    step = objects.SETUP if step_of(key).setup else step_of(key).network
    from_job = {"job-name": job_name(run, key), "controller-uid": "unknown"}
    from_job |= {f"batch.kubernetes.io/{name}": value for name, value in from_job.items()}
    own = objects.labels(run) | {names.STEP_LABEL: step} | from_job
    labels: dict[str, str] = pods.metadata(settings_of(run.status).session, own)["labels"]
    return labels


def job(run: Run, key: str, install: Install, gateway_url: str, gateway_ca: str | None = None) -> Json:
    """`gateway_ca` is the certificate that vouches for an https URL."""
    gateway = [{"name": steps.GATEWAY_VARIABLE, "value": gateway_url}]
    if gateway_ca:
        gateway.append({"name": steps.CA_VARIABLE, "value": gateway_ca})
    session, step = settings_of(run.status).session, step_of(key)
    seconds = int(time_allowed(run.status, key).total_seconds())
    labels = {**objects.labels(run), names.STEP_LABEL: step.network}
    template = {
        "metadata": pods.metadata(session, labels),
        "spec": _pod_settings(session, install) | _contents(run, key, install, gateway, seconds),
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": objects.owned(run, job_name(run, key))
        | {"labels": labels, "annotations": {names.STEP_KEY: key}},
        "spec": {
            # An apply lands once however often it runs. Only the operator may repeat any other step.
            "backoffLimit": _RETRIES if step.repeatable else 0,
            # This ends the pod even while the operator is away.
            "activeDeadlineSeconds": seconds,
            "podReplacementPolicy": "Failed",
            "template": template,
        },
    }


def _pod_settings(session: Session, install: Install) -> Json:
    pull_secrets = [*install.image_pull_secrets, *(session.pod.image_pull_secrets or ())]
    spec = pods.base_spec(session) | {
        "imagePullSecrets": [{"name": name} for name in dict.fromkeys(each.name for each in pull_secrets)],
        "terminationGracePeriodSeconds": GRACE_SECONDS,
    }
    if session.pod.service_account_name:
        spec["serviceAccountName"] = session.pod.service_account_name
    return spec


def _contents(run: Run, key: str, install: Install, gateway: list[Json], seconds: int) -> Json:
    session, step = settings_of(run.status).session, step_of(key, run.status)
    claim = claim_name(run.status, key)
    token = {"audience": names.TOKEN_AUDIENCE, "path": _TOKEN_NAME, "expirationSeconds": seconds + 600}
    volumes: dict[str, Json] = {
        "workspace": {"persistentVolumeClaim": {"claimName": claim}} if step.volume else {"emptyDir": {}},
        "tmp": {"emptyDir": {}},
        "token": {"projected": {"sources": [{"serviceAccountToken": token}]}},
    }
    mounts = {"workspace": steps.WORKSPACE, "tmp": "/tmp", "token": _TOKEN_FOLDER}
    spec: Json = {}
    if step.isolated:
        # A salvage starts no agent, so it needs no toolchain, and the run's image may be what has failed.
        chosen = session if step.untrusted else session.but(image=None)
        probe = {"name": steps.PROBE_PORT_VARIABLE, "value": str(install.ports.records)}
        spec["containers"] = [_theirs("session", step.command, chosen, install, mounts, [*gateway, probe])]
        if step.services and session.services:
            spec["initContainers"] = services.init_containers(session, install)
            volumes |= services.volumes(session)
        if session.network.mode == "None" and not session.network.allow:
            # A lookup then fails at once, instead of waiting for packets that are dropped.
            spec |= {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}
    elif step.setup and session.setup:
        volumes |= {"handoff": {"emptyDir": {}}, "setup-tmp": {"emptyDir": {}}}
        handoff = {"handoff": steps.HANDOFF}
        apart = {"workspace": steps.WORKSPACE, "setup-tmp": "/tmp", **handoff}
        spec["initContainers"] = [_ours(step.command, session, install, mounts | handoff, gateway)]
        spec["containers"] = [_theirs("setup", "setup", session, install, apart, gateway)]
    else:
        spec["containers"] = [_ours(step.command, session, install, mounts, gateway)]
    if spec["containers"][0]["name"] in ("session", "setup"):
        volumes["shm"] = pods.SHARED_MEMORY_VOLUME
        if session.files:
            volumes["files"] = _files(session)
    return spec | {"volumes": [{"name": name, **source} for name, source in volumes.items()]}


def _files(session: Session) -> Json:
    sources = [
        {
            "secret": {
                "name": file.secret_ref.name,
                "items": [{"key": file.secret_ref.key, "path": str(index)}],
            }
        }
        for index, file in enumerate(session.files)
    ]
    return {"projected": {"sources": sources, "defaultMode": 0o440}}


def _ours(command: str, session: Session, install: Install, mounts: dict[str, str], env: list[Json]) -> Json:
    """A container that holds a git credential runs the install's image, whatever the agent's is."""
    return {
        "name": command,
        "image": install.session_image,
        "imagePullPolicy": install.image_pull_policy,
        "command": [steps.RUNNER, command],
        "env": env,
        "resources": pods.git_resources(session, install),
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in mounts.items()],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": pods.CONTAINER_SECURITY_CONTEXT,
    }


def _theirs(
    name: str, command: str, session: Session, install: Install, mounts: dict[str, str], env: list[Json]
) -> Json:
    """A container in which the agent or the repository's code runs."""
    secret = ",".join(each.name for each in session.env if "secretKeyRef" in (each.value_from or {}))
    env = [*env, {"name": steps.SECRETS_VARIABLE, "value": secret}]
    ours = {each["name"] for each in env}
    env += _withholding([each for each in session.env if each.name not in ours])
    mounts = mounts | {"shm": pods.SHARED_MEMORY_PATH} | ({"files": steps.FILES} if session.files else {})
    container = _ours(command, session, install, mounts, env)
    container |= {"name": name, "resources": pods.agent_resources(session)}
    if session.image not in (None, install.session_image):
        container["image"] = session.image
        del container["imagePullPolicy"]
    return container


def _withholding(variables: list[EnvVar]) -> list[Json]:
    """Renames those that the runner must not get itself, also where a value refers to one as $(NAME)."""
    renamed = {
        each.name: steps.WITHHELD_PREFIX + each.name
        for each in variables
        if each.name.startswith(_LOADS_CODE)
    }
    dumped = []
    for each in variables:
        value = each.value and re.sub(
            r"\$\$|\$\(([^)]*)\)",
            lambda use: f"$({renamed[use[1]]})" if use[1] in renamed else use[0],
            each.value,
        )
        dumped.append(each.but(name=renamed.get(each.name, each.name), value=value).dump())
    return dumped
