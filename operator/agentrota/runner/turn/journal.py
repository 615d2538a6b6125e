"""Writes the conversation as it happens: to the pod's log, and to a file on the volume in case the pod dies.

The agent can write to the volume too. So each line of the file carries an HMAC over all lines up to it, with
a key that the gateway gives only to the run's runners. The first line names the step that wrote the file. The
last one may hold the turn's result, which waits there until the gateway has stored it.
"""

import contextlib
import hmac
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from agentrota.api import names
from agentrota.api.assignments import TurnAssignment
from agentrota.api.base import Model, now
from agentrota.api.conversation import Entry
from agentrota.api.step_outcomes import TurnOutcome
from agentrota.integrations.agents.conversation import (
    MAX_CONVERSATION_BYTES,
    Redactor,
    clip_middle,
    clip_output,
    render,
)
from agentrota.runner.pod import volume
from agentrota.runner.pod.plain_files import is_plain

_MAX_BYTES = {"prompt": 1 << 20, "text": 1 << 20}
_MAX_TOOL_BYTES = 64 << 10
_MAX_LINE_BYTES = 32 << 20
_SIGNATURE_LENGTH = 32
_HEADER, _ENTRY, _RESULT = b"H", b"E", b"R"
_UNVERIFIED = "The rest of this attempt's conversation is left out: its file on the volume was changed."


class _Header(Model):
    turn: int
    attempt: int


class JournalResult(Model):
    """How the agent's work ended, redacted and cut to size."""

    outcome: TurnOutcome
    text: str


class _Signer:
    def __init__(self, key: str) -> None:
        self._state = hmac.new(key.encode(), digestmod="sha256")

    def sign(self, line: bytes) -> bytes:
        """The line, after a signature that also covers every earlier one."""
        self._state.update(line)
        return self._state.hexdigest()[:_SIGNATURE_LENGTH].encode() + line


class Journal:
    """Starts with the entries that a dead pod left.

    The record is made from the copy in memory, since the volume may be full.
    """

    def __init__(self, path: Path, key: str, assignment: TurnAssignment, hide: Redactor) -> None:
        self._path, self._key, self._hide = path, key, hide
        self._header = _Header(turn=assignment.turn, attempt=assignment.attempt)
        self._full = False
        self._record = bytearray()
        self._signer = _Signer(key)
        self._file: BinaryIO | None = None
        self.waiting: JournalResult | None = None
        """The result of this turn, if an earlier pod could not store it."""
        if is_plain(path):
            with contextlib.suppress(OSError), path.open("rb") as left:
                self._take_over(left, assignment.earlier_turns)

    def _take_over(self, left: BinaryIO, stored_steps: list[str]) -> None:
        same_turn = False
        for kind, content in self._verified(left):
            if kind == _HEADER:
                header = _Header.model_validate_json(content)
                if names.turn_key(header.turn, header.attempt) in stored_steps:
                    return
                same_turn = header.turn == self._header.turn
            elif kind == _ENTRY:
                self._record += content
            elif same_turn:
                self.waiting = JournalResult.model_validate_json(content)

    def _verified(self, left: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
        signer = _Signer(self._key)
        # The last line may be half written.
        while (signed := left.readline(_MAX_LINE_BYTES)).endswith(b"\n"):
            line = signed[_SIGNATURE_LENGTH:]
            if not hmac.compare_digest(signer.sign(line), signed):
                yield _ENTRY, _line(Entry(kind="note", text=_UNVERIFIED))
                return
            yield line[:1], line[1:]

    def start(self) -> None:
        """Makes the file this step's. From now on each entry also goes to the volume."""
        self._rewrite(b"")

    def keep(self, result: JournalResult) -> bool:
        """Puts the conversation and the result on the volume. False if that has failed."""
        return self._rewrite(_RESULT + _line(result))

    def _rewrite(self, last: bytes) -> bool:
        """A new file, because the agent may have changed or removed the one that is there."""
        self._close()
        self._signer, draft = _Signer(self._key), self._path.with_suffix(".new")
        entries = (_ENTRY + line for line in io.BytesIO(self._record))
        lines = itertools.chain([_HEADER + _line(self._header)], entries, filter(None, [last]))
        try:
            self._file = volume.create(draft)
            self._file.writelines(map(self._signer.sign, lines))
            self._file.flush()
            if last:
                os.fsync(self._file.fileno())
            draft.replace(self._path)
        except OSError:
            self._close()
            with contextlib.suppress(OSError):
                draft.unlink()
        return self._file is not None

    def _close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
        self._file = None

    def add(self, entry: Entry) -> None:
        shorten = clip_middle if entry.kind == "output" else clip_output
        entry = entry.but(text=shorten(self._hide(entry.text), _MAX_BYTES.get(entry.kind, _MAX_TOOL_BYTES)))
        entry = entry.but(time=now() if entry.kind in ("prompt", "text") else None)
        entry = entry.but(name=entry.name and clip_output(entry.name, 256))
        print(render(entry), flush=True)
        if self._full:
            return
        if len(self._record) > MAX_CONVERSATION_BYTES:
            self._full = True
            entry = Entry(kind="note", text=f"The record ends here, at {MAX_CONVERSATION_BYTES >> 20} MiB.")
        line = _line(entry)
        self._record += line
        if self._file:
            try:
                self._file.write(self._signer.sign(_ENTRY + line))
                self._file.flush()
            except OSError:
                self._close()

    def note(self, text: str) -> None:
        self.add(Entry(kind="note", text=text))

    def record(self, joined: bool) -> bytes:
        """A command's output is logged line by line, but reads better `joined`."""
        if not joined:
            return bytes(self._record)
        entries = map(Entry.model_validate_json, io.BytesIO(self._record))
        groups = (list(alike) for _, alike in itertools.groupby(entries, lambda entry: entry.kind))
        return b"".join(_line(alike[0].but(text="\n".join(each.text for each in alike))) for alike in groups)

    def forget(self) -> None:
        """Deletes the file, once the gateway has the step's outcome."""
        self._close()
        with contextlib.suppress(OSError):
            self._path.unlink()


def _line(content: Model) -> bytes:
    return content.model_dump_json(exclude_none=True).encode() + b"\n"
