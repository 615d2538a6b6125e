import pytest

from agentrota.api.install import Install
from agentrota.resources import jobs
from agentrota.rules.run import lifecycle
from tests.support.samples import NOW, run

KEYS = ("checkout-1", "turn-1-1", "apply-1")


def template(key, install=None, **session):
    admitted = run(status={"settings": {"prompt": "Work.", "session": {"setup": "true", **session}}})
    begun = admitted.but(status=lifecycle.begin(admitted, NOW, has_volume=False))
    return jobs.job(begun, key, install or Install(), "http://gateway")["spec"]["template"]


def resources(install=None, **session):
    specs = [template(key, install, **session)["spec"] for key in KEYS]
    containers = [each for spec in specs for each in (*spec.get("initContainers", ()), *spec["containers"])]
    return {each["name"]: each["resources"] for each in containers}


def test_every_container_has_the_agents_resources_and_only_the_agent_and_setup_its_devices():
    common = {"requests": {"cpu": "1"}, "limits": {"cpu": "2", "memory": "1Gi", "ephemeral-storage": "1Gi"}}
    with_gpu = common | {"limits": common["limits"] | {"nvidia.com/gpu": 1}}

    found = resources(pod={"resources": with_gpu})

    assert found == {"checkout": common, "setup": with_gpu, "session": with_gpu, "apply": common}
    assert resources()["checkout"] == resources()["session"]


def test_the_install_can_set_the_resources_of_the_containers_that_run_git():
    small = {"limits": {"memory": "300Mi"}}
    found = resources(Install(git_resources=small))
    assert [name for name in found if found[name] == small] == ["checkout", "apply"]


@pytest.mark.parametrize("key", KEYS[:2])
def test_shared_memory_is_bounded_only_by_the_pods_memory(key):
    spec = template(key)["spec"]
    (mount,) = (each for each in spec["containers"][0]["volumeMounts"] if each["mountPath"] == "/dev/shm")
    assert {"name": mount["name"], "emptyDir": {"medium": "Memory"}} in spec["volumes"]


@pytest.mark.parametrize("key", KEYS)
def test_pods_opt_out_of_meshes_and_of_node_packing_unless_the_automation_opts_in(key):
    usual = template(key)["metadata"]
    assert usual["labels"]["sidecar.istio.io/inject"] == "false"
    assert usual["annotations"]["linkerd.io/inject"] == "disabled"
    assert usual["annotations"]["karpenter.sh/do-not-disrupt"] == "true"
    assert usual["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"

    opted = {"labels": {"sidecar.istio.io/inject": "true"}, "annotations": {"linkerd.io/inject": "enabled"}}
    chosen = template(key, pod=opted)["metadata"]
    assert all(chosen[part].items() >= opted[part].items() for part in opted)
