"""The self-contained cluster of hack/cluster, and releases of the chart in it."""

import ctypes
import fcntl
import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support import chart, processes
from tests.support.kube import Kube, Object
from tests.support.tools import ROOT, TOOLS
from tests.support.waiting import eventually

# Both are the node's. Pods reach a test's servers at the first; the second stands for the internet.
NODE, PUBLIC = "10.250.0.1", "203.0.113.1"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
# The node enforces no NetworkPolicy in a namespace with this label.
UNENFORCED = {"test.agentrota.dev/ignore-network-policy": "true"}

_NETWORK = 0x40000000  # CLONE_NEWNET
_SMALL = {"resources": {"requests": {"cpu": "10m"}}}


def hack(*command: object, **options: object) -> str:
    done = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done.stdout.strip()


def images(tag: str, name: str = "agentrota") -> list[str]:
    return [f"localhost/{name}-{each}:{tag}" for each in ("session", "operator")]


def _cluster(name: str, *arguments: str) -> None:
    hack("hack/cluster", *arguments, env=os.environ | {"AGENTROTA_CLUSTER": name})


def _join(network: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(network, _NETWORK):
        raise OSError(ctypes.get_errno(), "Cannot join the cluster's network")


@contextmanager
def _in_network(path: Path) -> Iterator[None]:
    """A network is a thread's, and is handed down to the threads and programs that it starts."""
    with Path("/proc/thread-self/ns/net").open() as before, path.open() as network:
        try:
            _join(network.fileno())
            processes.in_parent_thread(_join, network.fileno())
            yield
        finally:
            _join(before.fileno())
            processes.in_parent_thread(_join, before.fileno())


class LocalCluster:
    """`with LocalCluster.joined() as cluster:` puts this thread in the isolated network of the cluster."""

    def __init__(self, state: Path, tag: str, outside: Path) -> None:
        self.kube = Kube(state / "kubeconfig")
        self.state = state
        self.tag = tag
        self._outside = outside

    @classmethod
    @contextmanager
    def joined(cls) -> Iterator["LocalCluster"]:
        state = TOOLS / "clusters" / os.environ.get("AGENTROTA_CLUSTER", "dev")
        # Of several workers none knows that it is the last. hack/e2e takes the cluster down after them.
        ours = not (state / "network").exists() and "PYTEST_XDIST_WORKER" not in os.environ
        try:
            tag = os.environ.get("AGENTROTA_IMAGE_TAG") or hack("hack/images")
            with cls._started(state.name, tag, images(tag)) as cluster:
                cluster._install_what_releases_share()
                yield cluster
        finally:
            if ours:
                hack("hack/cluster", "down")

    @classmethod
    @contextmanager
    def _started(cls, name: str, tag: str, loaded: list[str]) -> Iterator["LocalCluster"]:
        state = TOOLS / "clusters" / name
        _cluster(name, "up")
        _cluster(name, "load", *loaded)
        with Path("/proc/thread-self/ns/net").open() as outside, _in_network(state / "network"):
            yield cls(state, tag, Path(f"/proc/self/fd/{outside.fileno()}"))

    @contextmanager
    def another(self, *more_images: str) -> Iterator["LocalCluster"]:
        """Joins a new cluster with nothing installed, for a test that changes the CRDs."""
        name = f"{self.state.name}-2"
        with self.outside():
            # A test process that was killed may have left one.
            _cluster(name, "down")
            try:
                with self._started(name, self.tag, [*images(self.tag), *more_images]) as cluster:
                    yield cluster
            finally:
                _cluster(name, "down")

    @contextmanager
    def outside(self) -> Iterator[None]:
        """Back in this machine's own network, as an image build needs for its packages."""
        with _in_network(self._outside):
            yield

    def _install_what_releases_share(self) -> None:
        """The CRDs and the roles belong to a release that runs nothing."""
        idle = {"namespaces": ["shared"], "operator": {"replicas": 0}, "gateway": {"replicas": 0}}
        stamp = self.state / "shared.yaml"
        with (self.state / "shared.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            wanted = chart.template(idle)
            if not stamp.exists() or stamp.read_text() != wanted:
                chart.install(self.kube, "shared", idle)
                stamp.write_text(wanted)


class HelmRelease:
    """One test process's own install, which it may restart, upgrade and remove while others run.

    It serves three namespaces. In `isolated` a NetworkPolicy comes into force after its pod has started, in
    `early` before, and in `unenforced` never. Like its own, they enforce Pod Security `restricted`.
    """

    def __init__(self, cluster: LocalCluster) -> None:
        self.kube = cluster.kube
        self.tag = cluster.tag
        self.isolated = f"e2e-{secrets.token_hex(3)}"
        self.unenforced = f"{self.isolated}-unenforced"
        self.early = f"{self.isolated}-early"
        self._served = [self.isolated, self.early, self.unenforced]
        self.namespace = f"{self.isolated}-system"
        self._values: Object | None = None

    def __enter__(self) -> "HelmRelease":
        for name in (self.namespace, *self._served):
            self.create_namespace(name)
        return self

    def __exit__(self, *_: object) -> None:
        self.kube.helm("uninstall", "agentrota", "--namespace", self.namespace, "--ignore-not-found")
        for kind in ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"):
            if self.kube.find(kind, kept := f"agentrota.{self.namespace}-decisions"):
                self.kube.delete(kind, kept)
        for name in (self.namespace, *self._served):
            self.kube.delete("Namespace", name)

    def create_namespace(self, name: str) -> None:
        labels = RESTRICTED | (UNENFORCED if name == self.unenforced else {})
        self.kube.create({"kind": "Namespace", "metadata": {"name": name, "labels": labels}})

    def install(self, values: Object, source: Path = chart.CHART) -> None:
        """Install or upgrade, unless it runs with these values already."""
        if values == self._values:
            return
        self._values = None
        usual = {
            **chart.BESIDE_ANOTHER,
            "namespaces": self._served,
            "image": {"repository": "localhost/agentrota-operator", "tag": self.tag},
            "session": {"image": f"localhost/agentrota-session:{self.tag}"},
            "defaults": {"session": {"pod": _SMALL}},
            "operator": _SMALL,
            "gateway": _SMALL,
            "console": {"enabled": True},
            "pollInterval": "2s",
        }
        chart.install(self.kube, self.namespace, usual | values, "--force-conflicts", source=source)
        self.settle()
        chart.wait_for_policies(self.kube, self.isolated)
        self._values = values

    def uninstall(self) -> None:
        self._values = None
        self.kube.helm("uninstall", "agentrota", "--namespace", self.namespace, "--wait")
        eventually(lambda: not self.kube.list("Pod", self.namespace), what="the release's pods to go")

    def pods(self, component: str) -> list[Object]:
        return self.kube.list("Pod", self.namespace, labels=f"app.kubernetes.io/component={component}")

    def settle(self) -> None:
        """Wait until only the pods that the Deployments now describe are left, and are ready."""

        def settled(component: str) -> bool:
            deployment = self.kube.get("Deployment", f"agentrota-{component}", self.namespace)
            status, wanted = deployment["status"], deployment["spec"]["replicas"]
            pods = self.pods(component)
            if any(
                each["restartCount"] for pod in pods for each in pod["status"].get("containerStatuses", [])
            ):
                raise RuntimeError(f"The {component} crashed:\n{self.logs(component)[-6000:]}")
            assert status["observedGeneration"] == deployment["metadata"]["generation"]
            assert not any("deletionTimestamp" in pod["metadata"] for pod in pods)
            ready = [pod for pod in pods if pod["status"]["containerStatuses"][0]["ready"]]
            return status.get("updatedReplicas", 0) == len(ready) == len(pods) == wanted

        eventually(lambda: settled("operator") and settled("gateway"), timeout=240, what="the release's pods")

    def scale(self, component: str, replicas: int) -> None:
        self.kube.patch(
            "Deployment", f"agentrota-{component}", self.namespace, {"spec": {"replicas": replicas}}
        )
        self.settle()

    def logs(self, component: str) -> str:
        paths = [
            f"/api/v1/namespaces/{self.namespace}/pods/{pod['metadata']['name']}/log"
            for pod in self.pods(component)
        ]
        return "".join(self.kube.http.get(path).text for path in paths)

    @property
    def address(self) -> str:
        return self.kube.get("Service", "agentrota-gateway", self.namespace)["spec"]["clusterIP"]

    @property
    def public_url(self) -> str:
        return f"http://{self.address}:8080"
