"""The whole product but the kubelet: an API server with the chart's RBAC and policies, the real Job
controller and garbage collector, and the operator and the gateway as processes under their own accounts.
"""

import contextlib
import json
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import httpx
import yaml

from tests.support import chart
from tests.support.apiserver import ApiServer
from tests.support.command import Started
from tests.support.gateway import GatewayProcess
from tests.support.node import Node
from tests.support.processes import Server, free_port
from tests.support.tools import PATH
from tests.support.tripwire import Trap, Tripwire
from tests.support.tunnel import Tunnel
from tests.support.waiting import eventually

NAMESPACE = "agentrota"
CONTROLLERS = ("job", "garbagecollector", "namespace", "pvc-protection", "clusterrole-aggregation")


class Operator:
    """One operator process. A forked one starts in a tenth of the time, and shares memory with its parent."""

    def __init__(self, folder: Path, kubeconfig: Path, install: dict[str, Any], *, forked: bool) -> None:
        ports = install["ports"] | {"health": free_port(), "metrics": free_port()}
        self.health_url = f"http://127.0.0.1:{ports['health']}/healthz"
        self._metrics_url = f"http://127.0.0.1:{ports['metrics']}/metrics"
        config = folder / f"operator-{ports['health']}.yaml"
        config.write_text(yaml.safe_dump(install | {"ports": ports}))
        arguments, env = ("operator", "--config", config), {"KUBECONFIG": str(kubeconfig), "PATH": PATH}
        if forked:
            self._started = Started(*arguments, env=env)
            self.pid, self.log = self._started.process.pid, self._started.so_far
            self.exit_code = self._started.process.poll
        else:
            server = Server("agentrota", *arguments, log=config.with_suffix(".log"), env=env)
            self.pid, self.log, self.exit_code = server.process.pid, server.log.read_text, server.process.poll

    def metrics(self) -> str:
        return httpx.get(self._metrics_url, trust_env=False, verify=False, timeout=30).text

    def has_said(self, event: str) -> bool:
        return f'"event": "{event}"' in self.log()

    def says(self, event: str) -> Self:
        eventually(lambda: self.has_said(event) or self.exit_code() is not None, timeout=180, what=event)
        assert self.has_said(event), self.log()
        return self

    def send(self, number: int) -> None:
        if self.exit_code() is None:
            # The fork server reaps a process before it reports the exit code.
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def stop(self, number: int = signal.SIGTERM) -> None:
        """By default as Kubernetes would, so that it hands the Lease back."""
        self.send(number)
        self.send(signal.SIGCONT)
        eventually(lambda: self.exit_code() is not None, what="the operator to exit")


class ControlPlane:
    """A context manager. Other arguments are the install's settings, as in its file."""

    def __init__(
        self,
        folder: Path,
        *,
        controllers: Sequence[str] = CONTROLLERS,
        flags: Sequence[str] = (),
        node: bool = True,
        forked: bool = False,
        **install: Any,
    ) -> None:
        self.folder, self._controllers, self._with_node = folder, controllers, node
        self.install = {
            "bindAddress": "127.0.0.1",
            "gatewayAddress": "127.0.0.1",
            "requireNetworkIsolation": False,
            "maxSessions": 100,
            "pollInterval": "1s",
            "console": True,
            "logLevel": "info",
            **install,
        }
        self.operators: list[Operator] = []
        self._flags, self._forked = flags, forked

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            tunnel = stack.enter_context(Tunnel(self.folder))
            rate = ["--kube-api-qps=500", "--kube-api-burst=500"]
            self.apiserver = stack.enter_context(
                ApiServer(
                    self.folder / "apiserver",
                    controllers=self._controllers,
                    flags=[*tunnel.flags, *self._flags],
                    controller_flags=rate,
                )
            )
            self.kube = self.apiserver.kube
            chart.install(self.kube, NAMESPACE, {"crds": {"install": False}})
            self.operator_account = self.apiserver.as_service_account("agentrota-operator", NAMESPACE)
            self.gateway_account = self.apiserver.as_service_account("agentrota-gateway", NAMESPACE)
            env = {"KUBECONFIG": str(self.gateway_account.kubeconfig), "PATH": PATH}
            self.gateway = GatewayProcess(self.apiserver, self.folder / "gateway", env, **self.install)
            self.public_url = f"http://127.0.0.1:{self.gateway.ports['public']}"
            self.gateway.configure(publicURL=self.public_url)
            self.install |= {"ports": self.gateway.ports, "publicURL": self.public_url}
            stack.callback(lambda: [each.stop(signal.SIGKILL) for each in self.operators])
            operator = self.start_operator()
            stack.enter_context(self.gateway)
            tunnel.service(self.kube, NAMESPACE, "agentrota-gateway", records=self.gateway.ports["records"])
            if self._with_node:
                self.node = stack.enter_context(Node(self.apiserver, self.folder / "node"))
            operator.says("leading")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def operator(self) -> Operator:
        """The one that was started last."""
        return self.operators[-1]

    def start_operator(self, kubeconfig: Path | None = None, **install: Any) -> Operator:
        kubeconfig = kubeconfig or self.operator_account.kubeconfig
        self.operators.append(Operator(self.folder, kubeconfig, self.install | install, forked=self._forked))
        return self.operator

    def stop_operators(self) -> None:
        for operator in self.operators:
            operator.stop()

    def free_the_lease(self) -> None:
        """Spares a test the wait for a killed leader's Lease to run out."""
        self.kube.patch("Lease", "agentrota-operator", NAMESPACE, {"spec": {"holderIdentity": None}})

    def crash_at(
        self,
        wire: Tripwire,
        write: str,
        after: bool,
        unless: Callable[[], object] = lambda: False,
        timeout: float = 120,
        **install: Any,
    ) -> bool:
        """Starts an operator, and kills it just before or just after that write.

        `unless` is called meanwhile, and ends the wait once it is true. Returns whether the write came.
        """
        kubeconfig = wire.kubeconfig(self.folder / "tripwire.kubeconfig", self.operator_account.token)
        wire.trap = trap = Trap(write, after, lambda: self.operator.send(signal.SIGKILL))
        self.start_operator(kubeconfig, **install)
        eventually(lambda: unless() or trap.sprung.is_set(), timeout=timeout, what=write)
        self.operator.stop(signal.SIGKILL)
        self.free_the_lease()
        return trap.sprung.is_set()

    def restart_operator(self, **install: Any) -> None:
        self.stop_operators()
        self.free_the_lease()
        self.start_operator(**install).says("leading")

    @contextlib.contextmanager
    def operator_away(self) -> Iterator[None]:
        self.stop_operators()
        try:
            yield
        finally:
            self.restart_operator()

    @contextlib.contextmanager
    def settings(self, **install: Any) -> Iterator[None]:
        """The operator runs with these for a while."""
        self.restart_operator(**install)
        try:
            yield
        finally:
            self.restart_operator()

    def restart_gateway(self) -> None:
        self.gateway.server.stop()
        self.gateway.__enter__()

    def logs(self, component: str) -> str:
        if component == "operator":
            return "".join(each.log() for each in self.operators)
        return self.gateway.log.read_text()

    def describe(self, namespace: str) -> str:
        """Where each run, Job and pod stands, to tell from a failure alone which part had stalled."""
        lines = [
            f"{kind} {each['metadata']['name']}: {json.dumps(each.get('status', {}) | {'settings': None})}"
            for kind in ("AutomationRun", "Job", "Pod")
            for each in self.kube.list(kind, namespace)[-5:]
        ]
        pods = [pod for pod in list(self.node.pods.values()) if pod.namespace == namespace]
        lines += [f"On the node: {pod.name}, done={pod.done.is_set()} {pod.trouble}" for pod in pods[-5:]]
        return "\n".join(lines)

    def clear(self, namespace: str) -> None:
        """Ends all that a test has left there, so that it holds no session."""
        for plural in ("automations", "automationruns"):
            self.kube.request("DELETE", f"/apis/agentrota.dev/v1alpha1/namespaces/{namespace}/{plural}")
        eventually(lambda: not self.kube.list("AutomationRun", namespace), what="the runs to go")
