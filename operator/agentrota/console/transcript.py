"""One page of a conversation. However long that is, only the page and one record are held at a time."""

import asyncio
from collections.abc import AsyncIterator

from agentrota.actions import ConversationPart
from agentrota.actions.entries import Entries
from agentrota.api.conversation import Entry
from agentrota.console.paging import Paged
from agentrota.console.text import clipped, tail
from agentrota.integrations.agents.conversation import parse

Step = Entry | ConversationPart

NO_STEPS: Paged[Step] = Paged("page", (), number=1, count=1, start=0, total=0)
_PAGE = 100
_MAX_NAME = 100


async def page_of(parts: AsyncIterator[ConversationPart], asked: int | None) -> Paged[Step]:
    """The page that was asked for, if it exists, or else the last."""
    kept: list[Step] = []
    number, count, start, total = 1, 1, 0, 0
    async for part in parts:
        before, total = total, total + (len(part.entries) or 1)
        count = (total - 1) // _PAGE + 1
        if (nearest := min(asked or count, count)) > number:
            kept, number, start = [], nearest, (nearest - 1) * _PAGE
        if before < start + _PAGE:
            kept += await asyncio.to_thread(_shown, part, max(start - before, 0), start + _PAGE - before)
        # Frees its record before the next one is read.
        del part
    return Paged(NO_STEPS.key, kept, number, count, start, total)


def parsed_log(part: ConversationPart, *, is_command: bool) -> ConversationPart:
    """A command has no tools, so all that follows its prompt is output, whatever it looks like."""
    entries = parse(tail(part.log), with_tools=not is_command)
    return ConversationPart(
        part.step, Entries("\n".join(each.model_dump_json() for each in entries).encode())
    )


def _shown(part: ConversationPart, start: int, stop: int) -> list[Step]:
    if not part.entries:
        return [part]
    return [
        entry.but(text=clipped(entry.text), name=entry.name and entry.name[:_MAX_NAME])
        for entry in part.entries.between(start, stop)
    ]
