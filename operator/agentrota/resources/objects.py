"""A run's volume and NetworkPolicy, and the metadata of all that a run owns."""

from agentrota.api import names
from agentrota.api.base import Json
from agentrota.api.install import Install
from agentrota.api.network import Network
from agentrota.api.run import Run
from agentrota.rules.network.addresses import NOT_PUBLIC
from agentrota.rules.network.policies import networks_in
from agentrota.rules.run.lifecycle import settings_of
from agentrota.rules.run.pod_summaries import JobSummary

# The step label of a checkout's pod once the clone is done and session.setup may start.
SETUP = "setup"
_GLOBAL_IPV6 = "2000::/3"


def labels(run: Run) -> dict[str, str]:
    """Only our own: a copy of the run's would make a GitOps tool take these objects for its own."""
    return {names.AUTOMATION_LABEL: run.spec.automation_ref.name, names.RUN_LABEL: run.metadata.name}


def owned(run: Run, name: str) -> Json:
    owner = {"apiVersion": names.API_VERSION, "kind": "AutomationRun", "controller": True}
    return {
        "name": name,
        "namespace": run.metadata.namespace,
        "labels": labels(run),
        "ownerReferences": [{**owner, "name": run.metadata.name, "uid": run.metadata.uid}],
    }


def claim(run: Run, name: str) -> Json:
    volume = settings_of(run.status).session.volume
    spec: Json = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": str(volume.size)}}}
    if volume.storage_class_name:
        spec["storageClassName"] = volume.storage_class_name
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": owned(run, name), "spec": spec}


def _policy(metadata: Json, selected: dict[str, str], rules: list[Json]) -> Json:
    spec = {"podSelector": {"matchLabels": selected}, "policyTypes": ["Ingress", "Egress"], "egress": rules}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}


def baseline_policy(namespace: str, step: str = "session") -> Json:
    """Owned by nothing, so that a pod which outlives its run and that run's policy reaches nothing."""
    return _policy({"name": f"agentrota-{step}s", "namespace": namespace}, {names.STEP_LABEL: step}, [])


def policy_name(run: Run) -> str:
    return names.child_name(run.metadata.name, run.metadata.uid, "network")


def network_policy(run: Run, install: Install) -> Json:
    selected = {names.RUN_LABEL: run.metadata.name, names.STEP_LABEL: "session"}
    return _policy(
        owned(run, policy_name(run)), selected, egress(settings_of(run.status).session.network, install)
    )


def setup_policy(run: Run, job: JobSummary, rules: list[Json]) -> Json:
    """It goes with the checkout's Job."""
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": job.name, "uid": job.uid}
    selected = {names.RUN_LABEL: run.metadata.name, names.STEP_LABEL: SETUP}
    return _policy(owned(run, job.name) | {"ownerReferences": [owner]}, selected, rules)


def egress(network: Network, install: Install) -> list[Json]:
    gateway = _in_namespace(install.namespace) | {"podSelector": {"matchLabels": install.gateway_labels}}
    rules: list[Json] = [{"to": [gateway], "ports": [{"protocol": "TCP", "port": install.ports.sessions}]}]
    if network.mode == "Internet":
        # DNS may be a pod, a node's cache at a link-local address, or the cloud's.
        rules.append({"ports": _dns_ports(53)})
        rules.append({"to": [_in_namespace("openshift-dns")], "ports": _dns_ports(5353)})
        # A rule with no destination would allow every one.
        rules += [{"to": public}] if (public := _public(install)) else []
    return [*rules, *network.allow]


def _dns_ports(port: int) -> list[Json]:
    return [{"protocol": protocol, "port": port} for protocol in ("UDP", "TCP")]


def _in_namespace(name: str) -> Json:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}


def _public(install: Install) -> list[Json]:
    """Lists the public ranges themselves, since EKS applies a rule's `except` to every other rule too.

    Azure's Network Policy Manager drops a whole policy that has an IPv6 range.
    """
    blocked = [str(each) for each in install.blocked_ranges if each.prefixlen]
    return [
        {"ipBlock": {"cidr": str(network)}}
        for everything, private in NOT_PUBLIC.items()
        if ("IPv6" if ":" in everything else "IPv4") in install.ip_families
        for network in networks_in(
            {"cidr": everything.replace("::/0", _GLOBAL_IPV6), "except": private + blocked}
        )
    ]
