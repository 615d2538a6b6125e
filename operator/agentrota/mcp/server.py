"""The MCP server's two transports: stdio with the user's kubeconfig, and HTTP with the caller's
bearer token.
"""

import contextlib
import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.mcpserver.tools import Tool
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from agentrota import actions
from agentrota.api.base import Json
from agentrota.clients.kube import Client
from agentrota.mcp import tools
from agentrota.mcp.tools import ToolCaller

MAX_REQUEST_BYTES = 1024 * 1024

_INSTRUCTIONS = (
    "agentrota runs coding agents unattended. An Automation is a prompt and what starts it. "
    "To give a new one repositories, keys, tools or delivery channels, find one that has them with "
    "automation_list and name it as `like`. Only a person can apply a run's changes and proposals, "
    "with `agentrota diff RUN` and `agentrota apply RUN`. Pass on any warning in an answer."
)


def _tool(function: Callable[..., Awaitable[Json]], *, reads: bool = False, destroys: bool = False) -> Tool:
    @functools.wraps(function)
    async def explained(**arguments: Any) -> Json:
        try:
            return await function(**arguments)
        except actions.ActionError as error:
            raise ToolError(error.message) from None

    tool = Tool.from_function(
        explained,
        description=" ".join((inspect.getdoc(function) or "").split()),
        annotations=ToolAnnotations(read_only_hint=reads, destructive_hint=destroys),
    )
    # The SDK drops an argument that it does not know, and the caller would believe that it was set.
    arguments = tool.fn_metadata.arg_model
    arguments.model_config["extra"] = "forbid"
    arguments.model_rebuild(force=True)
    tool.parameters["additionalProperties"] = False
    return tool


def _server(caller_of: Callable[[Any], ToolCaller]) -> MCPServer[Any]:
    return MCPServer(
        "agentrota",
        instructions=_INSTRUCTIONS,
        version=version("agentrota"),
        log_level=None,
        subscriptions=False,
        lifespan=lambda _: contextlib.nullcontext(caller_of),
        tools=[
            _tool(tools.automation_list, reads=True),
            _tool(tools.automation_create),
            _tool(tools.automation_update, destroys=True),
            _tool(tools.automation_pause),
            _tool(tools.automation_rotate, destroys=True),
            _tool(tools.automation_delete, destroys=True),
            _tool(tools.automation_run),
            _tool(tools.automation_runs, reads=True),
            _tool(tools.memory_refresh_run),
        ],
    )


async def serve_stdio(client: Client, namespace: str) -> None:
    await _server(lambda _: ToolCaller(client, namespace)).run_stdio_async()


@dataclass(frozen=True)
class _SignedIn:
    """ASGI middleware that admits only requests with a token that the API server accepts."""

    client: Client
    inner: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            scope = {**scope, "agentrota.caller": await self._caller(Request(scope))}
        except actions.ActionError as error:
            headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {"Allow": "POST"}
            await JSONResponse({"message": error.message}, error.status, headers)(scope, receive, send)
        else:
            await self.inner(scope, receive, send)

    async def _caller(self, request: Request) -> ToolCaller:
        scheme, _, token = request.headers.get("authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer" or not (token.isascii() and token.isprintable()) or not token:
            raise actions.ActionError("Send your Kubernetes token as `Authorization: Bearer TOKEN`.", 401)
        # A GET would hold a stream open on which nothing is ever sent.
        if request.method != "POST":
            raise actions.ActionError("This server keeps no session. Use POST.", 405)
        client = self.client.as_caller(token.strip())
        await actions.whoami(client)
        return ToolCaller(client, request.query_params.get("namespace"))


@contextlib.asynccontextmanager
async def http_app(client: Client) -> AsyncIterator[ASGIApp]:
    """Serves the path /mcp. It keeps no session, so any replica can answer, and never acts as `client`."""
    server = _server(lambda request: request.scope["agentrota.caller"])
    app = server.streamable_http_app(
        json_response=True,
        stateless_http=True,
        max_request_body_size=MAX_REQUEST_BYTES,
        # The gateway answers under any name, and no web page has any business here.
        transport_security=TransportSecuritySettings(validate_host=False),
    )
    async with server.session_manager.run():
        yield _SignedIn(client, app)
