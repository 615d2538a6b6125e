"""Any agent that speaks version 1 of the Agent Client Protocol: JSON-RPC on its stdin and stdout.

An attempt sends three requests, each once the one before is answered: initialize, then session/load or
session/new, then session/prompt.
"""

import json
from datetime import datetime
from pathlib import Path

from agentrota.api.base import Json
from agentrota.api.conversation import Entry
from agentrota.integrations.agents import failures
from agentrota.integrations.agents.acp_updates import UpdateReader
from agentrota.integrations.agents.base import TOKEN, AgentResult, Environment, Launch, StreamingAgent
from agentrota.integrations.agents.command import model_variables

_VERSION = 1
_METHOD_NOT_FOUND, _AUTHENTICATION_REQUIRED = -32601, -32000
_STATE_FOLDER = "acp"
_TOOLS_AS_COMMANDS = (
    "The tools that are named above are shell commands for you: `agentrota-session ask TEXT`, `skip TEXT`, "
    "`describe TITLE BODY`, `attach FILE`, `comment TEXT`, `review SUMMARY --line FILE:LINE TEXT`, "
    "`issue TITLE BODY` and `labels LABEL...`, each after agentrota-session."
)


class AcpAgent(StreamingAgent):
    title = "The agent"
    state_folders = (_STATE_FOLDER,)
    interactive = True

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        self._updates = UpdateReader()
        self._outgoing: list[Json] = []
        self._request_id, self._method = 0, ""
        self._has_http_tools = False
        self._session: str | None = None
        self._result: AgentResult | None = None

    def launch(self) -> Launch:
        folder = self.environment.state / _STATE_FOLDER
        variables = model_variables(self.environment) | {"AGENTROTA_STATE": str(folder)}
        return self._launch(self.assignment.command or [], variables, {folder / ".keep": ""})

    def _launch(self, command: list[str], variables: dict[str, str], files: dict[Path, str]) -> Launch:
        self._request("initialize", protocolVersion=_VERSION, clientCapabilities={})
        return Launch(command, "", variables, files)

    def take_input(self) -> bytes:
        messages, self._outgoing = self._outgoing, []
        return "".join(json.dumps({"jsonrpc": "2.0", **each}) + "\n" for each in messages).encode()

    @property
    def is_finished(self) -> bool:
        return self._result is not None

    def _request(self, method: str, **params: object) -> None:
        self._request_id, self._method = self._request_id + 1, method
        self._outgoing.append({"id": self._request_id, "method": method, "params": params})

    def read_event(self, event: Json) -> list[Entry]:
        match event:
            # Updates before the prompt only replay the conversation so far.
            case {"method": "session/update", "params": {"sessionId": session, "update": dict(update)}}:
                if self._method != "session/prompt" or session != self._session or self._result:
                    return []
                entries = self._updates.read(update)
                # Only now is the agent sure to have stored the prompt.
                if self._updates.has_begun and self.resume_state.conversation != session:
                    self.resume_state = self.resume_state.but(conversation=session)
                return entries
            case {"method": "session/request_permission", "id": number, "params": dict(params)}:
                self._outgoing.append({"id": number, "result": {"outcome": _permit(params.get("options"))}})
            case {"method": str(), "id": number}:
                error = {"code": _METHOD_NOT_FOUND, "message": "Method not found"}
                self._outgoing.append({"id": number, "error": error})
            case {"id": self._request_id, "error": dict(error)}:
                return self._refused(error)
            case {"id": self._request_id, "result": result}:
                return self._answered(result if isinstance(result, dict) else {})
        return []

    def _answered(self, result: Json) -> list[Entry]:
        match self._method, result:
            case "initialize", {"protocolVersion": version} if version == _VERSION:
                return self._open_session(result.get("agentCapabilities") or {})
            case "session/load", _:
                self._send_prompt(str(self.resume_state.conversation), self.assignment.prompt)
            case "session/new", {"sessionId": str(session)}:
                self._send_prompt(session, self._first_prompt())
            case "session/prompt", {"stopReason": "end_turn"}:
                self._result = AgentResult("Done")
            case "session/prompt", _:
                reason = result.get("stopReason")
                self._fail(
                    f"{self.title} stopped before it had finished ({reason}). Send a message to go on."
                )
            case _:
                self._fail(
                    f"{self.title} did not answer {self._method} as version {_VERSION} of the Agent Client "
                    "Protocol requires. Check spec.agent.command."
                )
        return self.last_entries()

    def _refused(self, error: Json) -> list[Entry]:
        if self._method == "session/load":
            return self._start_again()
        detail = str(error.get("message")).removeprefix("Internal error: ")
        if error.get("code") == _AUTHENTICATION_REQUIRED:
            self._result = failures.no_key("the agent's own variable")
        else:
            self._result = self._failure(detail)
        return self.last_entries()

    def _failure(self, detail: str) -> AgentResult:
        """The protocol has no place for an HTTP status, so only the text tells what went wrong."""
        if known := failures.from_text(self.assignment, detail):
            return known
        return AgentResult("AgentFailed", f"{self.title} gave up. Send a message to go on. It said: {detail}")

    def _fail(self, message: str) -> None:
        self._result = AgentResult("AgentFailed", message)

    def _open_session(self, capabilities: Json) -> list[Entry]:
        self._has_http_tools = bool((capabilities.get("mcpCapabilities") or {}).get("http"))
        if self.assignment.tool_servers and not self._has_http_tools:
            self._fail(f"{self.title} cannot use MCP servers over HTTP. Remove spec.agent.mcpServers.")
        elif not self.resume_state.conversation:
            self._request("session/new", **self._session_params())
        elif capabilities.get("loadSession"):
            self._request("session/load", sessionId=self.resume_state.conversation, **self._session_params())
        else:
            return self._start_again()
        return []

    def _start_again(self) -> list[Entry]:
        self.resume_state = self.resume_state.but(conversation=None)
        self._request("session/new", **self._session_params())
        note = f"{self.title} cannot resume its conversation, so it gets the task and all messages again."
        return [Entry(kind="note", text=note)]

    def _session_params(self) -> Json:
        headers = [{"name": "Authorization", "value": f"Bearer {self.environment.variables[TOKEN]}"}]
        servers = [
            {"type": "http", "name": name, "url": url, "headers": headers}
            for name, url in self.tool_servers.items()
        ]
        return {"cwd": str(self.environment.folder), "mcpServers": servers if self._has_http_tools else []}

    def _first_prompt(self) -> str:
        """The protocol has no system prompt, so the instructions come before the task."""
        tools = "" if self._has_http_tools else _TOOLS_AS_COMMANDS
        return "\n\n".join(filter(None, [self.environment.instructions, tools, self.assignment.full_prompt]))

    def _send_prompt(self, session: str, text: str) -> None:
        self._session = session
        # An agent would run a prompt such as /init as one of its commands.
        if text.lstrip().startswith("/"):
            text = f"Message:\n{text}"
        self._request("session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}])

    def last_entries(self) -> list[Entry]:
        return self._updates.flush()

    @property
    def final_text(self) -> str:
        return self._updates.last_text

    def result(self, code: int, now: datetime) -> AgentResult:
        if self._result is None and self._method == "initialize":
            return self._crash_result(code, "It never answered. Check that spec.agent.command speaks ACP.")
        return self._result or self._crash_result(code, "It had not finished. Send a message to go on.")


def _permit(options: list[Json] | None) -> Json:
    """The pod is the sandbox, so everything is allowed."""
    for kind in ("allow_once", "allow_always"):
        for option in options or ():
            if option.get("kind") == kind:
                return {"outcome": "selected", "optionId": option.get("optionId")}
    return {"outcome": "cancelled"}
