"""Runs the proxy on an event loop and a thread of its own.

Downloads keep a loop busy, and a model's request takes dozens of turns of its loop. On a shared loop it would
wait for every download at each of them. Encryption and sockets release the GIL, so a thread is enough.
"""

import asyncio
import contextlib
import socket
import ssl
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from ipaddress import ip_network

import h11
import uvloop
from cachetools import TTLCache

from agentrota.api.base import now
from agentrota.clients.records import Place
from agentrota.gateway.context import GatewayContext
from agentrota.gateway.proxy.urls.client_connection import ClientConnection
from agentrota.gateway.proxy.urls.errors import ProxyError
from agentrota.gateway.proxy.urls.permissions import Permissions
from agentrota.gateway.proxy.urls.session import ProxyContext, ProxySession
from agentrota.gateway.proxy.urls.tickets import read_ticket
from agentrota.gateway.proxy.urls.upstream import Upstream
from agentrota.gateway.steps.identity import Callers
from agentrota.gateway.tls.authority import SERVER_LIFETIME, Authority
from agentrota.rules.network.addresses import NOT_PUBLIC

# Each takes about 1 MB. uv opens 50 to a host.
_MAX_CONNECTIONS_PER_RUN = 128
_MAX_CONNECTIONS = 600
_TICKET_SECONDS = 10


class UrlProxy:
    def __init__(self, context: GatewayContext, callers: Callers) -> None:
        self._install, self._keyring = context.install, context.keyring
        self._permissions = Permissions(context, callers)
        self._certificates: TTLCache[tuple[Authority, str], ssl.SSLContext] = TTLCache(
            500, SERVER_LIFETIME.total_seconds() / 2
        )
        self._connections: Counter[Place] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopping = asyncio.Event()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        main_loop, started = asyncio.get_running_loop(), Future[None]()
        with ThreadPoolExecutor(1, "url-proxy") as thread:
            ended = main_loop.run_in_executor(thread, uvloop.run, self._run(main_loop, started))
            await asyncio.wait([ended, asyncio.wrap_future(started)], return_when=asyncio.FIRST_COMPLETED)
            if ended.done():
                ended.result()
            saving = asyncio.create_task(self._permissions.keep_saving())
            try:
                yield
            finally:
                self._loop.call_soon_threadsafe(self._stopping.set)
                await ended
                saving.cancel()
                await self._permissions.save()

    def take(self, connection: socket.socket) -> None:
        """Called on the main loop."""
        self._loop.call_soon_threadsafe(self._start, connection)

    async def drain(self, seconds: float) -> None:
        """Waits for the requests that are under way."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._context.under_way:  # noqa: ASYNC110 (another thread empties it)
                    await asyncio.sleep(0.1)

    async def _run(self, main_loop: asyncio.AbstractEventLoop, started: Future[None]) -> None:
        install, self._loop = self._install, asyncio.get_running_loop()
        # Through the gateway, mode Internet must reach no more than the pod's NetworkPolicy lets it.
        private = [ip_network(each) for ranges in NOT_PUBLIC.values() for each in ranges]
        public_only = install.but(blocked_ranges=[*install.blocked_ranges, *private])
        async with Upstream(install) as named, Upstream(install, direct=public_only) as internet:
            self._context = ProxyContext(
                self._permissions, main_loop, named, internet, self._server_context, set()
            )
            started.set_result(None)
            await self._stopping.wait()

    def _start(self, connection: socket.socket) -> None:
        task = asyncio.create_task(self._serve(connection))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, connection: socket.socket) -> None:
        # A pod may hang up, fall silent or send nonsense at any point.
        with contextlib.suppress(OSError, EOFError, asyncio.LimitOverrunError, h11.ProtocolError):
            reader, writer = await self._handshake(connection)
            with contextlib.closing(writer):
                line = await asyncio.wait_for(reader.readuntil(b"\n"), _TICKET_SECONDS)
                try:
                    await self._admit(line.decode(errors="replace").strip(), reader, writer)
                except ProxyError as error:
                    client = ClientConnection(reader, writer)
                    if await client.next_request():
                        await client.send_error(error)

    async def _handshake(
        self, connection: socket.socket
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        reader, opened = asyncio.StreamReader(), self._loop.create_future()
        # With a callback, the writer knows that it is the server's side when it starts TLS again.
        protocol = asyncio.StreamReaderProtocol(reader, lambda _, writer: opened.set_result(writer))
        await self._loop.connect_accepted_socket(
            lambda: protocol,
            connection,
            ssl=self._keyring.server_context,
            ssl_handshake_timeout=_TICKET_SECONDS,
        )
        return reader, await opened

    async def _admit(self, text: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if (ticket := read_ticket(text, self._keyring.authorities)) is None:
            raise ProxyError(403, "This gateway did not issue the pod's ticket.")
        place = ticket.caller.place
        if self._connections[place] >= _MAX_CONNECTIONS_PER_RUN:
            raise ProxyError(
                429, f"This run has {_MAX_CONNECTIONS_PER_RUN} connections open. Use fewer at once."
            )
        if self._connections.total() >= _MAX_CONNECTIONS:
            raise ProxyError(503, f"The gateway has {_MAX_CONNECTIONS} connections open. Try again.")
        self._connections += Counter([place])
        try:
            await ProxySession(self._context, ticket, (reader, writer)).serve()
        finally:
            self._connections -= Counter([place])

    def _server_context(self, authority: Authority, host: str) -> ssl.SSLContext:
        """It ends a handshake that asks for another name than the CONNECT did."""

        def check_name(_connection: object, name: str | None, _context: object) -> int | None:
            agrees = name is None or name.lower().removesuffix(".") == host
            return None if agrees else ssl.ALERT_DESCRIPTION_UNRECOGNIZED_NAME

        if (context := self._certificates.get((authority, host))) is None:
            context = self._certificates[authority, host] = authority.server_context(host, now())
            context.sni_callback = check_name
        return context
