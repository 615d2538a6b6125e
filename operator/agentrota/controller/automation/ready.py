"""Works out an Automation's conditions.

Ready: it can run as written. Stalled: only a change to its spec will help. Limited: a limit holds back new
runs.
"""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from difflib import get_close_matches
from functools import partial

from agentrota.api.automation import Automation
from agentrota.api.automation_status import AutomationStatus
from agentrota.api.base import Condition, condition
from agentrota.api.embedded import field_errors
from agentrota.controller.context import Context, Result, earliest
from agentrota.controller.runtime.queue import Key
from agentrota.controller.state import AUTOMATION
from agentrota.rules.automation import chains, due, ledger
from agentrota.rules.conditions import with_condition, without_condition
from agentrota.rules.network.urls import unknown_set
from agentrota.rules.run.settings import Problem, spec_problem
from agentrota.schedule import ScheduleError

Step = Callable[[Context, Automation, datetime], Awaitable[Result[AutomationStatus]]]


def problem_in_spec(context: Context, automation: Automation) -> Problem | None:
    try:
        due.schedule_of(automation)
    except ScheduleError as error:
        return Problem("InvalidSchedule", str(error))
    metadata = automation.metadata
    if cycle := chains.cycle_problem(metadata.name, partial(context.state.follows, metadata.namespace)):
        return cycle
    if unknown := unknown_set(automation.spec.session.network, context.install.url_sets):
        return Problem("InvalidSpec", unknown)
    if (problem := spec_problem(automation.spec)) is None:
        return None
    first = next(field_errors(automation.spec.written()), None)
    if first and first in field_errors(context.install.defaults.written()):
        return Problem(problem.reason, f"{first} It comes from the chart's value defaults.")
    return problem


def _missing_predecessor(context: Context, automation: Automation) -> Problem | None:
    """This does not stall the Automation, because the one that it follows may be applied next."""
    known, namespace = context.state.automations, automation.metadata.namespace
    for index, rule in enumerate(automation.spec.triggers.after):
        if known.get(namespace, rule.automation) is None:
            others = (each.name for each in known.within(namespace) if each.name != automation.metadata.name)
            similar = get_close_matches(rule.automation, others, 1)
            return Problem(
                "AutomationNotFound",
                f'spec.triggers.after[{index}] names "{rule.automation}", which is no Automation in this '
                "namespace. "
                + (f'Did you mean "{similar[0]}"?' if similar else "Create it, or correct the name."),
            )
    return None


def refused(message: str) -> Problem:
    return Problem("RunRefused", f"The API server refuses this Automation's runs: {message}")


def not_ready(
    conditions: list[Condition], problem: Problem, generation: int, now: datetime, *, stalled: bool
) -> list[Condition]:
    conditions = with_condition(conditions, "Ready", False, problem.reason, problem.message, now, generation)
    if stalled:
        return with_condition(conditions, "Stalled", True, problem.reason, problem.message, now, generation)
    return without_condition(conditions, "Stalled")


async def step(
    context: Context,
    automation: Automation,
    spec_error: Problem | None,
    parts: Sequence[Result[AutomationStatus]],
    now: datetime,
) -> Result[AutomationStatus]:
    metadata, status, generation = automation.metadata, automation.status, automation.metadata.generation
    conditions, before = status.conditions, condition(status.conditions, "Ready")
    scratch = context.state.existing_scratch(Key(AUTOMATION, metadata.namespace, metadata.name))
    problem = (
        spec_error
        or await context.secrets.problem(metadata.namespace, automation.spec, session_only=False)
        or (refused(scratch.refusal) if scratch and scratch.refusal else None)
        or next((part.problem for part in parts if part.problem), None)
        or _missing_predecessor(context, automation)
    )
    enqueue = None
    if problem:
        conditions = not_ready(conditions, problem, generation, now, stalled=spec_error is not None)
        enqueue = None if spec_error else now + _next_look(before, now)
    elif not any(part.has_pending_work for part in parts):
        reason, message = _ready_for(automation)
        conditions = with_condition(conditions, "Ready", True, reason, message, now, generation)
        conditions = without_condition(conditions, "Stalled")
    elif before is None or before.observed_generation != generation:
        message = "Its boards and branches are being read."
        conditions = with_condition(conditions, "Ready", None, "Reading", message, now, generation)
        conditions = without_condition(conditions, "Stalled")
    if limit := ledger.limit_reached(automation.spec.limits, status.ledger):
        conditions = with_condition(conditions, "Limited", True, limit.reason, limit.message, now, generation)
        enqueue = earliest(enqueue, ledger.day_start(automation.spec.time_zone, now, days_ahead=1))
    else:
        conditions = without_condition(conditions, "Limited")
    return Result(status.but(observed_generation=generation, conditions=conditions), enqueue)


def _next_look(ready: Condition | None, now: datetime) -> timedelta:
    """Returns how soon to check again.

    That is soon at first, since a Secret is often created just after its Automation.
    """
    waited = now - ready.last_transition_time if ready and ready.status == "False" else timedelta(0)
    return min(max(waited / 2, timedelta(seconds=1)), timedelta(seconds=30))


def _ready_for(automation: Automation) -> tuple[str, str]:
    spec = automation.spec
    if spec.suspend:
        return "Suspended", "It is paused, so only manual runs start."
    if spec.schedule and automation.status.next_run_time is None:
        return "NothingDue", "Its moment has passed, and nothing more is due."
    return "Ready", "It can run as written."
