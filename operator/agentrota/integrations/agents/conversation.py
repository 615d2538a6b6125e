"""Prepares a conversation for display: truncates it, and removes secrets and terminal control codes."""

import json
import re
from collections.abc import Iterable

from agentrota.api.conversation import Entry
from agentrota.api.text import clip

# Both leave room below what the gateway accepts.
MAX_RESULT_BYTES = 4_000_000
MAX_CONVERSATION_BYTES = 32 << 20

# Anything shorter would also match parts of ordinary words.
_SHORTEST_SECRET = 6
# From each end of a text.
_SHOWN_LINES = 8
_SHOWN_CHARACTERS = 1500
_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CUT = re.compile(rb" \[cut: (\d[\d,]*) bytes in all\]\n?\Z")
# The value of a setting, a quoted value in JSON, and the password in a URL.
_VALUES = (
    re.compile(r"""^[^=:]*[=:]\s*["']?(.*[^"',])"""),
    re.compile(r'":\s*"([^"]*)"'),
    re.compile(r"://[^:/@]*:([^/@]*)@"),
)


class Redactor:
    """Hides secrets that are printed as they are. It is no defence against an agent that encodes one."""

    def __init__(self, secrets: Iterable[str]) -> None:
        parts = set()
        for secret in secrets:
            # Output arrives line by line, and a file of settings is printed value by value.
            for line in map(str.strip, secret.splitlines()):
                values = [line, *(value for pattern in _VALUES for value in pattern.findall(line))]
                parts |= {*values, *(json.dumps(value, ensure_ascii=False)[1:-1] for value in values)}
        self._parts = sorted((part for part in parts if len(part) >= _SHORTEST_SECRET), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for part in self._parts:
            text = text.replace(part, "***")
        return text


def clip_output(text: str, limit: int, size: int = 0) -> str:
    """A program's output in at most `limit` bytes. A cut is marked with the size of the whole.

    That is `size` if the text is only the start of something, or what the mark of an earlier cut says.
    """
    data = text.encode(errors="replace")
    if max(len(data), size) <= limit:
        return data.decode()
    if earlier := _CUT.search(data[-64:]):
        data, size = data.removesuffix(earlier[0]), size or int(earlier[1].replace(b",", b""))
    mark = f" [cut: {size or len(data):,} bytes in all]"
    return clip(data.decode() + mark, limit, mark)


def printable(text: str) -> str:
    return _CONTROLS.sub("", text)


def render(entry: Entry) -> str:
    """The entry as it is printed in a pod's log. The record has the whole of a tool's input and output."""
    text = printable(entry.text).rstrip()
    match entry.kind:
        case "text":
            return text
        case "prompt":
            return _indent("> ", "> ", text)
        case "note":
            return _indent("# ", "# ", text)
        case "tool":
            return _indent(f"* {printable(entry.name or 'tool')}: ", "    ", _shortened(text))
        case "output":
            margin = "  ! " if entry.failed else "  | "
            return _indent(margin, margin, _shortened(text) or "(no output)")


def _shortened(text: str) -> str:
    """The start and the end of a long text. The end often has the verdict, such as "5 failed"."""
    lines = text.split("\n")
    if len(lines) > 2 * _SHOWN_LINES + 1:
        gap = f"\n[{len(lines) - 2 * _SHOWN_LINES:,} more lines]\n"
        return _narrowed("\n".join(lines[:_SHOWN_LINES])) + gap + _narrowed("\n".join(lines[-_SHOWN_LINES:]))
    return _narrowed(text)


def _narrowed(text: str) -> str:
    half, more = _SHOWN_CHARACTERS // 2, len(text) - _SHOWN_CHARACTERS
    return f"{text[:half]} [{more:,} more characters] {text[-half:]}" if more > 0 else text


def clip_middle(text: str, limit: int) -> str:
    """As `clip_output`, but the end is kept too."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return data.decode()
    mark = f"\n[cut here: {len(data):,} bytes in all]\n"
    half = (limit - len(mark)) // 2
    return data[:half].decode(errors="ignore") + mark + data[-half:].decode(errors="ignore")


def parse(log: str, *, with_tools: bool = True) -> list[Entry]:
    """Reads entries back from a pod's log, for a turn that has no record yet.

    An agent's own text may look like a prompt or a note, so those count only before it has said anything.
    """
    parsed: list[tuple[Entry, list[str]]] = []
    began = False
    for line in log.removesuffix("\n").split("\n"):
        last = parsed[-1][0] if parsed else None
        if last and last.kind == "tool" and line.startswith("    "):
            parsed[-1][1].append(line[4:])
            continue
        if tool := re.match(r"\* (\S{1,256}): ", line) if with_tools else None:
            entry, text = Entry(kind="tool", name=tool[1], text=""), line[tool.end() :]
        elif line[:4] in ("  | ", "  ! ") and last and last.kind in ("tool", "output"):
            entry, text = Entry(kind="output", failed=line[2] == "!", text=""), line[4:]
        elif line[:2] in ("> ", "# ") and not (began or (line[0] == "#" and last and last.kind == "prompt")):
            entry, text = Entry(kind="prompt" if line[0] == ">" else "note", text=""), line[2:]
        else:
            entry, text = Entry(kind="text", text=""), line
        began = began or entry.kind not in ("prompt", "note")
        if entry == last and not tool:
            parsed[-1][1].append(text)
        else:
            parsed.append((entry, [text]))
    return [entry.but(text="\n".join(lines)) for entry, lines in parsed]


def _indent(first: str, rest: str, text: str) -> str:
    return first + text.replace("\n", "\n" + rest)
