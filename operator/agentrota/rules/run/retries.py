"""Trying a run's work again: in a new run with the same trigger, or in a follow-up with new limits."""

from agentrota.api.automation import Automation, AutomationSpec
from agentrota.api.phases import CLOSED
from agentrota.api.run import Run
from agentrota.api.run_trigger import Trigger
from agentrota.rules.run.settings import spec_problem


def refusal(run: Run, automation: Automation) -> str | None:
    """Why this run cannot be started again."""
    name = run.metadata.name
    if run.status.phase not in CLOSED:
        return f'Run "{name}" is still {run.status.phase}. Stop it first, or send it a message.'
    if run.spec.trigger.stranger:
        return f'Run "{name}" was asked for by someone who may not start one. {run.spec.trigger.stranger}'
    # The right to ask comes from the old run, and must not reach an Automation that is now someone else's.
    if is_triggered(run) and (run.status.settings or run.spec).owner not in (None, automation.spec.owner):
        return f'The Automation has had another owner since run "{name}". Send its trigger again.'
    return None


def is_triggered(run: Run) -> bool:
    """Whether its trigger tells the agent something. If not, a manual run does the same work."""
    return run.spec.trigger.type not in ("Manual", "Schedule")


def trigger_of(run: Run) -> Trigger:
    """The run's trigger, without what would make a new run a duplicate, late, or wait for a cooldown."""
    if not is_triggered(run):
        return Trigger()
    dropped = ("id", "scheduledFor", "dueTimes", "cooldown")
    return Trigger.model_validate(
        {key: value for key, value in run.spec.trigger.written().items() if key not in dropped}
    )


def with_present_limits(settings: AutomationSpec, present: AutomationSpec) -> AutomationSpec:
    """A run's settings for a follow-up, with the limits that a failure's message advises to raise."""
    session = settings.session.but(
        timeout=present.session.timeout,
        start_timeout=present.session.start_timeout,
        pod=settings.session.pod.but(resources=present.session.pod.resources),
    )
    updated = settings.but(limits=present.limits, session=session)
    return settings if updated.dump() == settings.dump() or spec_problem(updated) else updated
