"""What becomes of a trigger. Every run, whatever made it, passes through `admit` once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from agentrota.api import names
from agentrota.api.automation import Automation, AutomationSpec
from agentrota.api.automation_status import Ledger
from agentrota.api.base import duration_text, stamp
from agentrota.api.install import Install
from agentrota.api.phases import OPEN, WORKING, Phase
from agentrota.api.run import Run
from agentrota.api.run_trigger import Trigger
from agentrota.api.session import Session
from agentrota.rules.automation import cooldowns, due, ledger
from agentrota.rules.automation.secret_access import secret_uses
from agentrota.rules.network.urls import unknown_set
from agentrota.rules.run import run_inputs, settings, subject
from agentrota.rules.run.settings import Problem
from agentrota.rules.run.summaries import RunSummary

MAX_QUEUED = 100


@dataclass(frozen=True)
class Load:
    """The sessions that other runs use."""

    everywhere: int = 0
    in_namespace: int = 0


@dataclass(frozen=True)
class AdmissionResult:
    phase: Phase  # Preparing: it may start
    reason: str | None = None
    message: str | None = None
    settings: AutomationSpec | None = None
    wait_until: datetime | None = None
    trigger: Trigger | None = None  # with what the forge says about a subject that a person named


def admit(
    run: Run,
    summary: RunSummary,
    automation: Automation,
    others: Sequence[RunSummary],
    load: Load,
    install: Install,
    now: datetime,
) -> AdmissionResult:
    """`others` are the other runs with this Automation's name."""
    if problem := _not_its_own(run, automation) or _key_in_use(summary, others):
        return _skip(problem)
    trigger = run.trigger
    if trigger.stranger:
        return AdmissionResult("Skipped", "Stranger", trigger.stranger)
    spec = settings.resolve(automation.spec, install.defaults)
    allowed = due.grace(automation)
    if trigger.scheduled_for and allowed and now - trigger.scheduled_for > allowed:
        return AdmissionResult(
            "Missed",
            "TooLate",
            f"It was due at {stamp(trigger.scheduled_for)}, {duration_text(now - trigger.scheduled_for)} "
            f"ago, and gracePeriod is {duration_text(allowed)}. Start it by hand if it is still wanted.",
        )
    if problem := held_back(summary, automation, spec, others, now):
        return _skip(problem)
    if problem := settings.spec_problem(spec):
        return AdmissionResult("Failed", "InvalidAutomation", problem.message, spec)
    if unknown := unknown_set(spec.session.network, install.url_sets):
        return AdmissionResult("Failed", "InvalidAutomation", unknown, spec)
    if wrong := _wrong_inputs(run, spec):
        return AdmissionResult("Failed", "InvalidInput", wrong)
    if trigger.type == "Manual" and _needs_a_card(spec):
        message = "This Automation works on cards only. Move one to its column, or give it another trigger."
        return AdmissionResult("Skipped", "NoCard", message)
    repositories = settings.route(spec.repositories, trigger)
    if isinstance(repositories, Problem):
        return _skip(repositories)
    session = _with_its_image(spec.session, install)
    spec = spec.but(repositories=repositories, session=session)
    if problem := subject.problem(spec, trigger):
        return _skip(problem)
    if end := _cooldown_end(summary, automation, others):
        return AdmissionResult(
            "Queued", "Cooldown", cooldowns.waiting_message(summary.subject, end), spec, end
        )
    blocked = obstacle(summary, spec.limits.concurrent_runs, others, load, install)
    return (
        _queue_or_skip(summary, blocked, spec, others)
        if blocked
        else AdmissionResult("Preparing", settings=spec)
    )


def _wrong_inputs(run: Run, spec: AutomationSpec) -> str | None:
    if why := run_inputs.refusal(spec.inputs, run.spec.inputs):
        return why
    # Whoever writes a part of the prompt can have the agent print what its session has.
    typed = run_inputs.free_text(spec.inputs, run.spec.inputs)
    if typed and not run.spec.secret_access and any(use.in_session for use in secret_uses(spec)):
        return (
            f"The session gets a Secret, so only someone who may read Secrets can write the input "
            f'"{typed[0]}". With kubectl they set spec.secretAccess: Full on the run. Or give it choices.'
        )
    return None


def _with_its_image(session: Session, install: Install) -> Session:
    """`agentrota shell` starts a pod from the run's settings alone."""
    pull_secrets = [*(session.pod.image_pull_secrets or ()), *install.image_pull_secrets]
    pod = session.pod.but(image_pull_secrets=pull_secrets[:20]) if install.image_pull_secrets else session.pod
    return session.but(image=session.image or install.session_image, pod=pod)


def _skip(problem: Problem) -> AdmissionResult:
    return AdmissionResult("Skipped", problem.reason, problem.message)


def _not_its_own(run: Run, automation: Automation) -> Problem | None:
    marks, trigger, kept = run.metadata.annotations, run.spec.trigger, automation.status.ledger
    uids = ((names.AUTOMATION_UID, automation.metadata.uid), (names.RUN_UID, run.metadata.uid))
    if any(marks.get(mark, uid) != uid for mark, uid in uids):
        return Problem(
            "Restored",
            "This is a copy of an earlier run, or its Automation was replaced, so it starts nothing. "
            f"To run now: agentrota run {automation.metadata.name}",
        )
    if trigger.type == "Manual" and run.spec.owner not in (None, automation.spec.owner):
        return Problem("NotOwner", "spec.owner is not the Automation's owner. Ask its owner or a manager.")
    repeated = trigger.id is not None and names.lock_of(run.metadata.name) in kept.pruned
    passed = trigger.scheduled_for and kept.pruned_through and trigger.scheduled_for <= kept.pruned_through
    if repeated or passed:
        return Problem("Duplicate", "This trigger already had its run, which has left the history.")
    return None


def _key_in_use(summary: RunSummary, others: Sequence[RunSummary]) -> Problem | None:
    """The runs of one Idempotency-Key have names that end alike, and only one of them may start."""
    lock = names.lock_of(summary.name)
    for other in others if summary.repeatable else ():
        if other.phase != "Pending" and other.uses_up_trigger and names.lock_of(other.name) == lock:
            return Problem("Duplicate", f"This trigger already has the run {other.name}.")
    return None


def held_back(
    summary: RunSummary,
    automation: Automation,
    spec: AutomationSpec,
    others: Sequence[RunSummary],
    now: datetime,
) -> Problem | None:
    """A pause or a limit. A run that has queued is asked again when its turn comes."""
    manual = summary.trigger == "Manual"
    if automation.spec.suspend and not manual:
        return Problem(
            "Suspended", f"The Automation is paused. Resume it: agentrota resume {automation.metadata.name}"
        )
    resumed = automation.status.ledger.resumed_at
    if resumed and summary.created < resumed and summary.phase == "Pending" and not manual:
        return Problem(
            "Suspended",
            f"The Automation was paused until {stamp(resumed)}, and nothing earlier is caught up.",
        )
    return limit_reached(automation, spec, others, now, manual=manual) or _changes_pending(
        summary, spec, others
    )


def _changes_pending(own: RunSummary, spec: AutomationSpec, others: Sequence[RunSummary]) -> Problem | None:
    pending = next((each for each in others if each.undecided and each.is_same_work(own)), None)
    if pending is None or spec.changes.when_pending != "Skip":
        return None
    return Problem(
        "ChangesPending",
        f"The work of the run {pending.name} is undecided or in an open pull request, and "
        "changes.whenPending is Skip. Apply, discard, merge or close it.",
    )


def limit_reached(
    automation: Automation, spec: AutomationSpec, runs: Sequence[RunSummary], now: datetime, *, manual: bool
) -> Problem | None:
    if spec.limits.cost_per_day_usd is None and spec.limits.consecutive_failures is None:
        return None
    own = [each for each in runs if each.automation_uid == automation.metadata.uid]
    counted: Ledger = ledger.tally(automation, automation.status.ledger, own, now)
    return ledger.limit_reached(spec.limits, counted, manual=manual)


def _cooldown_end(
    summary: RunSummary, automation: Automation, others: Sequence[RunSummary]
) -> datetime | None:
    if not summary.cooldown or not summary.subject:
        return None
    remembered = automation.status.ledger.cooldowns.get(ledger.subject_key(summary.subject), 0)
    ends = [ledger.cooldown_end(each) for each in others if each.has_subject_of(summary)]
    end = max(filter(None, [datetime.fromtimestamp(remembered, UTC), *ends]))
    return end if summary.created < end else None


def _needs_a_card(spec: AutomationSpec) -> bool:
    triggers = spec.triggers
    others = (spec.schedule, triggers.webhook, triggers.events, triggers.files, triggers.after)
    return bool(triggers.boards) and not any(others)


def obstacle(
    summary: RunSummary, concurrent_runs: int, others: Sequence[RunSummary], load: Load, install: Install
) -> Problem | None:
    """Why this run cannot have a session now."""
    for other in others:
        if other.phase not in OPEN or (summary.per_subject and not other.has_subject_of(summary)):
            continue
        if other.cooling or (other.phase == "Queued" and place(other) > place(summary)):
            continue
        # An answer is not held up by the question of a card or an event that started beside this run.
        if other.phase == "Waiting" and summary.turn and other.per_subject != summary.per_subject:
            continue
        return Problem("Busy", f"The run {other.name} is still open.")
    if summary.per_subject and sum(other.phase in WORKING for other in others) >= concurrent_runs:
        return Problem(
            "Busy", f"As many runs are running as limits.concurrentRuns allows ({concurrent_runs})."
        )
    if load.everywhere >= install.max_sessions:
        return Problem("Full", f"Every session is in use (maxSessions is {install.max_sessions}).")
    limit = install.max_sessions_per_namespace
    if limit is not None and load.in_namespace >= limit:
        return Problem("Full", f"This namespace's sessions are in use (maxSessionsPerNamespace is {limit}).")
    return None


def place(summary: RunSummary) -> tuple[bool, datetime, int]:
    """Sorts the queue: follow-ups, then the oldest."""
    return not summary.turn, *summary.order


def _queue_or_skip(
    summary: RunSummary, blocked: Problem, spec: AutomationSpec, others: Sequence[RunSummary]
) -> AdmissionResult:
    field, choice = ("whenBusy", spec.when_busy) if blocked.reason == "Busy" else ("whenFull", spec.when_full)
    if (choice or ("Skip" if summary.trigger in ("Schedule", "Webhook", "Manual") else "Queue")) == "Skip":
        return AdmissionResult(
            "Skipped", blocked.reason, f"{blocked.message} To wait instead, set {field}: Queue."
        )
    queued = [each for each in others if each.phase == "Queued" and not each.turn and not each.cooling]
    twin = next((each for each in queued if summary.subject and each.has_subject_of(summary)), None)
    if twin is not None:
        return AdmissionResult(
            "Skipped", blocked.reason, f"The run {twin.name} already waits for {summary.subject}."
        )
    if len(queued) >= MAX_QUEUED:
        return AdmissionResult(
            "Skipped", "QueueFull", f"{MAX_QUEUED} runs of this Automation are already queued."
        )
    return AdmissionResult("Queued", blocked.reason, blocked.message, spec)
