"""A conversation record, parsed only as far as it is looked at.

A pod wrote it, so it may hold anything, and parsed whole it can take a hundred times its size.
"""

import io
import itertools
import re
from collections.abc import Iterator

from pydantic import ValidationError

from agentrota.api.conversation import Entry

_BLOCK = 1 << 16
_UNREADABLE = Entry(kind="note", text="This entry is damaged, or from a later version of agentrota.")
# A few strings with little between them, as opposed to millions of values.
_FLAT = re.compile(rb'(?:[^"]{0,64}+"(?:[^"\\]++|\\.)*+"){1,64}+[^"]{0,64}')


class Entries:
    def __init__(self, record: bytes = b"") -> None:
        self._record = record
        self._count = record.count(b"\n") + (record[-1:] not in (b"", b"\n"))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Entry]:
        return self.between(0, self._count)

    def between(self, start: int, stop: int) -> Iterator[Entry]:
        at = 0
        while at < len(self._record) and (passed := self._record.count(b"\n", at, at + _BLOCK)) < start:
            at, start, stop = at + _BLOCK, start - passed, stop - passed
        lines = io.BytesIO(self._record)
        lines.seek(at)
        return (_entry(line) for line in itertools.islice(lines, start, stop) if not line.isspace())


def _entry(line: bytes) -> Entry:
    if len(line) > _BLOCK and not _FLAT.fullmatch(line):
        return _UNREADABLE
    try:
        return Entry.model_validate_json(line)
    except ValidationError:
        return _UNREADABLE
