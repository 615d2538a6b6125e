"""The format of a turn's `conversation` record."""

from typing import Literal

from agentrota.api.base import Model, Time


class Entry(Model):
    """One line of the `conversation` record, which is JSON Lines."""

    format: Literal[1] = 1
    kind: Literal["prompt", "text", "tool", "output", "note"]
    text: str
    name: str | None = None
    """The tool's."""
    failed: bool = False
    time: Time | None = None
    """Of a prompt or a text."""
