"""What every tool has, and how it reads its arguments."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from agentrota.api.base import Json


class ToolRefusal(Exception):
    """Says what the agent must correct. Nothing of the call is kept."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: Mapping[str, str | Json]
    """The JSON Schema of each, or for a text only its description."""
    required: Sequence[str]
    call: Callable[[Json], str]
    """Returns the answer for the agent, or raises ToolRefusal."""
    unavailable: str | None = None
    """Why this run does not have the tool. It is then not listed."""

    def listed(self) -> Json:
        properties = {
            name: {"type": "string", "description": each} if isinstance(each, str) else each
            for name, each in self.arguments.items()
        }
        schema = {"type": "object", "properties": properties, "required": list(self.required)}
        return {"name": self.name, "description": self.description, "inputSchema": schema}


def text_of(arguments: Json, name: str, hide: Callable[[str], str]) -> str:
    """The argument, without control characters and the session's secrets. Empty if it is not given."""
    if not isinstance(value := arguments.get(name) or "", str):
        raise ToolRefusal(f"The {name} must be text.")
    text = value.encode(errors="replace").decode()
    return hide("".join(each for each in text if each >= " " or each in "\n\t")).strip()


def title_of(arguments: Json, limit: int, hide: Callable[[str], str]) -> str:
    title = text_of(arguments, "title", hide)
    if len(title.splitlines()) != 1 or len(title) > limit:
        raise ToolRefusal(f"Give a title of one line and at most {limit} characters.")
    return title
