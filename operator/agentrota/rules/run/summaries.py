"""The little that decisions need to know about other runs.

The operator keeps these for every run, so they are read from plain JSON and hold no text of any length.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from sys import intern
from typing import cast

from agentrota.api import names
from agentrota.api.base import Json, duration
from agentrota.api.outputs import AWAITING_PERSON
from agentrota.api.phases import CLOSED, UNDECIDED, ChangesState, Phase, TriggerType
from agentrota.api.progress import grouped
from agentrota.api.run import RETRY_REQUESTED
from agentrota.rules.automation import cards


@dataclass(frozen=True, slots=True)
class CardSummary:
    board: str
    item: str
    set_at: str
    moved: bool


@dataclass(frozen=True, slots=True)
class RunSummary:
    name: str
    created: datetime
    uid: str = ""
    automation: str = ""
    automation_uid: str = ""
    arrival: int = 0  # orders runs of the same second
    trigger: TriggerType = "Manual"
    subject: str | None = None
    scheduled_for: datetime | None = None
    repeatable: bool = False  # its trigger could be sent again
    cooldown: timedelta | None = None
    card: CardSummary | None = None
    in_git: bool = False
    phase: Phase = "Pending"
    reason: str | None = None
    turn: int = 0
    start: datetime | None = None
    completion: datetime | None = None
    worked_seconds: int | None = None
    cost_usd: float | None = None
    changes: ChangesState | None = None
    applying: bool = False  # an apply is running, or it is not yet known whether its push landed
    delivered: tuple[str, ...] = ()
    concurrent_runs: int = 1
    settled: bool = False
    when_pending: str = "Keep"
    undecided: bool = False  # it has work that waits for a person, or is in an open pull request
    pull_requests: tuple[tuple[str, str], ...] = ()  # each one's URL, and when the run last pushed to it
    rejected_diffs: tuple[str, ...] = ()
    targets_subject: bool = False
    pushed_commits: tuple[str, ...] = ()  # only if it targets its subject
    has_outputs: bool = False
    has_commented: bool = False
    labels: tuple[tuple[str, datetime | None], ...] = ()  # that it adds to its subject, and when it did
    status_commit: str | None = None  # that has its commit status

    def has_subject_of(self, other: "RunSummary") -> bool:
        return (self.subject or "").casefold() == (other.subject or "").casefold()

    def is_same_work(self, other: "RunSummary") -> bool:
        """For two runs of one Automation. Only a subject on a forge or a board tells their work apart."""
        return self.has_subject_of(other) or not (self.per_subject or other.per_subject)

    @property
    def order(self) -> tuple[datetime, int]:
        return self.created, self.arrival

    @property
    def per_subject(self) -> bool:
        return self.trigger in ("Card", "Event") or (self.trigger == "Manual" and self.subject is not None)

    @property
    def refused(self) -> bool:
        """Whether it is a skip, which history counts apart."""
        return self.phase in ("Skipped", "Missed")

    @property
    def cooling(self) -> bool:
        """Whether it waits for a cooldown to end. Until then it needs no session and holds up no run."""
        return self.phase == "Queued" and self.reason == "Cooldown"

    @property
    def uses_up_trigger(self) -> bool:
        """Whether its trigger starts nothing if sent again. A webhook call that never ran may be retried."""
        never_ran = self.phase in ("Skipped", "Failed") and not self.turn
        ran_elsewhere = self.reason in ("Duplicate", "Restored")
        return self.repeatable and (self.trigger != "Webhook" or not never_ran or ran_elsewhere)


def summarize_run(run: Json, arrival: int = 0) -> RunSummary:
    metadata, spec, status = run["metadata"], run["spec"], run.get("status", {})
    trigger, progress = spec.get("trigger", {}), grouped(status.get("progress", {}))
    annotations, data = metadata.get("annotations", {}), trigger.get("data", {})
    phase, reason = status.get("phase", "Pending"), status.get("reason")
    # Someone's finalizer can keep a deleted run for any time, and it must not keep its session.
    if "deletionTimestamp" in metadata and phase not in CLOSED:
        phase, reason = "Stopped", "Requested"
    changes, policy = status.get("changes", {}), status.get("settings", {}).get("changes", {})
    groups, targets_subject = changes.get("files", ()), policy.get("target") == "Subject"
    outputs, card = status.get("outputs", ()), None
    if cards.ITEM in data:
        moved = "cardColumn" in progress.get("followOn", {})
        card = CardSummary(data.get(cards.BOARD, ""), data[cards.ITEM], data.get(cards.SET_AT, ""), moved)
    return RunSummary(
        name=metadata["name"],
        created=datetime.fromisoformat(metadata["creationTimestamp"]),
        uid=metadata["uid"],
        automation=intern(spec["automationRef"]["name"]),
        automation_uid=intern(annotations.get(names.AUTOMATION_UID, "")),
        arrival=arrival,
        trigger=cast(TriggerType, intern(trigger.get("type", "Manual"))),
        subject=trigger.get("subject"),
        scheduled_for=_time(trigger.get("scheduledFor")),
        repeatable="id" in trigger,
        cooldown=duration(trigger["cooldown"]) if "cooldown" in trigger else None,
        card=card,
        in_git=names.gitops_tool(metadata) is not None,
        phase=cast(Phase, intern(phase)),
        reason=reason and intern(reason),
        turn=status.get("turn", 0),
        start=_time(status.get("startTime")),
        completion=_time(status.get("completionTime")),
        worked_seconds=progress.get("turn", {}).get("workedSeconds"),
        cost_usd=status.get("costUSD"),
        changes=changes.get("state"),
        when_pending=intern(policy.get("whenPending", "Keep")),
        undecided=changes.get("state") in UNDECIDED
        or any(each["state"] in ("Proposed", *AWAITING_PERSON) for each in (*groups, *outputs)),
        has_outputs=bool(outputs),
        has_commented=any((each["kind"], each["state"]) == ("comment", "Posted") for each in outputs),
        labels=tuple(
            (label.casefold(), _time(each.get("postedAt")))
            for each in outputs
            if each["kind"] == "labels" and each["state"] in ("Approved", "Posted")
            for label in each.get("labels", ())
        ),
        status_commit=status.get("commitStatus", {}).get("commit"),
        pull_requests=tuple(
            (each["url"], each.get("proposedAt", "")) for each in changes.get("pullRequests", ())
        ),
        rejected_diffs=tuple(changes.get("rejectedDiffs", ())),
        targets_subject=targets_subject,
        pushed_commits=tuple(each["commit"] for each in groups if targets_subject and "commit" in each),
        applying=progress.get("activeStep", {}).get("key", "").startswith("apply-")
        or "unconfirmed" in progress.get("apply", {}),
        delivered=tuple(
            dict.fromkeys(
                each["channel"]
                for each in status.get("deliveries", ())
                if each["state"] == "Delivered" and each.get("notice") in ("Result", "Failure")
            )
        ),
        concurrent_runs=status.get("settings", {}).get("limits", {}).get("concurrentRuns", 1),
        settled=phase in CLOSED
        and progress.get("settled", False)
        and RETRY_REQUESTED not in annotations
        and status.get("observedGeneration") == metadata.get("generation"),
    )


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
