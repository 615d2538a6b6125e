import socket
from datetime import UTC, datetime

import pytest

from agentrota.actions.doctor import records_port
from agentrota.api.install import Install
from agentrota.clients.kube import Client, connect
from tests.support.console import hours
from tests.support.waiting import eventually


def found(person, check=None):
    done = person("doctor", "-o", "json", check=False)
    findings = done.data["findings"]
    assert done.code == any(each["state"] == "failed" for each in findings)
    return [(each["state"], each["message"]) for each in findings if check in (None, each["check"])]


def only(person, check, state):
    (message,) = (message for its_state, message in found(person, check) if its_state == state)
    return message


def isolated(status):
    found = {"type": "NetworkIsolated", "status": status, "reason": "Any", "lastTransitionTime": hours(0)}
    return {"conditions": [found]}


@pytest.fixture
def healthy(project, kube):
    marked = {"name": "fast", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    kube.create({"kind": "StorageClass", "metadata": marked, "provisioner": "example.com/disks"})
    lease = {"holderIdentity": "operator-1", "renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}
    kube.create({"kind": "Lease", "metadata": {"name": "agentrota-operator"}, "spec": lease}, "agentrota")
    kube.secret("model", project.namespace, token="made-up")
    project.automation(status={"observedGeneration": 1}, agent={"secretRef": {"name": "model"}})
    project.run(**isolated("True"))
    yield
    kube.delete("StorageClass", "fast")
    kube.delete("Lease", "agentrota-operator", "agentrota")


def test_a_healthy_install_passes_every_check(healthy, admin):
    rows = admin("doctor").rows
    assert {row["STATE"] for row in rows} == {"ok"}
    assert {"CRDs", "Operator", "Gateway", "Policies", "Storage", "Pods", "Secrets", "Isolation"} < {
        row["CHECK"] for row in rows
    }


def test_a_cluster_without_the_crds_is_named_as_such(apiserver):
    doctor, listing = apiserver.before_install["doctor"], apiserver.before_install["list"]
    assert doctor.error == "2 checks failed." and "automations.agentrota.dev is not installed" in doctor.out
    assert listing.error.startswith("agentrota is not installed in this cluster.")


def test_what_the_caller_may_not_see_is_unknown(healthy, project):
    states = {row["CHECK"]: row["STATE"] for row in project.person("vi", "viewer")("doctor").rows}
    assert [states[check] for check in ("Release", "Operator", "Storage", "Secrets")] == ["unknown"] * 4
    assert states["Gateway"] == "ok"


def test_it_finds_no_leader_no_storage_and_no_isolation(project, admin):
    project.automation(session={"volume": {"storageClassName": "slow"}})
    project.automation("plain")
    run = project.run(**isolated("False"))
    failures = "\n".join(message for state, message in found(admin) if state == "failed")
    for cause in (
        "No operator leads",
        '"slow" does not exist',
        "no default StorageClass",
        f"{run.name} was not",
    ):
        assert cause in failures


def test_it_finds_each_kind_of_bad_secret_and_shows_no_value(project, admin):
    project.kube.secret("model", project.namespace, apiKey="sk-made-up")
    project.automation(
        agent={"secretRef": {"name": "model"}},
        repositories=[{"url": "git@example.com:acme/api", "secretRef": {"name": "model"}}],
        delivery=[{"slack": {"secretRef": {"name": "absent"}}}],
    )
    failures = [message for state, message in found(admin, "Secrets") if state == "failed"]
    assert len(failures) == 3 and "sk-made-up" not in str(failures)
    for cause in (
        "Set spec.agent.secretRef.key",
        'no key "identity"',
        "spec.delivery[0].slack.secretRef.name",
    ):
        assert cause in str(failures)


def test_it_finds_a_policy_that_lets_sessions_out(project, admin):
    apart = {"key": "agentrota.dev/step", "operator": "NotIn", "values": ["session"]}
    selectors = {"wide": {}, "web": {"matchLabels": {"app": "web"}}, "apart": {"matchExpressions": [apart]}}
    for name, selector in selectors.items():
        spec = {"podSelector": selector, "egress": [{}]}
        project.kube.create(
            {"kind": "NetworkPolicy", "metadata": {"name": name}, "spec": spec}, project.namespace
        )
    for name, network in {"closed": {}, "open": {"allow": [{}]}}.items():
        spec = {"prompt": "Look.", "session": {"network": network}}
        project.kube.create(
            {"kind": "Automation", "metadata": {"name": name}, "spec": spec}, project.namespace
        )
    assert only(admin, "Isolation", "failed").startswith('For closed: NetworkPolicy "wide" allows')


def test_it_finds_a_quota_or_a_limit_range_that_would_refuse_a_pod(project, admin):
    kube, hard = project.kube, {"limits.cpu": "4"}
    kube.create(
        {"kind": "ResourceQuota", "metadata": {"name": "cpu"}, "spec": {"hard": hard}}, project.namespace
    )
    kube.status("ResourceQuota", "cpu", project.namespace, {"hard": hard, "used": {"limits.cpu": "0"}})
    least = {"limits": [{"type": "Container", "min": {"memory": "256Mi"}}]}
    kube.create({"kind": "LimitRange", "metadata": {"name": "least"}, "spec": least}, project.namespace)
    repositories = [{"url": "https://example.com/acme/api"}]
    project.automation("plain", repositories=repositories)
    for name, memory in {"fitting": "1Gi", "small": "128Mi"}.items():
        pod = {"resources": {"limits": {"cpu": "1", "memory": memory}}}
        project.automation(name, repositories=repositories, session={"setup": "true", "pod": pod})

    plain, small = (message for _, message in found(admin, "Pods"))

    assert plain.startswith("For plain: the session pod") and "must specify limits.cpu" in plain
    assert small.startswith("For small: ") and "256Mi" in small and "Set session.pod.resources" in small
    assert not kube.list("Pod", project.namespace)


def test_it_finds_what_is_missing_from_the_release(project, admin, kube):
    binding = ("ValidatingAdmissionPolicyBinding", "agentrota.agentrota-run-owners", None)
    endpoints = ("Endpoints", "agentrota-gateway", "agentrota")
    subsets = kube.get(*endpoints)["subsets"]
    kube.patch(*binding, {"metadata": {"labels": {"app.kubernetes.io/name": "other"}}})
    kube.patch(*endpoints, {"subsets": None})
    try:
        assert "not in force: run-owners." in only(admin, "Policies", "failed")
        assert "It does not answer: no endpoints" in only(admin, "Gateway", "failed")
    finally:
        kube.patch(*binding, {"metadata": {"labels": {"app.kubernetes.io/name": "agentrota"}}})
        kube.patch(*endpoints, {"subsets": subsets})


def test_it_lists_the_objects_that_each_upgrade_step_affects(project, admin):
    limits = {"costPerRunUSD": 1, "costPerDayUSD": 5}
    rule = {"types": ["github.comment.created"], "secretRef": {"name": "signing"}}
    project.automation("settled", triggers={"events": [rule | {"when": {"strangers": True}}]}, limits=limits)
    project.automation("comments", triggers={"events": [rule]})
    project.automation("installs", session={"setup": "npm ci", "image": "team/node"})
    project.automation("personal", owner="dev@example.com", agent={"secretRef": {"name": "model"}})
    project.person("vi", "viewer")
    assert found(admin, "Upgrade") == []

    findings = admin("doctor", "--upgrade", "-o", "json", check=False).data["findings"]

    steps = [each["message"] for each in findings if each["check"] == "Upgrade"]
    assert [" ".join(each.split()[:3]) for each in steps[:-1]] == [
        "For comments, installs,",
        "For installs: session.setup",
        "For comments: In",
        "For personal: Their",
        "For installs: session.image",
    ]
    assert steps[-1].startswith("For RoleBinding ")


def test_it_names_the_port_that_the_control_plane_does_not_reach(admin, kube):
    endpoints = ("Endpoints", "agentrota-gateway", "agentrota")
    subsets = kube.get(*endpoints)["subsets"]
    # To the API server, a port that never answers is like a firewall that drops its packets.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = [{"name": "records", "port": silent.getsockname()[1]}]
        kube.patch(*endpoints, {"subsets": [subsets[0] | {"ports": ports}]})
        try:
            assert "ports.records to 10250" in only(admin, "Gateway", "failed")
        finally:
            kube.patch(*endpoints, {"subsets": subsets})


def test_it_names_the_chart_value_when_openshift_refuses_a_fixed_user(project, admin, kube):
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    rule = {
        "expression": "!has(object.spec.securityContext.runAsUser)",
        "message": "unable to validate against any security context constraint",
    }
    here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": project.namespace}}}
    specs = {
        "ValidatingAdmissionPolicy": {"matchConstraints": {"resourceRules": [pods]}, "validations": [rule]},
        "ValidatingAdmissionPolicyBinding": {
            "policyName": "restricted-v2",
            "validationActions": ["Deny"],
            "matchResources": here,
        },
    }
    for kind, spec in specs.items():
        kube.create({"kind": kind, "metadata": {"name": "restricted-v2"}, "spec": spec})
    project.automation()
    eventually(lambda: "runAsUser to Assigned" in str(found(admin, "Pods")))


async def test_only_on_gke_does_it_warn_of_a_binding_to_every_account(apiserver):
    class OnGKE(Client):
        async def call(self, method, path, *args, **options):
            answer = await super().call(method, path, *args, **options)
            return answer | {"gitVersion": "v1.34.1-gke.100"} if path == "/version" else answer

    async with connect(kubeconfig=str(apiserver.kubeconfig)) as client:
        elsewhere, ((state, message),) = [
            [each async for each in records_port.readers(asking, Install(namespace="agentrota"))]
            for asking in (client, OnGKE(**vars(client)))
        ]
    assert (elsewhere, state) == ([], "warning") and "access.recordReaderGroups" in message
