"""A port on the pod's loopback whose connections go on to the gateway, inside TLS.

Tools differ in whether they can reach a proxy over TLS, log in to one or trust another CA for it. All of them
can use plain HTTP on loopback. `api.tls` has the gateway's side.
"""

import contextlib
import socket
import ssl
import threading
import time
from typing import TYPE_CHECKING

from agentrota.api import tls

if TYPE_CHECKING:
    from asyncio import StreamReader, StreamWriter

_CHUNK_BYTES = 256 << 10
_CONNECT_SECONDS = 2
# Long enough for a restart of the gateway, and for every replica to learn of a new CA.
_PATIENCE_SECONDS = 60


def client_context(ca_certificate: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=ca_certificate)
    return context


class Forwarder:
    """Serves until the process ends. It leads to the gateway's proxy with a ticket, and else to its API."""

    def __init__(self, gateway: tuple[str, int], ca_certificate: str, ticket: str | None = None) -> None:
        self._gateway, self._ticket = gateway, ticket
        self._context, self._name = client_context(ca_certificate), tls.gateway_name(ca_certificate)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        # Imported here, so that the agent's start does not wait for them.
        import asyncio

        import uvloop

        async def serve() -> None:
            await (
                await asyncio.start_server(self._forward, sock=self._listener, backlog=512)
            ).serve_forever()

        uvloop.run(serve())

    async def _forward(self, reader: "StreamReader", writer: "StreamWriter") -> None:
        import asyncio

        with contextlib.closing(writer), contextlib.suppress(OSError):
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            far_reader, far_writer = await self._connect_patiently()
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    async def _connect_patiently(self) -> tuple["StreamReader", "StreamWriter"]:
        import asyncio

        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                reader, writer = await asyncio.wait_for(
                    asyncio.open_connection(*self._gateway), _CONNECT_SECONDS
                )
                writer.write(tls.PROXY_GREETING if self._ticket else b"")
                await writer.start_tls(self._context, server_hostname=self._name)
            except OSError:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.25)
            else:
                writer.write(f"{self._ticket}\n".encode() if self._ticket else b"")
                return reader, writer


async def _copy(reader: "StreamReader", writer: "StreamWriter") -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while chunk := await reader.read(_CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
