"""Serves the agent's tools over MCP, on the pod's loopback.

The agent waits for this server before its first request, so it is a thread on the standard library: the MCP
SDK takes over a second to load, and Codex spends two on closing a server on stdio.
"""

import contextlib
import json
import secrets
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from typing import Any

from agentrota.api.base import Json
from agentrota.runner.turn.tools.tool import ToolRefusal
from agentrota.runner.turn.tools.toolbox import Toolbox

_VERSIONS = ("2025-03-26", "2025-06-18", "2025-11-25")


class SessionToolServer(socketserver.ThreadingTCPServer):
    """Serves until the process ends."""

    daemon_threads = True

    def __init__(self, toolbox: Toolbox) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._toolbox = toolbox
        self.path = f"/{secrets.token_hex(16)}"
        self.url = f"http://127.0.0.1:{self.server_address[1]}{self.path}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, method: str, parameters: Json) -> Json:
        match method, parameters:
            case "initialize", {"protocolVersion": wanted}:
                version = wanted if wanted in _VERSIONS else _VERSIONS[-1]
                about = {"name": "agentrota", "version": "1"}
                return {
                    "result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
                }
            case "tools/list", _:
                offered = (each for each in self._toolbox.tools.values() if not each.unavailable)
                return {"result": {"tools": [each.listed() for each in offered]}}
            case "tools/call", {"name": str(name)} if name in self._toolbox.tools:
                return {"result": self._call(name, parameters.get("arguments") or {})}
            case "ping", _:
                return {"result": {}}
        return {"error": {"code": -32601, "message": "There is no such method or tool."}}

    def _call(self, name: str, arguments: Json) -> Json:
        try:
            return {"content": [{"type": "text", "text": self._toolbox.call(name, arguments)}]}
        except ToolRefusal as refusal:
            return {"content": [{"type": "text", "text": str(refusal)}], "isError": True}


class _Handler(BaseHTTPRequestHandler):
    server: SessionToolServer

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._send(405 if self.path == self.server.path else 404)

    def do_POST(self) -> None:
        if self.path != self.server.path:
            return self._send(404)
        try:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if "id" not in request:
                return self._send(202)
            reply = self.server.answer(request["method"], request.get("params") or {})
        except (ValueError, LookupError, TypeError, AttributeError):
            return self._send(400)
        return self._send(200, json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode())

    def _send(self, status: int, body: bytes = b"") -> None:
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(body)
