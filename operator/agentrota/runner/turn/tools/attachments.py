"""The tool attach_file. A copy of each file waits on the volume until the turn's records are stored."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from agentrota.api.base import Json
from agentrota.api.outputs import (
    ATTACHMENT_NAME,
    MAX_ATTACHMENT_BYTES,
    MAX_ATTACHMENTS,
    MAX_ATTACHMENTS_BYTES,
    Attachment,
)
from agentrota.runner.pod import volume
from agentrota.runner.pod.layout import Layout
from agentrota.runner.pod.plain_files import entries_of, is_plain, read_plain
from agentrota.runner.turn.tools.tool import Tool, ToolRefusal


class Attachments:
    def __init__(
        self,
        layout: Layout,
        working_folder: Path,
        copies: Path,
        earlier: Sequence[Attachment],
        has_secret: Callable[[bytes], bool],
    ) -> None:
        self._layout, self._working_folder, self._copies = layout, working_folder, copies
        self._earlier, self._has_secret = earlier, has_secret
        self.tool = Tool(
            "attach_file",
            f"Hand a file of up to {MAX_ATTACHMENT_BYTES >> 20} MiB over to the people who read your result. "
            "It is copied now, so finish it first. It replaces an earlier file of the same name.",
            {"path": "The file.", "name": "The name that people see. Default: the file's own."},
            ["path"],
            self._attach,
        )

    def _attach(self, arguments: Json) -> str:
        typed = str(arguments.get("path") or "")
        source = self._layout.home / typed[2:] if typed.startswith("~/") else self._working_folder / typed
        name, source = str(arguments.get("name") or source.name).strip(), source.resolve()
        # The runner can read what the agent cannot, such as its own files in /proc.
        if not any(
            source.is_relative_to(Path(each).resolve()) for each in (self._layout.root, tempfile.gettempdir())
        ):
            raise ToolRefusal(
                f'"{typed}" is outside the working folder, the home folder and /tmp. Copy it there.'
            )
        if not is_plain(source):
            raise ToolRefusal(f'"{typed}" is not a file that can be read. To attach a folder, pack it first.')
        copies = [each for each in entries_of(self._copies) if each.name.casefold() != name.casefold()]
        content = self._checked(name, source, {each.name: each.stat().st_size for each in copies})
        for replaced in (
            each for each in entries_of(self._copies) if each.name.casefold() == name.casefold()
        ):
            volume.remove(Path(replaced.path))
        volume.replace(draft := self._copies.with_name("draft"), content)
        self._copies.mkdir(exist_ok=True)
        draft.replace(self._copies / name)
        return f"{name} is attached."

    def _checked(self, name: str, source: Path, sizes: dict[str, int]) -> bytes:
        """The file's content. `sizes` are those of the turn's other files."""
        if not (name.isprintable() and re.fullmatch(ATTACHMENT_NAME, name) and len(name.encode()) <= 200):
            raise ToolRefusal(
                "Give it a name of up to 200 bytes, with no dot at its start and no slash or colon."
            )
        others = {each.name.casefold(): each.size for each in self._earlier}
        others |= {each.casefold(): size for each, size in sizes.items()}
        others.pop(name.casefold(), None)
        if len(others) >= MAX_ATTACHMENTS:
            raise ToolRefusal(f"A run can attach {MAX_ATTACHMENTS} files. Pack several into one.")
        size = len(content := read_plain(source))
        if size > MAX_ATTACHMENT_BYTES or size + sum(others.values()) > MAX_ATTACHMENTS_BYTES:
            raise ToolRefusal(
                f"A file can have {MAX_ATTACHMENT_BYTES >> 20} MiB, and a run's files "
                f"{MAX_ATTACHMENTS_BYTES >> 20} MiB together. Compress or shorten it."
            )
        if self._has_secret(name.encode() + b"\n" + content):
            raise ToolRefusal("It holds the value of a Secret or of this pod's token. Take that out.")
        return content

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """The agent can write to the copies too, so each is checked again."""
        sizes: dict[str, int] = {}
        for each in entries_of(self._copies):
            try:
                content = self._checked(each.name, Path(each.path), sizes)
            except ToolRefusal as refusal:
                print(f"An attached file was changed afterwards, and is left out. {refusal}", flush=True)
            else:
                sizes[each.name] = len(content)
                yield each.name, content

    def pack(self, target: Path) -> list[Attachment]:
        """Writes the `attachments` record, which is the files one after another."""
        packed = []
        with target.open("wb") as record:
            for name, content in self.contents():
                packed.append(Attachment(name=name, size=len(content), offset=record.tell()))
                record.write(content)
        return packed
