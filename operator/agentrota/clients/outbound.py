"""The HTTP client for addresses that an Automation supplies, with the install's proxy, CA and blocks."""

import asyncio
import functools
import http.cookiejar
import socket
import ssl
import urllib.request
from collections.abc import Iterable

import httpcore
import httpx

from agentrota.api.install import Install
from agentrota.api.network import Outbound
from agentrota.rules.network.addresses import refusal

_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=100)


class BlockedAddress(httpx.ConnectError):
    """The host resolves to an address that is off limits. The message holds no URL."""


async def permitted_addresses(host: str, install: Install) -> list[str]:
    """Resolves the host, and raises BlockedAddress if it is off limits. Empty if it does not resolve here."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        return []
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    for address in addresses:
        if why := refusal(address, install.blocked_ranges):
            raise BlockedAddress(f"The host {host} is refused: {why}. Use another address.")
    return addresses


class _CheckedBackend(httpcore.AnyIOBackend):
    """Connects to the same IP address that was checked, which rules out DNS rebinding."""

    def __init__(self, install: Install) -> None:
        self._install = install

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        failure: Exception = httpcore.ConnectError(f"The host {host} does not resolve.")
        for address in await permitted_addresses(host, self._install):
            try:
                return await super().connect_tcp(address, port, timeout, local_address, socket_options)
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                failure = error
        raise failure


@functools.cache
def trusted_authorities(ca_bundle: str | None) -> ssl.SSLContext:
    trust = ssl.create_default_context()
    if ca_bundle:
        trust.load_verify_locations(cadata=ca_bundle)
    return trust


def bypasses_proxy(host: str, outbound: Outbound) -> bool:
    """Whether the host is reached directly, and not through the install's outbound proxy."""
    no_proxy = {"no": ",".join(outbound.no_proxy)}
    return not outbound.proxy_url or urllib.request.proxy_bypass_environment(host, no_proxy)  # type: ignore[attr-defined]


class _Transport(httpx.AsyncBaseTransport):
    def __init__(self, install: Install) -> None:
        trust = trusted_authorities(install.outbound.ca_bundle)
        proxy = install.outbound.proxy_url
        self._install = install
        self._proxied = httpx.AsyncHTTPTransport(verify=trust, proxy=proxy, limits=_LIMITS) if proxy else None
        self._direct = httpx.AsyncHTTPTransport(verify=trust, limits=_LIMITS)
        # httpx has no argument for httpcore's backend.
        self._direct._pool._network_backend = _CheckedBackend(install)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        host = request.url.host
        if self._proxied is None or bypasses_proxy(host, self._install.outbound):
            return await self._direct.handle_async_request(request)
        # Behind a proxy a name often resolves only there, and then the proxy's own rules decide.
        await permitted_addresses(host, self._install)
        return await self._proxied.handle_async_request(request)

    async def aclose(self) -> None:
        await self._direct.aclose()
        if self._proxied:
            await self._proxied.aclose()


def outbound_client(install: Install) -> httpx.AsyncClient:
    """Returns a client that follows no redirect and keeps no cookie, since it serves every namespace."""
    client = httpx.AsyncClient(
        transport=_Transport(install), timeout=30, trust_env=False, headers={"User-Agent": "agentrota"}
    )
    client.cookies.jar.set_policy(http.cookiejar.DefaultCookiePolicy(allowed_domains=()))
    return client
