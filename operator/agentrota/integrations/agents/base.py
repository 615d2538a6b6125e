"""The interface between the runner and an agent: how to start it, and how to read its output."""

import json
import signal
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field

from agentrota.api.assignments import TurnAssignment
from agentrota.api.base import Json, Model
from agentrota.api.conversation import Entry
from agentrota.api.step_outcomes import Tokens

# The variable that holds the pod's token, which the gateway accepts in place of an API key.
TOKEN = "AGENTROTA_TOKEN"

# The outcome that the agent requested by calling ask_user or skip_message, with its question or reason.
ToolRequest = tuple[Literal["Question", "NothingToReport"], str]


class ResumeState(Model):
    """What the runner stores for the next attempt, next to the agent's own transcript."""

    format: Literal[1] = 1
    conversation: str | None = None
    """The agent's ID for the conversation."""
    tokens: Tokens = Tokens()
    """The total so far, for an agent that reports only totals."""
    throttled: int = 0
    """How many attempts in a row have met a rate limit."""
    turn: int = 0
    tool_request: ToolRequest | None = Field(default=None, alias="wish")
    """The request made in `turn`. It is stored because a resumed agent does not call the tool again."""


@dataclass(frozen=True)
class Environment:
    """Everything that an adapter needs to start its agent."""

    assignment: TurnAssignment
    resume_state: ResumeState
    """Names a conversation only if there is one to resume."""
    folder: Path
    state: Path
    """A folder on the run's volume for the agent's own files."""
    scratch: Path
    gateway: str
    instructions: str
    session_tools_url: str
    """The address of the MCP server that has our own tools, such as ask_user."""
    variables: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class Launch:
    command: list[str]
    stdin: str
    variables: Mapping[str, str] = field(repr=False)
    files: Mapping[Path, str] = field(default_factory=dict)


@dataclass(frozen=True)
class AgentResult:
    result: Literal["Done", "AgentFailed", "UsageLimit", "Throttled"]
    message: str = ""
    resets_at: datetime | None = None
    tool_server: str | None = None
    """The MCP server that failed. The runner asks the gateway for the cause, which agents often omit."""


class AgentAdapter(ABC):
    """Starts an agent for one attempt, and interprets its output."""

    title: ClassVar[str]
    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM
    transcript: ClassVar[str | None] = None
    """A glob in the state folder that matches the transcript. `{}` stands for the conversation's ID."""
    state_folders: ClassVar[tuple[str, ...]] = ()
    """The subfolders of the state folder that are backed up, and restored to a new volume."""
    skills_folder: ClassVar[str | None] = None
    """The subfolder of the state folder that gets the repositories' skills."""
    interactive: ClassVar[bool] = False
    """Whether its stdin stays open for `take_input`. Such an agent finds its own conversation by its ID."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.assignment = environment.assignment
        self.resume_state = environment.resume_state
        self.cost_usd: float | None = None
        self.tokens: Tokens | None = None
        self.permanent_failure: AgentResult | None = None
        """Set when the agent's own retries cannot succeed. The runner then stops the agent."""
        self._stderr_lines: deque[str] = deque(maxlen=10)

    @staticmethod
    def is_prompt(stored: object) -> bool:
        """Whether this parsed line of the transcript is a user's prompt."""
        return False

    @abstractmethod
    def launch(self) -> Launch: ...

    @abstractmethod
    def read(self, line: str) -> list[Entry]:
        """Turns a line of stdout into conversation entries."""

    def take_input(self) -> bytes:
        """What an interactive agent must be sent next."""
        return b""

    @property
    def is_finished(self) -> bool:
        """Whether an interactive agent has ended its turn. The runner then stops it."""
        return False

    def last_entries(self) -> list[Entry]:
        """What was held back because more of it could follow."""
        return []

    def read_error(self, line: str) -> list[Entry]:
        """Turns a line of stderr into conversation entries."""
        if not line.strip():
            return []
        self._stderr_lines.append(line.strip())
        return [Entry(kind="note", text=line.rstrip())]

    @property
    @abstractmethod
    def final_text(self) -> str:
        """The agent's latest answer."""

    @abstractmethod
    def result(self, code: int, now: datetime) -> AgentResult:
        """`code` is the exit code, or minus the signal."""

    @property
    def prompt(self) -> str:
        resuming = self.environment.resume_state.conversation
        return self.assignment.prompt if resuming else self.assignment.full_prompt

    @property
    def tool_servers(self) -> dict[str, str]:
        """The URL of each MCP server, by name."""
        remote = {name: f"{self.environment.gateway}/tools/{name}" for name in self.assignment.tool_servers}
        return {"session": self.environment.session_tools_url} | remote

    def _crash_result(self, code: int, fix: str) -> AgentResult:
        detail = " ".join(self._stderr_lines)
        return AgentResult(
            "AgentFailed", f"{self.title} {exit_text(code)}. {fix}{detail and ' It said: '}{detail}"
        )


def exit_text(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"


class StreamingAgent(AgentAdapter):
    """An agent that prints one JSON event per line."""

    def read(self, line: str) -> list[Entry]:
        try:
            return self.read_event(json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # Plain text, or an event whose shape has changed. Neither should fail the turn.
            return self.read_error(line)

    @abstractmethod
    def read_event(self, event: Json) -> list[Entry]: ...


def arguments_text(arguments: Json) -> str:
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in arguments.items()
    )


def content_text(content: str | list[Json] | None) -> str:
    """A tool's result as text. Other blocks, such as images, are shown by their type."""
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", f"[{block.get('type')}]") for block in content or [])
