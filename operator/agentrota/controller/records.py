"""The operator's client of the gateway: it finds the gateway's address and reads a run's records."""

import asyncio
import base64
import contextlib

import httpx

from agentrota.api import names, tls
from agentrota.api.install import Install
from agentrota.api.run import Run
from agentrota.api.step_outcomes import StepReport
from agentrota.api.steps import Awaited
from agentrota.clients.kube import ApiError, Client, Kind
from agentrota.clients.single_flight import SingleFlight

_WAITS_AT_ONCE = 16


class RecordsError(Exception):
    pass


class GatewayRecords:
    def __init__(self, install: Install, client: Client, http: httpx.AsyncClient) -> None:
        self._install, self._client, self._http = install, client, http
        self._address = SingleFlight(self._cluster_ip, keep=60)
        self._certificate = SingleFlight(self._read_certificate, keep=5)
        self.service = f"{install.name}-gateway"
        self._waits = asyncio.Semaphore(_WAITS_AT_ONCE)

    async def url(self, port: int) -> str:
        """Returns the gateway's URL with its IP address, since a session has no DNS."""
        address = self._install.gateway_address or await self._address.recent()
        encrypted = port == self._install.ports.sessions and self._install.encrypt_session_traffic
        scheme = "https" if encrypted else "http"
        return f"{scheme}://[{address}]:{port}" if ":" in address else f"{scheme}://{address}:{port}"

    async def ca_certificate(self) -> str | None:
        """Returns the certificate with which a pod checks the gateway's, or None if pods use plain HTTP."""
        if not self._install.encrypt_session_traffic:
            return None
        return await self._certificate.recent()

    async def report(self, run: Run, step: str) -> StepReport:
        response = await self._get(run, step)
        if not response.is_success:
            raise RecordsError(f"The gateway cannot report on the step {step}. {_detail(response)}".strip())
        return StepReport.model_validate_json(response.content)

    async def awaited(self, run: Run, step: str, field: Awaited) -> StepReport | None:
        """Waits a few seconds for the step's report to have this field, and returns the report.

        This is only an optimization, and may return None.
        """
        if self._waits.locked():
            return None
        async with self._waits:
            with contextlib.suppress(RecordsError):
                return await self.report(run, f"{step}?wait={field}")
        return None

    async def result(self, run: Run, turn: int) -> str | None:
        """The whole result of that turn's last attempt."""
        keys = [key for key in run.status.progress.turn.ended if key.startswith(f"turn-{turn}-")]
        response = await self._get(run, f"{keys[-1]}/result") if keys else None
        return response.content.decode(errors="replace") if response and response.is_success else None

    async def service_log(self, run: Run, step: str, service: str) -> str:
        """A sentence with the end of a service's log. It is empty if there is none to be had."""
        with contextlib.suppress(RecordsError):
            response = await self._get(run, f"{step}/services/{service}")
            if response.is_success and response.text:
                return f"Its log ends with:\n{response.text}"
        return ""

    async def post(self, namespace: str, run: str, key: str, action: str) -> httpx.Response:
        """`key` is the run's status.recordKey."""
        return await self._send("POST", f"{namespace}/{run}/{action}", key)

    async def changes(self, run: Run, step: str) -> bytes | None:
        """That step's diff. None if its record is gone or damaged."""
        response = await self._get(run, f"{step}/changes")
        return response.content if response.is_success else None

    async def _read_certificate(self) -> str:
        namespace, name = self._install.namespace, tls.secret_name(self._install.name)
        try:
            secret = await self._client.get(Kind.SECRET, namespace, name)
        except ApiError as error:
            raise RecordsError(f"Cannot read the gateway's CA: {error.message}") from None
        if not (certificate := secret.get("data", {}).get(tls.CERTIFICATE_KEY)):
            raise RecordsError(
                f"The gateway has not written its CA to Secret {namespace}/{name} yet. Check its log."
            )
        return base64.b64decode(certificate).decode(errors="replace")

    async def _cluster_ip(self) -> str:
        try:
            service = await self._client.get(Kind.SERVICE, self._install.namespace, self.service)
        except ApiError as error:
            raise RecordsError(f"Cannot find the gateway: {error.message}") from None
        return str(service["spec"]["clusterIP"])

    async def _get(self, run: Run, path: str) -> httpx.Response:
        path = f"{run.metadata.namespace}/{run.metadata.name}/{path}"
        return await self._send("GET", path, run.status.record_key or "")

    async def _send(self, method: str, path: str, key: str) -> httpx.Response:
        base = await self.url(self._install.ports.records)
        try:
            response = await self._http.request(
                method, f"{base}/runs/{path}", headers={names.RECORD_KEY_HEADER: key}
            )
        except httpx.HTTPError as error:
            raise RecordsError(f"The gateway at {base} did not answer ({type(error).__name__}).") from None
        if not response.is_success and response.status_code not in (404, 410):
            raise RecordsError(
                f"The gateway at {base} answered {response.status_code}. {_detail(response)}".strip()
            )
        return response


def _detail(response: httpx.Response) -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, LookupError, TypeError):
        return ""
