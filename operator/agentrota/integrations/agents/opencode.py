"""OpenCode, through its Agent Client Protocol mode."""

import json
import re

from agentrota.api.base import Json
from agentrota.api.conversation import Entry
from agentrota.integrations.agents import failures
from agentrota.integrations.agents.acp import AcpAgent
from agentrota.integrations.agents.base import TOKEN, Launch
from agentrota.integrations.agents.providers import CLOUDS

_STATE_FOLDER = "opencode"
_SWITCHES = (
    *("OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_DEFAULT_PLUGINS", "OPENCODE_DISABLE_LSP_DOWNLOAD"),
    # These keep out the worktree's settings, skills and AGENTS.md. We pass on the commit's instructions.
    *("OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_EXTERNAL_SKILLS"),
    "OPENCODE_PURE",
)
# OpenCode's name for a provider, and the package in its program that speaks that API.
_MESSAGES = ("anthropic", "@ai-sdk/anthropic")
_RESPONSES = ("openai", "@ai-sdk/openai")
_CHAT_COMPLETIONS = ("gateway", "@ai-sdk/openai-compatible")
_MODEL_ERROR = re.compile(r'message="stream error".* error\.error="(?:AI_\w+: )?(.*)"')


class OpenCode(AcpAgent):
    title = "OpenCode"
    state_folders = (_STATE_FOLDER,)

    def launch(self) -> Launch:
        environment = self.environment
        folder, instructions = environment.state / _STATE_FOLDER, environment.scratch / "instructions.md"
        settings = self._settings() | {"instructions": [str(instructions)]}
        variables = dict.fromkeys(_SWITCHES, "1") | dict(environment.variables)
        variables |= {
            "OPENCODE_DB": str(folder / "sessions.db"),
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        }
        command = ["opencode", "acp", "--print-logs", "--log-level=ERROR"]
        return self._launch(
            command, variables, {instructions: environment.instructions, folder / ".keep": ""}
        )

    def _settings(self) -> Json:
        web = "allow" if self.assignment.internet else "deny"
        settings: Json = {
            "model": (self.assignment.model or "").strip(),
            # Nobody would see a question. ask_user takes its place.
            "permission": {"*": "allow", "question": "deny", "webfetch": web, "websearch": web},
            # A title costs a request, and a snapshot a copy of the worktree.
            "agent": {"title": {"disable": True}},
            "snapshot": False,
            "share": "disabled",
            "autoupdate": False,
        }
        return settings | self._gateway_settings(settings["model"]) if self.assignment.proxied else settings

    def _gateway_settings(self, model: str) -> Json:
        provider, effort = self.assignment.provider, self.assignment.effort
        options: Json
        if provider == "Anthropic" or (provider in CLOUDS and "claude" in model.lower()):
            (name, package), options = (
                _MESSAGES,
                {"effort": "low" if effort in ("none", "minimal") else effort},
            )
        else:
            name, package = _RESPONSES if provider in ("OpenAI", "Azure") else _CHAT_COMPLETIONS
            options = {"reasoningEffort": effort}
        model = model.removeprefix(f"{name}/")
        gateway = {"baseURL": f"{self.environment.gateway}/model/v1", "apiKey": f"{{env:{TOKEN}}}"}
        models = {model: {"options": options if effort else {}}}
        return {
            "model": f"{name}/{model}",
            "small_model": f"{name}/{model}",
            "enabled_providers": [name],
            "provider": {name: {"npm": package, "options": gateway, "models": models}},
        }

    def _first_prompt(self) -> str:
        return self.assignment.full_prompt

    def read_error(self, line: str) -> list[Entry]:
        """OpenCode's log is the only sign that it is retrying, which can take as long as a server asks."""
        super().read_error(line)
        if not (found := _MODEL_ERROR.search(line)):
            return []
        self.permanent_failure = self.permanent_failure or failures.from_text(self.assignment, found[1])
        return [Entry(kind="note", text=f"The model's API failed: {found[1]}")]
