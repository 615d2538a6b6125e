"""Recognizes {{placeholders}} in a prompt.

The patterns mean the same in Python and in the API server's RE2.
"""

import re

from agentrota.api.base import Json, rule

CARD_PLACEHOLDERS = tuple(f"item.{name}" for name in ("key", "title", "url", "repo", "status", "body"))
EVENT_PLACEHOLDERS = tuple(
    f"event_{name}" for name in ("type", "title", "actor", "url", "source", "metadata")
)
PLACEHOLDERS = CARD_PLACEHOLDERS + EVENT_PLACEHOLDERS
INPUT_PREFIX = "inputs."

_NAME = "[A-Za-z_][A-Za-z0-9_.]*"
_KNOWN = "|".join(name.replace(".", "[.]") for name in PLACEHOLDERS) + "|inputs[.][A-Za-z0-9_]+"

# Group 1 is the `$` or backslash that makes it plain text. Group 2 is the name, in any letter case.
PLACEHOLDER = re.compile(rf"([$\\]?)[{{][{{] *({_NAME}) *[}}][}}]")

FIX = "use " + ", ".join(PLACEHOLDERS) + ", inputs.NAME, or put a backslash before {{ for plain text"


def used_placeholders(prompt: str) -> list[str]:
    return [name for plain, name in PLACEHOLDER.findall(prompt) if not plain]


def unknown_placeholders(prompt: str) -> list[str]:
    return [name for name in used_placeholders(prompt) if not re.fullmatch(_KNOWN, name, re.IGNORECASE)]


def placeholder_rule() -> Json:
    # Comparing two counts fits the API server's cost budget; testing each match does not.
    every = f"[{{][{{] *{_NAME} *[}}][}}]"
    allowed = rf"(?i)[$\\]{every}|[{{][{{] *({_KNOWN}) *[}}][}}]"
    return rule(
        f"size(self.findAll(r'{every}')) == size(self.findAll(r'{allowed}'))",
        f"unknown placeholder: {FIX}",
    )
