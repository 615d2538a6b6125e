"""Looks at the other NetworkPolicies that select a run's pod, and gives setup its network."""

from agentrota.api import names
from agentrota.api.base import Json
from agentrota.api.run import Run
from agentrota.clients.kube import Client, Kind
from agentrota.controller.context import Context
from agentrota.controller.run import children
from agentrota.resources import jobs, objects
from agentrota.rules.network import isolation
from agentrota.rules.network.access import network_of
from agentrota.rules.run import lifecycle
from agentrota.rules.run.pod_summaries import JobSummary
from agentrota.rules.run.step_table import step_of


async def problem_before(context: Context, run: Run, key: str) -> str | None:
    """Why the agent or setup must not start."""
    labels = jobs.restricted_labels(run, key)
    others = await other_policies(context.client, run.metadata.namespace)
    return isolation.widening(others, labels, _egress(context, run, key)) or await _closed_probe(
        context, run.metadata.namespace, labels
    )


async def problem_during(context: Context, run: Run, key: str) -> str | None:
    """All the runs running in a namespace share one listing."""
    namespace = run.metadata.namespace
    others = await context.policies.recent(namespace)
    labels = jobs.restricted_labels(run, key)
    if not others or not isolation.widening(others, labels, allowed := _egress(context, run, key)):
        return None
    # The shared listing may be older than the correction that let this pod start.
    return isolation.widening(await other_policies(context.client, namespace), labels, allowed)


async def restrict_for_setup(context: Context, run: Run, key: str, job: JobSummary) -> None:
    """The clone and setup share a pod. Its new label takes it from the clone's policies to setup's."""
    client, namespace = context.client, run.metadata.namespace
    await client.create_once(Kind.NETWORK_POLICY, objects.baseline_policy(namespace, objects.SETUP))
    await client.create_once(Kind.NETWORK_POLICY, objects.setup_policy(run, job, _egress(context, run, key)))
    for pod in await children.pods(context, run, key):
        await client.patch(
            Kind.POD, namespace, pod.name, {"metadata": {"labels": {names.STEP_LABEL: objects.SETUP}}}
        )


async def other_policies(client: Client, namespace: str) -> list[Json]:
    return [
        each async for each in client.each(Kind.NETWORK_POLICY, namespace, labels=isolation.OTHER_POLICIES)
    ]


def _egress(context: Context, run: Run, key: str) -> list[Json]:
    network = lifecycle.settings_of(run.status).session.network
    return objects.egress(network_of(step_of(key), network), context.install)


async def _closed_probe(context: Context, namespace: str, labels: dict[str, str]) -> str | None:
    client, install = context.client, context.install
    beside_gateway = await other_policies(context.client, install.namespace)
    if not any("Ingress" in each["spec"]["policyTypes"] for each in beside_gateway):
        return None
    selector = ",".join(f"{name}={value}" for name, value in install.gateway_labels.items())
    pods = client.each(Kind.POD, install.namespace, labels=selector, metadata_only=True)
    gateways = [pod["metadata"]["labels"] async for pod in pods] or [install.gateway_labels]
    return isolation.closed_probe(
        beside_gateway, gateways, labels, await client.get(Kind.NAMESPACE, None, namespace), install
    )
