"""The runner's client of the gateway. `api.steps` describes the protocol.

It uses http.client, which loads in a tenth of httpx's time and ignores the proxy variables. Every request is
idempotent, and is retried for long enough to outlast a restart of the gateway.
"""

import contextlib
import errno
import http.client
import io
import json
import os
import secrets
import shutil
import ssl
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Self, TypeVar

from agentrota.api import steps, tls
from agentrota.api.assignments import (
    ApplyAssignment,
    CheckoutAssignment,
    ChecksAssignment,
    Claim,
    Probe,
    TurnAssignment,
)
from agentrota.api.base import Model
from agentrota.api.cache import CacheReport
from agentrota.process.errors import StepError
from agentrota.runner.pod.forwarder import Forwarder, client_context

_A = TypeVar("_A", CheckoutAssignment, TurnAssignment, ChecksAssignment, ApplyAssignment)

_BLOCK = 1 << 20
# A policy that is not programmed yet drops packets, and a new connection finds out sooner than an old one.
_CONNECT_SECONDS = 2
_READ_SECONDS = 120


class GatewayError(StepError):
    def __init__(self, message: str, status: int | None = None, detail: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.detail = detail


class NoAssignment(StepError):
    """The gateway has explained why the step cannot be done, in words for the run's status."""


class GatewayUnavailable(Exception):
    """The gateway cannot be reached.

    This is not a StepError, since no outcome can be uploaded to report it.
    """

    def __init__(self, message: str, *, answered: bool) -> None:
        super().__init__(message)
        self.exit_code = steps.ExitCode.GATEWAY_FAILING if answered else steps.ExitCode.GATEWAY_SILENT


@dataclass(frozen=True)
class Gateway:
    url: str
    token_file: Path
    ca_certificate: str | None = None
    """Set if the URL is https."""
    patience: float = 600
    """For how many seconds a request is repeated."""
    key: str = field(default_factory=secrets.token_urlsafe, repr=False)
    """Tells the runner from its agent. It must never reach a file, a variable or a command line."""

    @classmethod
    def from_environment(cls) -> Self:
        url = os.environ.get(steps.GATEWAY_VARIABLE)
        if not url:
            raise StepError(f"{steps.GATEWAY_VARIABLE} is not set. The operator sets it in a run's pods.")
        token_file = Path(os.environ.get(steps.TOKEN_VARIABLE, steps.TOKEN_FILE))
        return cls(
            url.rstrip("/"), token_file, os.environ[steps.CA_VARIABLE] if url.startswith("https:") else None
        )

    @property
    def address(self) -> tuple[str, int]:
        return steps.address_of(self.url)

    def open_for_agent(self) -> str:
        """Returns a plain HTTP URL for the gateway. With TLS, it opens a port on loopback for that."""
        return Forwarder(self.address, self.ca_certificate).url if self.ca_certificate else self.url

    def token(self) -> str:
        """Reads the service account token. It is read at each use, because the kubelet rotates it."""
        return self.token_file.read_text().strip()

    def assignment(self, kind: type[_A]) -> _A:
        answer = io.BytesIO()
        try:
            self._request("GET", "/assignment", into=answer)
        except GatewayError as error:
            if error.status == 422:
                raise NoAssignment(error.detail) from None
            raise
        return kind.model_validate_json(answer.getvalue())

    def claim(self) -> Claim:
        answer = io.BytesIO()
        if self._request("POST", "/claim", into=answer, accept=409) == 409:
            raise StepError("Another pod has already started this step, so this one does nothing.")
        # During an upgrade, a replica of the last release may answer, and it sends no body.
        return Claim.model_validate_json(answer.getvalue() or b"{}")

    def setup_network(self) -> Probe:
        answer = io.BytesIO()
        self._request("GET", "/assignment/network", into=answer)
        return Probe.model_validate_json(answer.getvalue())

    def upload(self, name: steps.RecordName, content: bytes | Path) -> None:
        self.put(f"/records/{name}", content)

    def download(self, step: str, name: steps.RecordName, target: Path) -> bool:
        """False if there is no such record."""
        return self.get_file(f"/records/{step}/{name}", target)

    def put(self, path: str, content: bytes | Path) -> None:
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as body:
            self._request("PUT", path, body=body)

    def get_file(self, path: str, target: Path) -> bool:
        with target.open("wb") as into:
            return self._request("GET", path, into=into, accept=404) != 404

    def stream(self, path: str, pipe: IO[bytes]) -> bool:
        """Like `get_file`. A pipe cannot be rewound, so a download that breaks off is not repeated."""
        return self._request("GET", path, into=pipe, accept=404) != 404

    def report_cache(self, misses: list[str]) -> None:
        report = CacheReport(misses=[miss[:1024] for miss in misses])
        self.put("/cache/report", report.model_dump_json().encode())

    def finish(self, outcome: Model) -> None:
        self.upload("outcome", outcome.model_dump_json(exclude_none=True).encode())

    def tool_trouble(self, name: str) -> str:
        """Why a tool server cannot be used, if a single try shows it."""
        client = {"name": "agentrota", "version": "1"}
        about = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": about}).encode()
        answer = io.BytesIO()
        try:
            status, detail = self._once("POST", f"/tools/{name}", io.BytesIO(hello), answer)
            if status >= 300:
                return f"It answered {status}: {detail}"
            return str(json.loads(answer.getvalue())["error"]["message"])
        except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError):
            return ""

    def _request(
        self,
        method: str,
        path: str,
        body: IO[bytes] | None = None,
        into: IO[bytes] | None = None,
        accept: int = 0,
    ) -> int:
        deadline = time.monotonic() + self.patience
        pause = 0.05
        while True:
            try:
                status, detail = self._once(method, path, body, into)
            except (OSError, http.client.HTTPException) as error:
                if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                    raise
                status, detail = (
                    0,
                    (
                        f"No answer from {self.url} ({str(error) or type(error).__name__}). "
                        "Check that the gateway's pod is ready and that no NetworkPolicy blocks it."
                    ),
                )
            else:
                if status < 300 or status == accept:
                    return status
                if status < 500 and status not in (408, 429):
                    raise GatewayError(
                        f"The gateway refused {method} {path} ({status}): {detail}", status, detail
                    )
            if time.monotonic() > deadline:
                raise GatewayUnavailable(
                    f"{method} {path} failed for {self.patience:g} s. {detail}", answered=bool(status)
                )
            time.sleep(pause)
            pause = min(pause * 1.4, 2)

    def _once(
        self, method: str, path: str, body: IO[bytes] | None, into: IO[bytes] | None
    ) -> tuple[int, str]:
        headers = steps.runner_headers(self.token(), self.key)
        headers["Accept"] = "application/json, text/event-stream"
        if body:
            headers["Content-Length"] = str(body.seek(0, os.SEEK_END))
            body.seek(0)
        connection = http.client.HTTPConnection(*self.address, timeout=_CONNECT_SECONDS, blocksize=_BLOCK)
        with contextlib.closing(connection):
            connection.connect()
            connection.sock.settimeout(_READ_SECONDS)
            if ca := self.ca_certificate:
                connection.sock = client_context(ca).wrap_socket(
                    connection.sock, server_hostname=tls.gateway_name(ca)
                )
            # A refusal can come, and the connection close, before the whole body is sent.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                connection.request(method, path, body, headers)
            response = connection.getresponse()
            if response.status >= 300 or into is None:
                return response.status, _detail(response.read(8192))
            if into.seekable():
                into.seek(0)
                into.truncate()
                _copy(response, into)
            else:
                # The reader of the pipe has gone, or will find that its input ends too soon.
                with contextlib.suppress(OSError, http.client.HTTPException):
                    _copy(response, into)
            return response.status, ""


def _copy(response: http.client.HTTPResponse, into: IO[bytes]) -> None:
    shutil.copyfileobj(response, into, _BLOCK)
    if response.length:
        raise http.client.IncompleteRead(b"", response.length)


def _detail(body: bytes) -> str:
    try:
        return str(json.loads(body)["detail"])
    except (ValueError, LookupError, TypeError):
        return body.decode(errors="replace").strip()
