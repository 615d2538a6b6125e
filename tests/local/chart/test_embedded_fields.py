"""The same values go to the operator's check, to `agentrota validate` and to Helm, as its defaults."""

import pytest
import yaml

from agentrota.actions import ActionError, checked_spec
from agentrota.api import names
from agentrota.api.automation import AutomationSpec
from agentrota.cli import spec_errors
from agentrota.rules.run.settings import spec_problem
from tests.support import chart

GOOD = """
network:
  allow:
    - to: [{ipBlock: {cidr: 192.0.2.0/24, except: [192.0.2.1/32]}}, {ipBlock: {cidr: "2001:db8::/32"}}]
      ports: [{port: 8000, endPort: 9000}, {port: https}, {protocol: UDP}]
    - to: [{namespaceSelector: {}, podSelector: {matchExpressions: [{key: app, operator: Exists}]}}]
env:
  - {name: A, valueFrom: {secretKeyRef: {name: a, key: b, optional: true}}}
  - {name: B, value: b, valueFrom: null}
pod:
  resources: {limits: {cpu: 1.5, memory: 8Gi, example.com/gpu: 1}, requests: {cpu: 100m, memory: 1e9}}
  tolerations: [{operator: Exists}, {key: a, value: b, effect: NoExecute, tolerationSeconds: 60}]
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {a: b}}}}
"""


def rule(text):
    return f"network: {{allow: [{text}]}}"


# Each with the field that must be named.
BAD = [
    (rule("{too: [{ipBlock: {cidr: 192.0.2.1/32}}], ports: [{port: 443}]}"), "network.allow[0].too"),
    (rule("{}"), "network.allow[0]"),
    (rule("{to: [], ports: [{port: 443}]}"), "network.allow[0].to"),
    (rule("{to: null, ports: [{port: 443}]}"), "network.allow[0].to"),
    (rule("{to: {podSelector: {}}}"), "network.allow[0].to"),
    (rule("{to: [{podSelector: {}}], ports: []}"), "network.allow[0].ports"),
    (rule("{to: [{podSelector: {app: db}}]}"), "network.allow[0].to[0].podSelector.app"),
    (rule("{to: [{namespaceSelector: {}, podSelector: null}]}"), "network.allow[0].to[0].podSelector"),
    (rule("{to: [{ipBlock: {}}]}"), "network.allow[0].to[0].ipBlock.cidr"),
    (rule("{ports: [{}]}"), "network.allow[0].ports[0]"),
    (rule("{ports: [{port: '443'}]}"), "network.allow[0].ports[0].port"),
    (rule("{ports: [{port: 1, end_port: 2}]}"), "network.allow[0].ports[0].end_port"),
    (rule("{ports: [{port: 53, protocol: udp}]}"), "network.allow[0].ports[0].protocol"),
    ("pod: {resources: {limit: {memory: 1Gi}}}", "pod.resources.limit"),
    ("pod: {resources: {limits: {memory: 1GB}}}", "pod.resources.limits.memory"),
    ("pod: {resources: {limits: {mem: 1Gi}}}", "pod.resources.limits.mem"),
    ("pod: {tolerations: [{Key: gpu, operator: Exists}]}", "pod.tolerations[0].Key"),
    ("pod: {tolerations: [{key: gpu, value: true}]}", "pod.tolerations[0].value"),
    ("pod: {tolerations: [{key: a, tolerationSeconds: 1.5}]}", "pod.tolerations[0].tolerationSeconds"),
    ("pod: {affinity: {nodeAffinity: {required: {}}}}", "pod.affinity.nodeAffinity.required"),
    ("env: [{name: A, valueFrom: {secretRef: {name: a}}}]", "env[0].valueFrom.secretRef"),
    ("env: [{name: A, valueFrom: {secretKeyRef: {key: a}}}]", "env[0].valueFrom.secretKeyRef.name"),
]


def as_spec(session):
    return {"prompt": "Look.", "session": yaml.safe_load(session)}


def manifest(spec):
    return {"apiVersion": names.API_VERSION, "kind": "Automation", "metadata": {"name": "a"}, "spec": spec}


def test_what_kubernetes_takes_as_written_passes():
    spec = as_spec(GOOD)
    assert spec_problem(AutomationSpec.model_validate(spec)) is None
    assert (spec_errors.problems(manifest(spec)), checked_spec("look", spec)) == ([], spec)
    assert "example.com/gpu" in chart.template({"defaults": {"session": spec["session"]}})


@pytest.mark.parametrize(("session", "field"), BAD)
def test_a_wrong_field_loads_but_is_refused_by_name(session, field):
    spec = as_spec(session)
    assert spec_problem(AutomationSpec.model_validate(spec)).message.startswith(f"spec.session.{field} ")
    assert spec_errors.problems(manifest(spec))[0].field == f"spec.session.{field}"
    with pytest.raises(ActionError) as saving:
        checked_spec("look", spec)
    assert f"spec.session.{field} " in str(saving.value)
    with pytest.raises(AssertionError) as rendering:
        chart.template({"defaults": {"session": spec["session"]}})
    parent, _, key = f"defaults.session.{field}".rpartition(".")
    assert f"{parent}.{key} " in str(rendering.value) or f'{parent} has no field "{key}"' in str(
        rendering.value
    )


@pytest.mark.parametrize(
    ("cidr", "message"),
    [("10.1.2.3/8", "would allow all of 10.0.0.0/8; write that, or 10.1.2.3/32"), ("10.1.2.3", "a range")],
)
def test_a_range_must_say_what_it_means(cidr, message):
    spec = as_spec(rule(f"{{to: [{{ipBlock: {{cidr: {cidr}}}}}]}}"))
    assert message in spec_problem(AutomationSpec.model_validate(spec)).message


def test_ports_that_a_stray_dash_parts_from_their_destination_get_a_warning():
    spec = as_spec(rule("{to: [{podSelector: {}}]}, {ports: [{port: 443}]}"))
    assert [each.field for each in spec_errors.doubts(manifest(spec))] == ["spec.session.network.allow[1]"]
