"""Decides when a run starts the Automations that have it in `triggers.after`, and finds cycles among them."""

from collections import deque
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Literal

from agentrota.api.automation import AutomationSpec
from agentrota.api.phases import UNDECIDED
from agentrota.api.run_status import RunStatus
from agentrota.rules.run.settings import Problem


def verdict(status: RunStatus) -> Literal["Start", "Wait", "Never"]:
    if status.phase != "Succeeded":
        return "Never"
    changes = status.changes
    if changes is None or changes.applied_count or changes.state in ("NoChanges", "Applied", "PartlyApplied"):
        return "Start"
    return "Wait" if changes.state in UNDECIDED else "Never"


def happened_at(status: RunStatus) -> datetime | None:
    """Returns when the run triggered its followers.

    An Automation created or resumed after that does not follow it.
    """
    times = (status.completion_time, status.changes.decided_at if status.changes else None)
    return max(filter(None, times), default=None)


def cycle(name: str, follows: Callable[[str], Iterable[str]]) -> list[str] | None:
    """The shortest way from an Automation back to itself, with it at both ends."""
    ways, seen = deque([[name]]), set()
    while ways:
        way = ways.popleft()
        for earlier in follows(way[-1]):
            if earlier == name:
                return [*way, name]
            if earlier not in seen:
                seen.add(earlier)
                ways.append([*way, earlier])
    return None


def cycle_problem(name: str, follows: Callable[[str], Iterable[str]]) -> Problem | None:
    if way := cycle(name, follows):
        return Problem(
            "ChainCycle", f"It would follow itself: {' after '.join(way)}. Remove one triggers.after."
        )
    return None


def follows_itself(name: str, spec: AutomationSpec) -> Problem | None:
    """The one cycle that shows without a look at the other Automations."""
    earlier = [rule.automation for rule in spec.triggers.after]
    return cycle_problem(name, lambda each: earlier if each == name else [])
