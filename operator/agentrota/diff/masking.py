"""Taking Secrets' values out of a diff, and putting them back.

The `changes` record, which everyone who may see a run can read, has *** in their place. So nothing that shows
a diff can show one. The values are in the `secrets` record, which only the run's own pods can read.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import ValidationError

from agentrota.api.base import Model
from agentrota.diff.files import SUBMODULE, DiffError, File, Mask, Version
from agentrota.diff.record import UnusableRecord
from agentrota.diff.secret_values import SHORTEST, Occurrence, SecretFinder, SecretValue

MASK = b"***"
MAX_MASKS = 100_000


class _Value(Model):
    source: str
    text: str
    """A character for each byte."""


class _Values(Model):
    format: Literal[1] = 1
    values: list[_Value]


class Masker:
    """Masks the files of one diff, and collects what it took out of them."""

    def __init__(self, values: Iterable[SecretValue]) -> None:
        self._finder = SecretFinder(value for value in dict.fromkeys(values) if len(value.text) >= SHORTEST)
        self._numbers: dict[SecretValue, int] = {}
        self._count = 0

    def is_in(self, content: bytes) -> bool:
        return bool(self._finder.find(content))

    def is_in_name(self, file: File) -> bool:
        is_new_name = file.kind in ("Added", "Renamed")
        return is_new_name and self.is_in(file.versions[-1].path)

    def text(self, text: str) -> str:
        """For a message, from which nothing is ever put back."""
        content = text.encode(errors="replace")
        for start, end, _ in reversed(list(_line_by_line(content, self._finder.find(content)))):
            content = content[:start] + MASK + content[end:]
        return content.decode(errors="replace")

    def file(self, file: File) -> File:
        before, after = (
            self._finder.find(each.content) if each and each.mode != SUBMODULE else []
            for each in (file.old, file.new)
        )
        if not (before or after):
            return replace(file, added_secrets=())
        added = {each.value for each in after} - {each.value for each in before}
        return replace(
            file,
            old=file.old and self._masked(file.old, before),
            new=file.new and self._masked(file.new, after),
            added_secrets=sorted({value.source for value in added}),
        )

    def record(self) -> bytes | None:
        """The `secrets` record. None if nothing was masked."""
        if self._count > MAX_MASKS:
            raise DiffError(f"The changed files hold a Secret's value in more than {MAX_MASKS:,} places.")
        values = [_Value(source=each.source, text=each.text.decode("latin-1")) for each in self._numbers]
        return _Values(values=values).model_dump_json().encode() if values else None

    def _masked(self, version: Version, found: Sequence[Occurrence]) -> Version:
        content, masks, done = bytearray(), [], 0
        for start, end, source in _line_by_line(version.content, found):
            content += version.content[done:start]
            taken = SecretValue(source, version.content[start:end])
            masks.append(Mask(len(content), self._numbers.setdefault(taken, len(self._numbers))))
            content += MASK
            done = end
        self._count += len(masks)
        return replace(version, content=bytes(content) + version.content[done:], masks=tuple(masks))


def _line_by_line(content: bytes, found: Sequence[Occurrence]) -> Iterator[tuple[int, int, str]]:
    """What to mask: each stretch once, and no line end, so that the lines keep their numbers."""
    joined: list[Occurrence] = []
    for each in found:
        if joined and each.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(each.end, joined[-1].end))
        else:
            joined.append(each)
    for start, end, value in joined:
        offset = start
        for line in content[start:end].splitlines(keepends=True):
            if text := line.strip():
                yield offset + line.index(text), offset + line.index(text) + len(text), value.source
            offset += len(line)


def has_masks(files: Iterable[File]) -> bool:
    return any(version.masks for file in files for version in file.versions)


def unmasked(files: Sequence[File], record: bytes | None) -> list[File]:
    """The files as the agent left them. `record` is the `secrets` record of their step."""
    try:
        listed = _Values.model_validate_json(record or b"").values
        values = [SecretValue(each.source, each.text.encode("latin-1")) for each in listed]
    except (ValidationError, UnicodeError):
        raise UnusableRecord("the values that are masked in it are damaged or gone") from None
    return [_unmasked_file(file, values) if has_masks([file]) else file for file in files]


def _unmasked_file(file: File, values: Sequence[SecretValue]) -> File:
    old, new = (each and _unmasked_version(each, values) for each in (file.old, file.new))
    numbers = sorted({mask.value for version in file.versions for mask in version.masks})
    return replace(file, old=old, new=new, secret_values=[values[number] for number in numbers])


def _unmasked_version(version: Version, values: Sequence[SecretValue]) -> Version:
    pieces, done = [], 0
    for offset, number in version.masks:
        # Bytes may go only where the reviewer saw that some were hidden.
        if offset < done or not version.content.startswith(MASK, offset) or not 0 <= number < len(values):
            raise UnusableRecord("the values that are masked in it do not fit it")
        pieces += [version.content[done:offset], values[number].text]
        done = offset + len(MASK)
    return replace(version, content=b"".join([*pieces, version.content[done:]]), masks=())
