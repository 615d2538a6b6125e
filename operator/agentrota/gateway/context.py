"""The clients and settings that all of the gateway's ports share."""

import asyncio
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakValueDictionary

import httpx

from agentrota.api.base import Json
from agentrota.api.install import Install
from agentrota.api.steps import Awaited
from agentrota.clients import kube
from agentrota.clients.records import Place, Store
from agentrota.clients.single_flight import SingleFlight
from agentrota.gateway.tls.keyring import Keyring
from agentrota.gateway.webhooks.precheck import Precheck


@dataclass(frozen=True)
class GatewayContext:
    install: Install
    client: kube.Client
    store: Store
    pools: Sequence[httpx.AsyncClient]
    """Several, since the time that httpx takes over a request grows with the square of its connections."""
    precheck: Precheck
    keyring: Keyring
    awaited: WeakValueDictionary[tuple[Place, str, Awaited], asyncio.Event] = field(
        default_factory=WeakValueDictionary
    )
    """The steps whose outcome or cache report a request is waiting for."""
    stopping: asyncio.Event = field(default_factory=asyncio.Event)

    def wake_waiting(self, place: Place, key: str, stored: Awaited) -> None:
        if awaited := self.awaited.get((place, key, stored)):
            awaited.set()

    def http(self, user: Hashable) -> httpx.AsyncClient:
        """Returns the same HTTP client each time for one `user`, so that its connections are reused."""
        return self.pools[hash(user) % len(self.pools)]

    def serves(self, namespace: str) -> bool:
        return not self.install.namespaces or namespace in self.install.namespaces

    async def install_id(self) -> str:
        """Names this install in a record store that several may share.

        It differs between clusters, and stays the same over an uninstall and an install.
        """
        namespace = await self._namespaces.recent(self.install.namespace)
        # A gateway that was started by hand may have no namespace of its own.
        return f"{self.install.name}-{namespace['metadata']['uid'] if namespace else 'local'}"

    @cached_property
    def _namespaces(self) -> SingleFlight[Json | None, str]:
        return SingleFlight(lambda name: self.client.find(kube.Kind.NAMESPACE, None, name), keep=3600)
