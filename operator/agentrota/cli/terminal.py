"""Prints the command's output.

Agents and strangers wrote much of it, so none of it is read as markup, and terminal control sequences are
spelled out.
"""

import contextlib
import json
import re
import signal
import sys
import threading
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from agentrota.api.text import shorten

if TYPE_CHECKING:
    from rich.console import Console

    from agentrota.cli.options import Format

# Text, or text and its rich style.
Piece = str | tuple[str, str]

# Controls other than tab and line feed, changes of writing direction, line separators, and half characters.
_OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Failure(Exception):
    """Ends the command with this message and exit code 1."""


def harmless(text: str) -> str:
    return _OBEYED.sub(lambda found: f"<U+{ord(found[0]):04X}>", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(harmless(text).split())
    return line if limit is None else shorten(line, limit, "...")


@cache
def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr)


def show_lines(lines: Iterable[Sequence[Piece]], *, stderr: bool = False) -> None:
    from rich.segment import Segment, Segments
    from rich.style import Style

    segments = []
    for line in lines:
        for piece in line:
            text, style = (piece, "") if isinstance(piece, str) else piece
            segments.append(Segment(harmless(text), Style.parse(style) if style else None))
        segments.append(Segment.line())
    _console(stderr=stderr).print(Segments(segments), crop=False)


def show(*pieces: Piece) -> None:
    show_lines([pieces])


def note(*pieces: Piece) -> None:
    """Prints to stderr, for the person and not for a program that reads stdout."""
    show_lines([pieces], stderr=True)


def warn(warning: str | None) -> None:
    if warning:
        note(("Warning: ", "yellow"), one_line(warning))


def complain(message: str) -> None:
    note(("Error: ", "bold red"), one_line(message))


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[Piece]], *, continues: Sequence[int] = ()
) -> list[int]:
    """As kubectl prints one: a line for each row however narrow the terminal, and no cell left blank.

    Returns the widths of its columns. With those as `continues`, more rows follow without a header.
    """
    from rich.cells import cell_len

    table = [[(title, "bold") for title in header]]
    for row in rows:
        pairs = [(cell, "") if isinstance(cell, str) else cell for cell in row]
        table.append([(one_line(text) or "-", style) for text, style in pairs])
    widths = [max(cell_len(text) for text, _ in column) + 3 for column in zip(*table, strict=True)]
    widths = [max(each) for each in zip(widths, continues or widths, strict=True)]
    widths[-1] = 0
    show_lines(
        [
            (text + " " * (width - cell_len(text)), style)
            for (text, style), width in zip(row, widths, strict=True)
        ]
        for row in table[bool(continues) :]
    )
    return widths


def show_data(data: Any, form: "Format") -> None:
    """Both forms escape what a terminal would obey, so the data arrives unchanged."""
    if form == "json":
        text = json.dumps(data, indent=2, ensure_ascii=False)
        sys.stdout.write(_OBEYED.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n")
    else:
        import yaml

        sys.stdout.write(yaml.safe_dump(data, sort_keys=False, width=110))


def _ask(question: str) -> str:
    """One line of standard input, or "" if there is none. Ctrl-C always ends the wait.

    Python notes a signal and runs its handler later. If the signal comes just before a blocking read, it
    interrupts nothing and the handler waits for that read. So a thread reads, and this one waits in steps.
    """
    lines: list[bytes] = []
    signals: list[int] = []

    def read() -> None:
        # Python aborts at exit if a thread still holds the lock of the buffered sys.stdin.
        with contextlib.suppress(OSError), open(0, "rb", buffering=0, closefd=False) as unbuffered:
            lines.append(unbuffered.readline(1024))

    # asyncio's own handler would only cancel a task, and one that raises could do so inside `threading`.
    handler = signal.signal(signal.SIGINT, lambda number, _: signals.append(number))
    note(question, " [y/N]")
    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    while reader.is_alive() and not signals:
        reader.join(0.1)
    signal.signal(signal.SIGINT, handler)
    if signals:
        raise KeyboardInterrupt
    return b"".join(lines).decode(errors="replace")


def confirm(question: str) -> None:
    answer = _ask(question)
    if not answer:
        raise Failure("Nothing was done, because nobody answered. Add --yes.")
    if answer.strip().lower() not in ("y", "yes"):
        raise Failure("Nothing was done.")
