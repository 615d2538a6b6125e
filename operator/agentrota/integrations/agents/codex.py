"""Codex, through `codex exec` with a stream of JSON events."""

import json
import re
from datetime import UTC, datetime, timedelta

from agentrota.api.base import Json
from agentrota.api.conversation import Entry
from agentrota.api.step_outcomes import Tokens
from agentrota.integrations.agents import failures
from agentrota.integrations.agents.base import (
    TOKEN,
    AgentResult,
    Environment,
    Launch,
    StreamingAgent,
    arguments_text,
    content_text,
)

_STATUS = re.compile(r"status:? (\d{3})\b")
_RESET = re.compile(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", re.IGNORECASE)
_FAILED_SERVER = re.compile(r"MCP servers failed to initialize: ([\w-]+)")
_TOOLS = ("command_execution", "mcp_tool_call", "file_change", "web_search")


class Codex(StreamingAgent):
    title = "Codex"
    transcript = "codex/sessions/*/*/*/rollout-*-{}.jsonl"
    state_folders = ("codex/sessions",)

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        self._last_text = ""
        self._completed = False
        self._failure: str | None = None
        self._announced: set[str] = set()
        self._tool_states: set[str] = set()

    @staticmethod
    def is_prompt(stored: object) -> bool:
        """The role is not enough: Codex also stores its description of the environment as a user message."""
        match stored:
            case {"payload": {"item": {"type": "UserMessage"}}}:
                return True
        return False

    def launch(self) -> Launch:
        home, conversation = self.environment.state / "codex", self.resume_state.conversation
        command = ["codex", "exec", "--json", "--strict-config", "--skip-git-repo-check"]
        command += [*(["resume", conversation] if conversation else []), "-"]
        variables = {**self.environment.variables, "CODEX_HOME": str(home)}
        settings = "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in self._settings().items())
        return Launch(command, self.prompt, variables, {home / "config.toml": settings})

    def _settings(self) -> Json:
        environment, assignment = self.environment, self.assignment
        settings: Json = {
            "model_provider": "main",
            "model_providers": {"main": self._provider()},
            "approval_policy": "never",
            # The pod is the sandbox.
            "sandbox_mode": "danger-full-access",
            # That keeps the repository's settings out, and its AGENTS.md, which we pass on ourselves.
            "projects": {str(environment.folder): {"trust_level": "untrusted"}},
            "project_doc_max_bytes": 0,
            "developer_instructions": environment.instructions,
            # A login shell would reset PATH.
            "allow_login_shell": False,
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {"plugins": False, "apps": False, "unbounded_connection_retries": False},
            # Nobody would see these questions. ask_user takes their place.
            "tools": {"experimental_request_user_input": {"enabled": False}},
            "mcp_servers": self._servers(),
        }
        if not assignment.internet:
            settings["web_search"] = "disabled"
        if model := (assignment.model or "").strip().removeprefix("openai/"):
            settings["model"] = model
        if effort := assignment.effort:
            nearest = {"none": "low", "minimal": "low", "max": "xhigh" if model == "gpt-5.5" else "max"}
            settings["model_reasoning_effort"] = nearest.get(effort, effort)
        return settings

    def _provider(self) -> Json:
        variables = self.environment.variables
        url, key = f"{self.environment.gateway}/model/v1", TOKEN
        if not self.assignment.proxied:
            url = variables.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
            key = "CODEX_API_KEY" if "CODEX_API_KEY" in variables else "OPENAI_API_KEY"
        # About two minutes of retries, which outlasts a restart of the gateway.
        return {
            "name": "main",
            "base_url": url,
            "env_key": key,
            "wire_api": "responses",
            "stream_max_retries": 9,
        }

    def _servers(self) -> Json:
        common = {"bearer_token_env_var": TOKEN, "required": True, "omit_tools_from": ["deferred"]}
        return {name: {"url": url, **common} for name, url in self.tool_servers.items()}

    def read_event(self, event: Json) -> list[Entry]:
        match event:
            case {"type": "thread.started", "thread_id": str(conversation)}:
                self.resume_state = self.resume_state.but(conversation=conversation)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._last_text = text
                return [Entry(kind="text", text=text)]
            case {"type": "item.completed", "item": {"type": "error", "message": str(message)}}:
                return [Entry(kind="note", text=message)]
            case {"type": "item.started" | "item.completed", "item": dict(item)} if item["type"] in _TOOLS:
                return self._tool(item, event["type"] == "item.completed")
            case {"type": "error", "message": str(message)} if message.startswith("Reconnecting"):
                if failures.is_permanent(status := _status(message)) and " 1/" not in message[:20]:
                    self.permanent_failure = failures.api_error(
                        self.assignment, status, message.partition("(")[2][:-1]
                    )
                return [Entry(kind="note", text=message)]
            case {"type": "turn.completed", "usage": dict(usage)}:
                self._completed = True
                self._add_usage(usage)
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self._failure = message
        return []

    def _tool(self, item: Json, completed: bool) -> list[Entry]:
        match item["type"]:
            case "command_execution":
                name, text, output = "shell", item["command"], item.get("aggregated_output", "")
            case "mcp_tool_call":
                name, text = f"{item['server']}.{item['tool']}", arguments_text(item.get("arguments") or {})
                problem = (item.get("error") or {}).get("message")
                output = problem or content_text((item.get("result") or {}).get("content"))
            case "file_change":
                name, output = "edit", ""
                text = "\n".join(f"{change['kind']} {change['path']}" for change in item["changes"])
            case _:
                name, text, output = item["type"], item.get("query", ""), ""
        entries = [] if item["id"] in self._announced else [Entry(kind="tool", name=name, text=text)]
        self._announced.add(item["id"])
        if completed:
            self._tool_states.add(state := item.get("status", "completed"))
            entries.append(Entry(kind="output", text=output, failed=state != "completed"))
        return entries

    def _add_usage(self, usage: Json) -> None:
        """Codex reports totals for the whole conversation, so the earlier attempts are subtracted."""
        before = self.resume_state.tokens
        total = Tokens(
            input=usage["input_tokens"],
            cached=usage.get("cached_input_tokens", 0),
            output=usage["output_tokens"],
        )
        self.tokens = Tokens(**{name: max(0, count - getattr(before, name)) for name, count in total})
        self.resume_state = self.resume_state.but(tokens=total)

    @property
    def final_text(self) -> str:
        return self._last_text

    def result(self, code: int, now: datetime) -> AgentResult:
        if detail := self._failure:
            if "usage limit" in detail:
                message = f"The usage limit was reached. The agent said: {detail}"
                return AgentResult("UsageLimit", message, _reset_time(detail, now))
            if "Quota exceeded" in detail:
                return failures.no_credit(detail)
            if "Missing environment variable" in detail:
                return failures.no_key("OPENAI_API_KEY")
            return failures.api_error(self.assignment, _status(detail), _error_message(detail))
        if code or not self._completed:
            if failed := _FAILED_SERVER.search("\n".join(self._stderr_lines)):
                return failures.tool_server_failed(failed[1])
            return self._crash_result(code, "It had not finished. Send a message to go on.")
        return failures.all_denied() if self._tool_states == {"declined"} else AgentResult("Done")


def _status(message: str) -> int | None:
    """The HTTP status in an error message. Codex omits it from some, so it is inferred from their text."""
    if status := _STATUS.search(message):
        return int(status[1])
    # An error that arrives inside a stream never had one.
    if re.search(r"rate limit|too many requests", message, re.IGNORECASE):
        return 429
    if re.search(r"model.*(not exist|not found)", message):
        return 404
    return 400 if "invalid_request_error" in message else None


def _error_message(message: str) -> str:
    """Codex prints some API errors as raw JSON."""
    try:
        return str(json.loads(message)["error"]["message"])
    except (ValueError, LookupError, TypeError):
        return message


def _reset_time(message: str, now: datetime) -> datetime | None:
    """Codex prints it in local time, without the date if that is today's, and rounded down to the minute."""
    if not (found := _RESET.search(message)):
        return None
    day = f"{found[1]} {found[2]}" if found[1] else f"{now.astimezone():%b %d %Y}"
    try:
        moment = datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p").astimezone(UTC)
    except ValueError:
        return None
    return moment + timedelta(minutes=1)


def _toml(value: object) -> str:
    """Strings, numbers and lists are as in JSON, but for DEL and the escapes of surrogate pairs."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
