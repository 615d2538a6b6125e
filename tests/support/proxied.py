"""Steps that use a real gateway's proxy: as a test's own client, or as the real runner with a script."""

import ssl
import subprocess
from pathlib import Path

import httpx

from agentrota.api import steps
from agentrota.api.assignments import ProxyAccess
from agentrota.runner.pod.forwarder import Forwarder
from tests.support.gateway import GatewayProcess, StagedRun
from tests.support.processes import run
from tests.support.tools import PATH


class ProxyClient(httpx.Client):
    """It goes through the runner's own forwarder, and trusts only the CA that the pod was given."""

    def __init__(self, gateway: GatewayProcess, token: str, via: GatewayProcess | None = None) -> None:
        """`via` is the replica to use, if it is not the one that gives the assignment."""
        assignment = gateway.ask(token, "GET", "/assignment").raise_for_status().json()
        self.access = access = ProxyAccess.model_validate(assignment["proxy"])
        address = "127.0.0.1", (via or gateway).ports["sessions"]
        self.proxy_url = Forwarder(address, access.ca_certificate, access.ticket).url
        self.trust = ssl.create_default_context(cadata=access.ca_certificate)
        # As Python 3.13 does by default.
        self.trust.verify_flags |= ssl.VERIFY_X509_STRICT
        super().__init__(proxy=self.proxy_url, verify=self.trust, trust_env=False, timeout=60)


class LocalPods:
    """Runs the steps of a staged run as local processes that share a volume."""

    def __init__(
        self, gateway: GatewayProcess, staged: StagedRun, folder: Path, timeout: float = 180, **variables: str
    ) -> None:
        self._timeout = timeout
        self._gateway, self._run, self.folder = gateway, staged, folder
        for name in ("volume", "handoff", "tmp"):
            (folder / name).mkdir(parents=True)
        self._variables = {
            "PATH": PATH,
            "TMPDIR": str(folder / "tmp"),
            steps.WORKSPACE_VARIABLE: str(folder / "volume"),
            steps.HANDOFF_VARIABLE: str(folder / "handoff"),
            steps.TERMINATION_LOG_VARIABLE: str(folder / "termination-log"),
            steps.TOKEN_VARIABLE: str(folder / "token"),
            steps.GATEWAY_VARIABLE: f"https://127.0.0.1:{gateway.ports['sessions']}",
            steps.CA_VARIABLE: gateway.ca_certificate(),
            **variables,
        }

    def setup(self) -> subprocess.CompletedProcess[str]:
        token = self._run.checkout()
        self._run.status(progress={"activeStep": {"inSetup": True}})
        self._step("checkout", token, check=True)
        return self._step("setup", "", check=False)

    def turn(self) -> str:
        """What the agent printed. It must succeed."""
        done = self._step("turn", self._run.turn(), check=True)
        assert self.report()["outcome"]["result"] == "Done", done.stdout + done.stderr
        return self._gateway.read(self._run, "turn-1-1/result").text

    def report(self, step: str = "turn-1-1") -> dict:
        return self._gateway.read(self._run, step).json()

    def _step(self, name: str, token: str, *, check: bool) -> subprocess.CompletedProcess[str]:
        (self.folder / "token").write_text(token)
        return run(
            "agentrota-session",
            name,
            env=self._variables,
            cwd=self.folder,
            check=check,
            timeout=self._timeout,
        )


def script_agent(script: str) -> dict:
    return {"type": "Command", "command": ["bash", "-euo", "pipefail", "-c", script]}
