"""Decides whether a schedule needs a run now, and for which due time."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from agentrota import schedule
from agentrota.api.automation import Automation
from agentrota.api.automation_status import Ledger
from agentrota.api.base import duration
from agentrota.api.names import short_hash
from agentrota.api.run_trigger import Trigger
from agentrota.rules.run.summaries import RunSummary

LATE_AFTER = timedelta(minutes=1)
ONE_MOMENT_GRACE = timedelta(hours=1)
# Even a punctual run takes a moment to reach admission.
LEAST_GRACE = timedelta(seconds=10)


def schedule_of(automation: Automation) -> schedule.Schedule | None:
    """Parses the Automation's schedule, if it has one. Raises ScheduleError."""
    spec, metadata = automation.spec, automation.metadata
    if spec.schedule is None:
        return None
    return schedule.parse(spec.schedule, spec.time_zone, namespace=metadata.namespace, name=metadata.name)


def usable_schedule(automation: Automation) -> schedule.Schedule | None:
    try:
        return schedule_of(automation)
    except schedule.ScheduleError:
        return None


def after_resume(ledger: Ledger, resumed: datetime | None) -> Ledger:
    """Returns the ledger in which nothing from before `resumed` starts a run."""
    if resumed is None or (ledger.active_since and resumed <= ledger.active_since):
        return ledger
    return ledger.but(active_since=resumed, resumed_at=resumed)


def armed(automation: Automation, seen: datetime) -> Ledger:
    """Returns the ledger with the times from which triggers count.

    `seen` is when this generation was first seen.
    """
    ledger, metadata = automation.status.ledger, automation.metadata
    since = metadata.creation_timestamp if metadata.generation == 1 else seen.replace(microsecond=0)
    present = usable_schedule(automation)
    identity = short_hash(present.identity) if present else None
    if identity != ledger.schedule:
        ledger = ledger.but(schedule=identity, schedule_since=since if identity else None)
    if automation.spec.suspend:
        return ledger.but(active_since=None)
    # A status that came back from a backup is older than the object that holds it.
    return ledger.but(active_since=max(ledger.active_since or since, metadata.creation_timestamp))


def last_due_time(automation: Automation, runs: Iterable[RunSummary]) -> datetime | None:
    """Returns the latest due time that has a run. Status may lag behind, so the runs themselves count too."""
    times = (automation.status.last_schedule_time, *(run.scheduled_for for run in runs))
    return max(filter(None, times), default=None)


def due_trigger(
    automation: Automation, runs: Iterable[RunSummary], seen: datetime, now: datetime
) -> tuple[Trigger | None, datetime | None]:
    """Returns the trigger of the run to create, if one is due, and the next due time."""
    present, ledger = usable_schedule(automation), armed(automation, seen)
    if present is None or ledger.active_since is None:
        return None, None
    starts = (ledger.active_since, ledger.schedule_since, last_due_time(automation, runs))
    since = max(filter(None, starts))
    first = present.next_after(since)
    if first is None or first > now:
        return None, first
    due = present.latest(now) or first
    count = present.count(since, due)
    trigger = Trigger(type="Schedule", scheduled_for=due, due_times=count if count > 1 else None)
    return trigger, present.next_after(now)


def is_late(trigger: Trigger, now: datetime) -> bool:
    due = trigger.scheduled_for
    return due is not None and (now - due > LATE_AFTER or (trigger.due_times or 1) > 1)


def grace(automation: Automation) -> timedelta | None:
    spec = automation.spec
    if spec.grace_period is not None:
        return max(duration(spec.grace_period), LEAST_GRACE)
    present = usable_schedule(automation)
    return ONE_MOMENT_GRACE if present and present.once else None
