"""What a run, or an Automation's day, has cost at the model proxy.

Each gateway process keeps its own running total in an object that nobody else writes, and the run's cost is
their sum. So replicas need no lock, and a restart only starts one more total.
"""

import asyncio
import uuid
from dataclasses import dataclass
from datetime import date
from typing import Literal

from pydantic import Field

from agentrota.api.base import Model
from agentrota.api.step_outcomes import Tokens
from agentrota.clients.records.store import INSTALLS_FOLDER, Place, Store, parse

_FOLDER = "spend"
DAYS_FOLDER = "days"


@dataclass(frozen=True)
class Day:
    """Where the cost of one Automation's day is. It goes by name, so it outlives the Automation."""

    install_id: str
    namespace: str
    automation: str
    date: date

    def path(self, *parts: str) -> str:
        own = (self.namespace, self.automation, self.date.isoformat())
        return "/".join([INSTALLS_FOLDER, self.install_id, DAYS_FOLDER, *own, *parts])


class Spend(Model):
    format: Literal[1] = 1
    cost_usd: float = 0
    tokens: Tokens = Field(default_factory=Tokens)
    refused: list[str] = []
    """The steps that were refused a request for their cost."""
    unpriced: str | None = None
    """A model that was used and has no known price."""

    def plus(self, other: "Spend", sign: int = 1) -> "Spend":
        return Spend(
            cost_usd=round(self.cost_usd + sign * other.cost_usd, 9),
            tokens=Tokens(
                input=self.tokens.input + sign * other.tokens.input,
                cached=self.tokens.cached + sign * other.tokens.cached,
                output=self.tokens.output + sign * other.tokens.output,
            ),
            refused=sorted({*self.refused, *other.refused}),
            unpriced=self.unpriced or other.unpriced,
        )


async def spend_of(store: Store, place: Place | Day, without: str = "") -> Spend | None:
    """Returns the run's cost, or None if the proxy has seen no request from it."""
    paths = [path for path in await store.paths(place.path(_FOLDER)) if path != without]
    total = Spend()
    for path, content in zip(paths, await asyncio.gather(*map(store.get, paths)), strict=True):
        if content:
            total = total.plus(parse(Spend.model_validate, content, path))
    return total if paths else None


class Tally:
    """This process's part of the cost of one run, or of one Automation's day."""

    def __init__(self, store: Store, place: Place | Day) -> None:
        self._store = store
        self._place = place
        self._path = place.path(_FOLDER, f"{uuid.uuid4().hex}.json")
        self._own = self._saved = Spend()
        self._saving = asyncio.Lock()

    def add(self, spend: Spend) -> None:
        self._own = self._own.plus(spend)

    async def save(self) -> None:
        """Stores this process's total. If that fails, the next call stores the missed amount too."""
        # A write that was abandoned could still land, on top of a later one.
        await asyncio.shield(self._write())

    async def _write(self) -> None:
        async with self._saving:
            if (own := self._own) is not self._saved:
                await self._store.put(self._path, own.model_dump_json().encode())
                self._saved = own

    async def total(self) -> Spend:
        """Returns the cost summed over every replica."""
        others = await spend_of(self._store, self._place, without=self._path)
        return self._own.plus(others) if others else self._own
