"""Leadership through a Lease, by compare-and-swap.

No two clocks are compared. A standby takes a Lease that it has itself seen unchanged for its whole
duration, and the leader stops writing well before that can happen.
"""

import asyncio
import contextlib
import time

import structlog

from agentrota.api import names
from agentrota.api.base import Json, now
from agentrota.clients.kube import ApiError, Client, Kind
from agentrota.process.errors import LeadershipLost

log = structlog.get_logger()

DURATION = 15
_TRUSTED = 11.0
_RENEW_EVERY = 2.5
_LOOK_EVERY = 0.4
_CALL_TIMEOUT = 4.0


class Lease:
    def __init__(self, client: Client, namespace: str, name: str, identity: str) -> None:
        self.identity = identity
        self._client, self._namespace, self._name = client, namespace, name
        self._held: Json | None = None
        self._trusted_until = 0.0

    @property
    def leading(self) -> bool:
        return time.monotonic() < self._trusted_until

    def fence(self) -> None:
        """Raises unless this process is still the leader. It is called before every write."""
        if not self.leading:
            raise ApiError(0, "NotLeading", "The Lease could not be renewed, so nothing is written.")

    async def acquire(self) -> str | None:
        """Waits until it holds the Lease.

        Returns the note that the last leader left with `release`, if any.
        """
        seen, since = None, 0.0
        while True:
            try:
                async with asyncio.timeout(_CALL_TIMEOUT):
                    lease = await self._client.find(Kind.LEASE, self._namespace, self._name)
                    spec = lease.get("spec", {}) if lease else {}
                    if spec != seen:
                        seen, since = spec, time.monotonic()
                    expired = time.monotonic() - since > spec.get("leaseDurationSeconds", DURATION)
                    if expired or spec.get("holderIdentity") in (None, "", self.identity):
                        await self._write(lease, self.identity)
                        return lease["metadata"].get("annotations", {}).get(names.HANDOVER) if lease else None
            except (ApiError, TimeoutError) as error:
                if not isinstance(error, ApiError) or error.status != 409:
                    log.warning("cannot take the Lease", error=str(error) or "timed out")
            await asyncio.sleep(_LOOK_EVERY)

    async def keep(self) -> None:
        """Renews the Lease.

        Raises LeadershipLost once another process has held it. An outage in which none has is only a pause.
        """
        pause = _RENEW_EVERY
        while True:
            await asyncio.sleep(pause)
            try:
                async with asyncio.timeout(_CALL_TIMEOUT):
                    await self._renew()
                pause = _RENEW_EVERY
            except (ApiError, TimeoutError) as error:
                log.warning("cannot renew the Lease", error=str(error) or "timed out")
                pause = _LOOK_EVERY

    async def release(self, note: str | None = None) -> None:
        if self._held is None:
            return
        with contextlib.suppress(ApiError, TimeoutError, LeadershipLost):
            async with asyncio.timeout(_CALL_TIMEOUT):
                await self._write(await self._reread(), None, note)
        self._trusted_until = 0

    async def _renew(self) -> None:
        try:
            await self._write(self._held, self.identity)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            # A renewal whose answer was lost has moved the version on.
            await self._write(await self._reread(), self.identity)

    async def _reread(self) -> Json:
        lease = await self._client.find(Kind.LEASE, self._namespace, self._name)
        if lease is None or lease["spec"].get("holderIdentity") != self.identity:
            self._held, self._trusted_until = None, 0
            raise LeadershipLost(f"Another operator has taken the Lease {self._name}, or it was deleted.")
        return lease

    async def _write(self, lease: Json | None, holder: str | None, note: str | None = None) -> None:
        began, moment = time.monotonic(), now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = dict(lease.get("spec", {})) if lease else {}
        if holder and spec.get("holderIdentity") != holder:
            spec |= {"acquireTime": moment, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": holder, "leaseDurationSeconds": DURATION, "renewTime": moment}
        if lease:
            # A note is for the next leader alone, so taking the Lease removes it.
            annotations = lease["metadata"].get("annotations", {}) | {names.HANDOVER: note}
            kept = {"annotations": {key: value for key, value in annotations.items() if value is not None}}
            changed = {"metadata": lease["metadata"] | kept, "spec": spec}
            self._held = await self._client.replace(Kind.LEASE, lease | changed)
        else:
            metadata = {"name": self._name, "namespace": self._namespace}
            self._held = await self._client.create(Kind.LEASE, {"metadata": metadata, "spec": spec})
        self._trusted_until = began + _TRUSTED
