"""A run's pods as local processes, against a small server that speaks the protocol of `api.steps`."""

import contextlib
import http.client
import itertools
import json
import subprocess
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from agentrota.api import steps
from agentrota.api.assignments import CheckoutAssignment, Claim, Probe, TurnAssignment
from agentrota.api.conversation import Entry
from agentrota.api.remote import Base, Remote
from agentrota.api.step_outcomes import CheckoutOutcome, TurnOutcome
from agentrota.runner.pod.layout import Layout
from tests.support.forks import Forked, forked_runner
from tests.support.gitea import GiteaRepository
from tests.support.model import Model
from tests.support.processes import free_port
from tests.support.tools import PATH, program

_PROGRAMS = {"ClaudeCode": "claude", "Codex": "codex", "OpenCode": "opencode"}
BRANCH = "agentrota/nightly-k3jd8"


def remote(repository: GiteaRepository, name: str = "api", **fields: Any) -> Remote:
    given = {"url": repository.url, "credential": repository.gitea.https_secret()}
    return Remote.model_validate({"name": name, **given, **fields})


@dataclass
class LocalPod:
    key: str
    process: subprocess.Popen[bytes] | Forked
    log_file: Path
    records: dict[str, bytes]

    def wait(self) -> Self:
        self.process.wait(120)
        return self

    @property
    def log(self) -> str:
        return self.log_file.read_text()

    @property
    def outcome(self) -> Any:
        assert "outcome" in self.records, self.log
        kind = CheckoutOutcome if self.key.startswith("checkout") else TurnOutcome
        return kind.model_validate_json(self.records["outcome"])

    @property
    def result(self) -> str:
        return self.records.get("result", b"").decode()

    @property
    def conversation(self) -> list[Entry]:
        return [Entry.model_validate_json(line) for line in self.records["conversation"].splitlines()]


@dataclass
class LocalRun:
    """`with Run(folder, model) as run:`, then `run.checkout(...)` and `run.turn(...)`."""

    folder: Path
    model: Model | None = None
    refusals: dict[str, tuple[int, Any]] = field(default_factory=dict)
    """By the start of a path."""
    variables: dict[str, str] = field(default_factory=dict)
    wrapper: Sequence[str] = ()

    def __enter__(self) -> Self:
        self.key = self.model.key if self.model else ""
        self.assignments: dict[str, Any] = {}
        self.records: dict[str, dict[str, bytes]] = {}
        self.probe = Probe(port=free_port())
        self.claims: set[str] = set()
        self.bases: list[Base] = []
        self.pods: list[LocalPod] = []
        self._numbers = itertools.count(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _GatewayHandler)
        self._server.run = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        for name in ("files", "handoff"):
            (self.folder / name).mkdir(parents=True)
        self.new_volume()
        return self

    def __exit__(self, *_: object) -> None:
        for pod in self.pods:
            pod.process.terminate()
            pod.wait()
        self._server.shutdown()
        self._server.server_close()

    def new_volume(self) -> None:
        self.layout = Layout(self.folder / f"volume-{next(self._numbers)}")
        self.layout.root.mkdir()

    def mount(self, files: Mapping[str, str]) -> list[str]:
        for number, content in enumerate(files.values()):
            (self.folder / "files" / str(number)).write_text(content)
        return list(files)

    def checkout(self, *repositories: Remote, **fields: Any) -> LocalPod:
        assignment = CheckoutAssignment(branch=BRANCH, repositories=list(repositories), **fields)
        pod = self.start("checkout", f"checkout-{next(self._numbers)}", assignment).wait()
        self.bases = pod.outcome.bases
        return pod

    def setup(self) -> LocalPod:
        return self.start("setup", "setup", None).wait()

    def turn(self, prompt: str = "Work.", **fields: Any) -> LocalPod:
        return self.start_turn(prompt, **fields).wait()

    def start_turn(self, prompt: str = "Work.", *, sh: str = "", **fields: Any) -> LocalPod:
        number = next(self._numbers)
        usual = {
            "turn": number,
            "attempt": 1,
            "prompt": prompt,
            "full_prompt": prompt,
            "timeout_seconds": 100,
            "bases": self.bases,
            "probe_port": free_port(),
            "earlier_turns": [
                pod.key for pod in self.pods if pod.key.startswith("turn") and "outcome" in pod.records
            ],
        }
        command = {"agent": "Command", "command": ["sh", "-c", sh]} if sh else {}
        return self.start("turn", f"turn-{number}-1", TurnAssignment(**usual | command | fields))

    def start(self, step: str, key: str, assignment: Any) -> LocalPod:
        own = self.folder / f"pod-{next(self._numbers)}"
        (own / "tmp").mkdir(parents=True)
        variables = {
            "PATH": PATH,
            "TMPDIR": str(own / "tmp"),
            steps.WORKSPACE_VARIABLE: str(self.layout.root),
            steps.FILES_VARIABLE: str(self.folder / "files"),
            steps.HANDOFF_VARIABLE: str(self.folder / "handoff"),
            steps.TERMINATION_LOG_VARIABLE: str(self.folder / "termination-log"),
        }
        if assignment:
            self.assignments[key] = assignment
            (own / "token").write_text(f"pod-token-of-{key}")
            variables |= {steps.GATEWAY_VARIABLE: self.url, steps.TOKEN_VARIABLE: str(own / "token")}
        if port := getattr(assignment, "probe_port", None):
            variables[steps.PROBE_PORT_VARIABLE] = str(port)
        if name := _PROGRAMS.get(getattr(assignment, "agent", "")):
            program(name)
        variables |= self.variables
        if self.wrapper:
            command = [*self.wrapper, program("agentrota-session"), step]
            with (own / "log").open("w") as log:
                streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                process = subprocess.Popen(command, env=variables, cwd=own, **streams)
        else:
            process = forked_runner(step, variables, own / "log", own)
        self.pods.append(LocalPod(key, process, own / "log", self.records.setdefault(key, {})))
        return self.pods[-1]


class _GatewayHandler(BaseHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        with contextlib.suppress(ConnectionError, http.client.HTTPException):
            status, headers, content = self._answer(self.server.run, body)
            self.send_response(status)
            for name, value in {**headers, "content-length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_PUT = do_DELETE = do_GET

    def _answer(self, run: LocalRun, body: bytes) -> tuple[int, dict[str, str], bytes]:
        token = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        key = token.removeprefix("pod-token-of-")
        if key not in run.assignments:
            return 401, {}, b""
        for path, (status, content) in run.refusals.items():
            if self.path.startswith(path):
                return status, {"content-type": "application/json"}, json.dumps(content).encode()
        match self.command, self.path.split("/")[1:]:
            case "GET", ["assignment"]:
                return 200, {}, run.assignments[key].model_dump_json().encode()
            case "POST", ["claim"] if key not in run.claims:
                run.claims.add(key)
                return 200, {}, Claim(journal_key="key-of-the-journal").model_dump_json().encode()
            case "GET", ["assignment", "network"]:
                return 200, {}, run.probe.model_dump_json().encode()
            case "PUT", ["records", name] if run.records[key].setdefault(name, body) == body:
                return 200, {}, b""
            case "GET", ["records", step, name]:
                return (200, {}, run.records[step][name]) if name in run.records[step] else (404, {}, b"")
            case _, ["model", *rest]:
                login = (
                    {"x-api-key": run.key}
                    if "messages" in self.path
                    else {"authorization": f"Bearer {run.key}"}
                )
                return self._forward(f"{run.model.url}/{'/'.join(rest)}", login, body)
        return 409, {}, b""

    def _forward(self, url: str, login: dict[str, str], body: bytes) -> tuple[int, dict[str, str], bytes]:
        own = ("host", "x-api-key", "authorization", "connection", "content-length", "transfer-encoding")
        headers = {name: value for name, value in self.headers.items() if name.lower() not in own}
        with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
            connection.request(self.command, urlsplit(url).path, body, headers | login)
            answer = connection.getresponse()
            return (
                answer.status,
                {n: v for n, v in answer.getheaders() if n.lower() not in own},
                answer.read(),
            )
