"""Reads the files that a run's agent has attached."""

from collections.abc import AsyncIterator, Sequence

from agentrota.actions.errors import ActionError, explaining
from agentrota.actions.records import Records, damage_report, damaged
from agentrota.api.outputs import Attachment
from agentrota.api.run import Run

_CHUNK_BYTES = 1 << 18


def named(run: Run, names: Sequence[str] = ()) -> list[Attachment]:
    """The files with these names. With none, all of them."""
    files = {each.name: each for each in run.status.attachments or ()}
    if not files:
        raise ActionError(f'Run "{run.metadata.name}" has no attached files.', 404)
    if unknown := next((name for name in names if name not in files), None):
        raise ActionError(
            f'Run "{run.metadata.name}" has no file "{unknown}" (it has: {", ".join(files)}).', 404
        )
    return [files[name] for name in dict.fromkeys(names) or files]


async def content(
    records: Records, run: Run, file: Attachment, limit: int | None = None
) -> AsyncIterator[bytes]:
    """The file's bytes, or its first `limit`."""
    left = file.size if limit is None else min(file.size, limit)
    if not left:
        return
    with explaining():
        async with records.open(
            run, file.step, "attachments", range(file.offset, file.offset + left)
        ) as download:
            while left and download and (chunk := await download.read(min(left, _CHUNK_BYTES))):
                left -= len(chunk)
                yield chunk
    if left:
        raise damaged(run, damage_report(file.step, "attachments", f"{file.name} is not all there"))
