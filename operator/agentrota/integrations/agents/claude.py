"""Claude Code, in print mode with a stream of JSON events."""

import json
import signal
from datetime import UTC, datetime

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

# These would outlive the pod, or move the work out of the folder whose diff is recorded.
_UNSUPPORTED_TOOLS = (
    "CronCreate",
    "CronDelete",
    "CronList",
    "ScheduleWakeup",
    "EnterWorktree",
    "ExitWorktree",
)
_WEB_TOOLS = ("WebSearch", "WebFetch")
# With any of these variables, Claude Code would bypass the gateway.
_OTHER_CREDENTIALS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    *("ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"),
)
_OTHER_PROVIDERS = (
    *(
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_MANTLE",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
    ),
)
_DEFAULTS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    # The pod is the sandbox.
    "IS_SANDBOX": "1",
    # Only session.timeout ends the wait for a background command.
    "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "0",
}
_BACKGROUND_INSTRUCTION = (
    "Your turn lasts until every background command has ended. "
    "Before your final answer, stop any that would not end by itself, such as a server."
)


class ClaudeCode(StreamingAgent):
    title = "Claude Code"
    # After SIGTERM it exits without reporting its cost.
    stop_signal = signal.SIGINT
    transcript = "claude/projects/*/{}.jsonl"
    state_folders = ("claude/projects",)
    skills_folder = "claude/skills"

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        self._result_event: Json | None = None
        self._last_text = ""
        self._error = ""
        self._usage_limit: Json | None = None
        self._a_tool_worked = False

    @staticmethod
    def is_prompt(stored: object) -> bool:
        match stored:
            case {"type": "user"}:
                return True
        return False

    def launch(self) -> Launch:
        environment, assignment = self.environment, self.assignment
        servers, instructions = environment.scratch / "mcp.json", environment.scratch / "instructions.md"
        command = [
            "claude",
            "--print",
            "--input-format=stream-json",
            "--output-format=stream-json",
            "--verbose",
        ]
        command += ["--permission-mode=bypassPermissions"]
        # A repository's own settings could run hooks, and send the key elsewhere.
        command += ["--setting-sources=user", "--strict-mcp-config", f"--mcp-config={servers}"]
        command += [f"--append-system-prompt-file={instructions}"]
        command += [
            "--disallowedTools=" + ",".join(_UNSUPPORTED_TOOLS + (() if assignment.internet else _WEB_TOOLS))
        ]
        variables = {
            **_DEFAULTS,
            **environment.variables,
            "CLAUDE_CONFIG_DIR": str(environment.state / "claude"),
        }
        if assignment.model:
            command += [f"--model={assignment.model.strip().removeprefix('anthropic/')}"]
        if assignment.effort:
            command += [
                f"--effort={'low' if assignment.effort in ('none', 'minimal') else assignment.effort}"
            ]
        if assignment.effort == "none":
            variables["MAX_THINKING_TOKENS"] = "0"
        if self.resume_state.conversation:
            command += [f"--resume={self.resume_state.conversation}"]
        if assignment.proxied:
            variables = {k: v for k, v in variables.items() if k not in _OTHER_CREDENTIALS + _OTHER_PROVIDERS}
            variables |= self._gateway_variables()
        system_prompt = "\n\n".join(filter(None, [_BACKGROUND_INSTRUCTION, environment.instructions]))
        files = {servers: json.dumps({"mcpServers": self._servers()}), instructions: system_prompt}
        # Without client_composed, /clear in a prompt is a command, and @path attaches that file.
        message = {
            "type": "user",
            "message": {"role": "user", "content": self.prompt},
            "client_composed": True,
        }
        return Launch(command, json.dumps(message) + "\n", variables, files)

    def _gateway_variables(self) -> dict[str, str]:
        """Claude Code is told which cloud it calls, since each has its own model names and features."""
        url, token = f"{self.environment.gateway}/model", self.environment.variables[TOKEN]
        match self.assignment.provider:
            case "Bedrock":
                return {
                    "CLAUDE_CODE_USE_BEDROCK": "1",
                    "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
                    "ANTHROPIC_BEDROCK_BASE_URL": url,
                    "ANTHROPIC_AUTH_TOKEN": token,
                    "AWS_REGION": str(self.assignment.region),
                }
            case "Vertex":
                return {
                    "CLAUDE_CODE_USE_VERTEX": "1",
                    "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
                    "ANTHROPIC_VERTEX_BASE_URL": f"{url}/v1",
                    "ANTHROPIC_AUTH_TOKEN": token,
                    "ANTHROPIC_VERTEX_PROJECT_ID": str(self.assignment.project),
                    "CLOUD_ML_REGION": str(self.assignment.region),
                }
            case "Azure":
                return {
                    "CLAUDE_CODE_USE_FOUNDRY": "1",
                    "ANTHROPIC_FOUNDRY_BASE_URL": url,
                    "ANTHROPIC_FOUNDRY_API_KEY": token,
                }
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": token}

    def _servers(self) -> Json:
        common = {"type": "http", "headers": {"Authorization": f"Bearer ${{{TOKEN}}}"}, "alwaysLoad": True}
        return {name: {"url": url, **common} for name, url in self.tool_servers.items()}

    def read_event(self, event: Json) -> list[Entry]:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(conversation)}:
                self.resume_state = self.resume_state.but(conversation=conversation)
                for server in event.get("mcp_servers", []):
                    if server["status"] in ("failed", "needs-auth"):
                        self.permanent_failure = failures.tool_server_failed(server["name"])
            case {"type": "system", "subtype": "api_retry", "attempt": int(attempt)}:
                status, error = event.get("error_status"), str(event.get("error"))
                if failures.is_permanent(status) and attempt > 1:
                    self.permanent_failure = failures.api_error(self.assignment, status, f"{status} {error}")
                return [
                    Entry(kind="note", text=f"The model's API failed ({status or error}). Retry {attempt}.")
                ]
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                self._usage_limit = limit if limit.get("status") == "rejected" else None
            case {"type": "assistant", "error": str(error)}:
                self._error = error
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                return [entry for block in blocks if (entry := self._entry(block, event))]
            case {"type": "result"}:
                self._result_event = event
                self._add_usage(event.get("model_usage_since_last_result") or {})
        return []

    def _entry(self, block: Json, event: Json) -> Entry | None:
        match block:
            case {"type": "text", "text": str(text)} if event["type"] == "assistant":
                if not event.get("parent_tool_use_id"):
                    self._last_text = text
                return Entry(kind="text", text=text)
            case {"type": "tool_use", "name": str(name), "input": dict(given)}:
                text = given["command"] if name == "Bash" and "command" in given else arguments_text(given)
                return Entry(
                    kind="tool", name=name.removeprefix("mcp__").replace("__", ".", 1), text=str(text)
                )
            case {"type": "tool_result"}:
                failed = bool(block.get("is_error"))
                self._a_tool_worked |= not failed
                return Entry(kind="output", text=content_text(block.get("content")), failed=failed)
        return None

    def _add_usage(self, by_model: Json) -> None:
        for usage in by_model.values():
            before, cached = self.tokens or Tokens(), usage.get("cacheReadInputTokens", 0)
            read = usage.get("inputTokens", 0) + usage.get("cacheCreationInputTokens", 0) + cached
            written = usage.get("outputTokens", 0)
            self.tokens = Tokens(
                input=before.input + read, cached=before.cached + cached, output=before.output + written
            )
            self.cost_usd = (self.cost_usd or 0) + usage.get("costUSD", 0)

    @property
    def final_text(self) -> str:
        return self._last_text

    def result(self, code: int, now: datetime) -> AgentResult:
        result_event = self._result_event
        if result_event and result_event.get("is_error"):
            return self._failure(result_event)
        if code or not result_event:
            return self._crash_result(code, "It had not finished. Send a message to go on.")
        if result_event.get("permission_denials") and not self._a_tool_worked:
            return failures.all_denied()
        if not (self.tokens and self.tokens.output):
            return AgentResult(
                "AgentFailed", "Claude Code ended without any output from the model. Check the prompt."
            )
        return AgentResult("Done")

    def _failure(self, result_event: Json) -> AgentResult:
        detail = str(
            result_event.get("result")
            or " ".join(result_event.get("errors") or [])
            or result_event.get("subtype")
        )
        status = result_event.get("api_error_status")
        if self._usage_limit and self._error == "rate_limit":
            resets = self._usage_limit.get("resetsAt")
            resets_at = datetime.fromtimestamp(resets, UTC) if resets else None
            return AgentResult(
                "UsageLimit", f"The usage limit was reached. The agent said: {detail}", resets_at
            )
        if self._error == "billing_error" and status != 402:
            return failures.no_credit(detail)
        if self._error == "authentication_failed" and not status and not self.assignment.proxied:
            return failures.no_key("CLAUDE_CODE_OAUTH_TOKEN")
        if self._error:
            return failures.api_error(self.assignment, status, detail)
        return AgentResult("AgentFailed", f"Claude Code gave up. Send a message to go on. It said: {detail}")
