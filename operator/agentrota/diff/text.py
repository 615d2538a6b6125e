"""Names and lines that an agent chose, written so that they cannot pass for something else."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from agentrota.api.text import shorten

_ESCAPES = {ord("\t"): "\\t", ord("\n"): "\\n", ord("\r"): "\\r", ord('"'): '\\"', ord("\\"): "\\\\"}
# Controls, invisible formatting such as a change of writing direction, and line separators.
_HIDDEN = {"Cc", "Cf", "Zl", "Zp"}
# Unicode's Default_Ignorable_Code_Point: drawn as nothing, though some are letters or marks.
_IGNORABLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)


_PLAIN_ASCII = bytes([*b"\t\n", *range(32, 127)])


@lru_cache(maxsize=1 << 14)
def _hidden(character: str) -> bool:
    return unicodedata.category(character) in _HIDDEN or bool(_IGNORABLE.match(character))


def quoted(path: bytes) -> str:
    """As git writes an unusual name."""
    return '"' + "".join(_ESCAPES.get(b) or (chr(b) if 32 <= b < 127 else f"\\{b:03o}") for b in path) + '"'


def name_of(path: bytes) -> str:
    """The path itself, or its quoted form if it cannot be seen or typed. No two paths share a name."""
    text = path.decode(errors="surrogateescape")
    # Not isprintable(): which characters are assigned depends on the version of Python.
    plain = text.isascii() and text.isprintable()
    odd = not plain and any(_hidden(c) or "\udc80" <= c <= "\udcff" for c in text)
    return quoted(path) if odd or text != text.strip() or text.startswith('"') else text


def visible(lines: bytes) -> str:
    """The text, with every character spelled out that cannot be seen, except tabs and line feeds."""
    text = lines.decode(errors="backslashreplace")
    unusual = lines.translate(None, _PLAIN_ASCII).decode(errors="ignore")
    if unusual.isprintable() and not _IGNORABLE.search(unusual):
        return text
    return text.translate({ord(c): f"<U+{ord(c):04X}>" for c in set(unusual) if _hidden(c)})


def size_text(size: int) -> str:
    if size < 1024:
        return f"{size} B"
    return f"{size / 1024:.1f} KiB" if size < 1024**2 else f"{size / 1024**2:.1f} MiB"


def listed(names: Sequence[str], most: int = 10) -> str:
    shown = ", ".join(shorten(name, 200) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
