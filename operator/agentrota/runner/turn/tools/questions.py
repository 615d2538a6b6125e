"""The tools ask_user and skip_message, which choose how the turn ends."""

from agentrota.api.base import Json
from agentrota.integrations.agents.base import ToolRequest
from agentrota.runner.turn.tools.tool import Tool, ToolRefusal

# What an outcome's message holds.
_MAX_TEXT_BYTES = 4000


class Questions:
    def __init__(self) -> None:
        self._questions: list[str] = []
        self._reason: str | None = None
        self.tools = [
            Tool(
                "ask_user",
                "Ask the person who owns this task a question that you cannot go on without. "
                "End your turn afterwards: the answer comes as their next message, perhaps hours later.",
                {"question": "What you need to know."},
                ["question"],
                self._ask,
            ),
            Tool(
                "skip_message",
                "Say that there is nothing worth reporting, and why. No message is then sent to anyone.",
                {"reason": "Why there is nothing to report."},
                ["reason"],
                self._skip,
            ),
        ]

    def request(self) -> ToolRequest | None:
        """A question wins over a skip, because it would otherwise be lost."""
        if self._questions:
            return "Question", "\n\n".join(dict.fromkeys(self._questions))
        return ("NothingToReport", self._reason) if self._reason else None

    def _ask(self, arguments: Json) -> str:
        self._questions.append(_text(arguments, "question"))
        return "The question will be sent. End your turn now; the answer comes as the next message."

    def _skip(self, arguments: Json) -> str:
        self._reason = _text(arguments, "reason")
        return "No message will be sent. End your turn now."


def _text(arguments: Json, name: str) -> str:
    text = arguments.get(name)
    if isinstance(text, str) and 0 < len(text.strip().encode(errors="replace")) <= _MAX_TEXT_BYTES:
        return text.strip()
    raise ToolRefusal(f"Give a {name}, as text of at most {_MAX_TEXT_BYTES} bytes.")
