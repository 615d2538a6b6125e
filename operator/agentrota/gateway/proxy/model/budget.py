"""Counts what each run and each Automation's day has cost, and refuses requests past their limits.

The day's cost is stored by the Automation's name, apart from any run's records. So it includes follow-ups and
running runs, and deleting runs or the Automation does not reset it.
"""

import asyncio
import contextlib
from dataclasses import dataclass

from cachetools import LRUCache
from fastapi import HTTPException
from pydantic import ValidationError

from agentrota.api.automation import AutomationSpec
from agentrota.api.base import now
from agentrota.api.text import dollars
from agentrota.clients.kube import Kind
from agentrota.clients.records import Day, Place, Spend, Tally
from agentrota.clients.single_flight import SingleFlight
from agentrota.gateway.context import GatewayContext
from agentrota.gateway.proxy.model.prices import configured_price
from agentrota.gateway.steps.identity import CallingStep
from agentrota.rules.automation import ledger
from agentrota.rules.run.settings import resolve

_COST_LIMITS = ("cost_per_run_usd", "cost_per_day_usd")


@dataclass(frozen=True)
class Account:
    """What a request is charged to."""

    run: Tally
    day: Tally

    def add(self, spend: Spend) -> None:
        self.run.add(spend)
        self.day.add(spend)

    async def save(self) -> None:
        await asyncio.gather(self.run.save(), self.day.save())


class Budgets:
    def __init__(self, context: GatewayContext) -> None:
        self._context = context
        self._tallies: LRUCache[Place | Day, Tally] = LRUCache(20_000)
        self._specs = SingleFlight(self._read_spec, keep=1)

    async def account(self, caller: CallingStep, automation: str, settings: AutomationSpec) -> Account:
        """Raises HTTPException if a limit allows the caller no more requests."""
        namespace = caller.place.namespace
        spec = await self._specs.recent(namespace, automation)
        # The day's limit is the Automation's current one, so that a change also applies to open runs.
        current = resolve(spec, self._context.install.defaults) if spec else settings
        today = ledger.day_start(current.time_zone, now()).date()
        day = Day(await self._context.install_id(), namespace, automation, today)
        account = Account(self._tally(caller.place), self._tally(day))
        run_limit, day_limit = settings.limits.cost_per_run_usd, current.limits.cost_per_day_usd
        if run_limit is None and day_limit is None:
            return account
        spent, spent_today = await asyncio.gather(account.run.total(), account.day.total())
        refusal = None
        if run_limit is not None and spent.cost_usd >= run_limit:
            refusal = (
                f"This run has cost {dollars(spent.cost_usd)}, "
                f"and spec.limits.costPerRunUSD is {run_limit:g}."
            )
        elif day_limit is not None and spent_today.cost_usd >= day_limit:
            refusal = (
                f"Today's runs have cost {dollars(spent_today.cost_usd)}, "
                f"and spec.limits.costPerDayUSD is {day_limit:g}."
            )
        if refusal:
            if caller.key not in spent.refused:
                account.run.add(Spend(refused=[caller.key]))
            await account.save()
            raise HTTPException(402, refusal)
        if (
            spent.unpriced
            and self._sets_a_limit(spec, settings)
            # The install may have been given its price since.
            and not configured_price(self._context.install.model_prices, spent.unpriced)
        ):
            raise HTTPException(
                400,
                f'The model "{spent.unpriced}" has no known price, so the cost limits in spec.limits cannot '
                "be enforced. Add the model to the chart's modelPrices, or remove the limits.",
            )
        return account

    def _sets_a_limit(self, spec: AutomationSpec | None, settings: AutomationSpec) -> bool:
        """Whether the Automation itself asks for a limit. A default applies only where there is a price."""
        if spec:
            return any(getattr(spec.limits, field) for field in _COST_LIMITS)
        defaults = self._context.install.defaults.limits
        return any(
            getattr(settings.limits, field) not in (None, getattr(defaults, field)) for field in _COST_LIMITS
        )

    def _tally(self, key: Place | Day) -> Tally:
        if key not in self._tallies:
            self._tallies[key] = Tally(self._context.store, key)
        return self._tallies[key]

    async def _read_spec(self, namespace: str, name: str) -> AutomationSpec | None:
        """None if the Automation is gone or invalid. The run's own settings are used instead."""
        if found := await self._context.client.find(Kind.AUTOMATION, namespace, name):
            with contextlib.suppress(ValidationError):
                return AutomationSpec.model_validate(found["spec"])
        return None
