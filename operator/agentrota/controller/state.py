"""The operator's caches of Automations, runs and Jobs, and which reconciler each change enqueues."""

import itertools
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from sys import intern

from agentrota.api import formats, names
from agentrota.api.automation import Automation
from agentrota.api.base import Json, now
from agentrota.api.install import Install
from agentrota.api.run_status import RunStatus
from agentrota.clients.kube import Kind
from agentrota.controller.backups import StatusBackups
from agentrota.controller.catch_up import CatchUp
from agentrota.controller.runtime.background_tasks import BackgroundTasks
from agentrota.controller.runtime.cache import Cache
from agentrota.controller.runtime.queue import Key, Priority
from agentrota.controller.session_slots import SessionSlots
from agentrota.rules.automation import due, pauses
from agentrota.rules.run.pod_summaries import JobSummary, summarize_job
from agentrota.rules.run.summaries import RunSummary, summarize_run

DUE, RUN, AUTOMATION = "due", "run", "automation"
_SOON = 5
# Keep a run briefly after a decision, so that the user who made it can still read its result.
_KEPT_AFTER_DECISION = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class KnownAutomation:
    """A cached Automation.

    Its body is kept as bytes, which take a tenth of the memory of the parsed object.
    """

    name: str
    uid: str
    body: bytes
    generation: int
    seen: datetime  # when this generation first showed
    first_request: str | None  # its run-requested annotation when the object first showed
    follows: tuple[str, ...]
    ready: bool
    next_run: float  # by its status, in Unix time; 0 if that is about an earlier generation
    spec_hash: str
    resumed: datetime | None  # if that happened since its status was written
    unreadable: str | None  # why this version must leave it untouched

    def parse(self) -> Automation:
        """Parses the body. The ledger includes a resume that the stored status does not show yet."""
        automation = Automation.model_validate_json(self.body)
        ledger = due.after_resume(automation.status.ledger, self.resumed).but(spec_hash=self.spec_hash)
        return automation.but(status=automation.status.but(ledger=ledger))


@dataclass(frozen=True, slots=True)
class KnownRun:
    summary: RunSummary
    body: bytes | None  # not kept for a run that needs no more reconciles
    unreadable: str | None = None  # why this version must leave it untouched
    kept_until: datetime | None = None  # it is not pruned before


@dataclass
class ReconcileScratch:
    """In-memory notes that one reconcile leaves for the next. Losing them in a restart costs only time."""

    enqueue: Callable[[], None]
    admitted: RunStatus | None = None  # decided and acted on, but not yet written
    fresh_step: str | None = None  # begun by this process, so it has never had a Job
    refusal: str | None = None  # why the API server refused a due run, or a run's first status write
    backed_up: bool = False  # whether this process has had the run's status saved
    sent_version: int = 0  # that the last status write named; it can land until the run is past it

    @cached_property
    def background_tasks(self) -> BackgroundTasks:
        return BackgroundTasks(self.enqueue)


class ClusterState:
    def __init__(self, install: Install, enqueue: Callable[[Key], None]) -> None:
        self.enqueue = enqueue
        self.automations = Cache(Kind.AUTOMATION, _slim_automation, self._automation_changed)
        self.runs = Cache(Kind.RUN, self._slim_run, self._run_changed)
        self.jobs: Cache[JobSummary] = Cache(
            Kind.JOB, lambda body, _: summarize_job(body), self._job_changed, names.STEP_LABEL
        )
        self.slots = SessionSlots(install, lambda namespace, name: enqueue(Key(RUN, namespace, name)))
        self.catch_up = CatchUp()
        self.backups = StatusBackups()
        self._jobs_of: dict[str, dict[str, JobSummary]] = {}
        self._followers: dict[tuple[str, str], set[str]] = {}
        self._scratches: dict[Key, ReconcileScratch] = {}
        self._arrivals = itertools.count()

    def priority(self, key: Key) -> Priority:
        """Returns the key's priority in the work queue.

        Only the work between a trigger and its first Job is urgent.
        """
        if key.kind == AUTOMATION:
            return Priority.LOW
        if key.kind == DUE:
            automation = self.automations.get(key.namespace, key.name)
            can_wait = automation is not None and automation.next_run > time.time() + _SOON
            return Priority.NORMAL if can_wait else Priority.URGENT
        known, scratch = self.runs.get(key.namespace, key.name), self._scratches.get(key)
        undecided = (
            known is not None and known.summary.phase == "Pending" and not (scratch and scratch.admitted)
        )
        return Priority.URGENT if undecided else Priority.NORMAL

    def scratch(self, key: Key) -> ReconcileScratch:
        if key not in self._scratches:
            self._scratches[key] = ReconcileScratch(lambda: self.enqueue(key))
        return self._scratches[key]

    def existing_scratch(self, key: Key) -> ReconcileScratch | None:
        return self._scratches.get(key)

    def forget_if_settled(self, key: Key) -> None:
        known = self.runs.get(key.namespace, key.name)
        if known is None or known.body is None:
            self._scratches.pop(key, None)

    def jobs_of(self, run_uid: str) -> list[JobSummary]:
        return list(self._jobs_of.get(run_uid, {}).values())

    def followers(self, namespace: str, automation: str) -> list[str]:
        return sorted(self._followers.get((namespace, automation), ()))

    def follows(self, namespace: str, automation: str) -> tuple[str, ...]:
        known = self.automations.get(namespace, automation)
        return known.follows if known else ()

    def enqueue_all(self) -> None:
        unsettled = [
            (run.summary.order, Key(RUN, namespace, name))
            for namespace, name, run in self.runs
            if run.body or run.unreadable
        ]
        for _, key in sorted(unsettled):
            self.enqueue(key)
        for namespace, _, job in self.jobs:
            self.enqueue(Key(RUN, namespace, job.run))
        for namespace, name, _ in sorted(self.automations, key=lambda each: each[2].next_run):
            self.enqueue(Key(DUE, namespace, name))
            self.enqueue(Key(AUTOMATION, namespace, name))
        for namespace, name in self.slots.automations():
            self.enqueue(Key(AUTOMATION, namespace, name))

    def _slim_run(self, body: Json, before: KnownRun | None) -> KnownRun:
        arrival = before.summary.arrival if before else next(self._arrivals)
        try:
            run = formats.read_run(body)
        except formats.Unreadable as error:
            summary = summarize_run(formats.readable_part(body, ""), arrival)
            # It cannot start, so the queue must not offer it a session.
            summary = replace(summary, phase="Waiting") if summary.phase == "Queued" else summary
            return KnownRun(summary, None, str(error))
        summary = summarize_run(body, arrival)
        # A run that keeps its worktree needs the install's image for a shell, after an upgrade too.
        has_volume = run.status.progress.worktree.volume is not None
        kept_until = before.kept_until if before else None
        if before and not before.summary.settled and body["spec"].get("decisions"):
            kept_until = now() + _KEPT_AFTER_DECISION
        packed = None if summary.settled and not has_volume else _packed(body)
        return KnownRun(summary, packed, kept_until=kept_until)

    def _automation_changed(
        self, namespace: str, name: str, before: KnownAutomation | None, after: KnownAutomation | None
    ) -> None:
        old, new = before.follows if before else (), after.follows if after else ()
        for earlier in old:
            self._followers[namespace, earlier].discard(name)
            if not self._followers[namespace, earlier]:
                del self._followers[namespace, earlier]
        for earlier in new:
            self._followers.setdefault((namespace, earlier), set()).add(name)
        if old != new:
            # Any chained Automation may have become part of a cycle, or stopped being part of one.
            for chained in self.automations.within(namespace):
                if chained.follows:
                    self.enqueue(Key(AUTOMATION, namespace, chained.name))
        if before is None or after is None:
            # Its followers are Ready only while it exists.
            for follower in self.followers(namespace, name):
                self.enqueue(Key(AUTOMATION, namespace, follower))
        if before is None or after is None or before.generation != after.generation:
            self.enqueue(Key(DUE, namespace, name))
        if after is None:
            self._scratches.pop(Key(AUTOMATION, namespace, name), None)
        self.enqueue(Key(AUTOMATION, namespace, name))

    def _run_changed(
        self, namespace: str, name: str, before: KnownRun | None, after: KnownRun | None
    ) -> None:
        old, new = before.summary if before else None, after.summary if after else None
        self.slots.note(namespace, old, new)
        self.forget_if_settled(Key(RUN, namespace, name))
        if old and (after is None or after.body is None):
            self.catch_up.done(namespace, old)
        if after is None or after.body is not None or after.unreadable or after.summary.uid in self._jobs_of:
            self.enqueue(Key(RUN, namespace, name))
        if (run := new or old) and old != new and (new is None or new.phase != "Pending"):
            self.enqueue(Key(AUTOMATION, namespace, run.automation))
        if new and new != old and new.when_pending == "Replace" and new.changes:
            # It may have replaced their changes.
            for other in self.slots.stored(namespace, new.automation):
                if other.undecided and other.name != name and other.is_same_work(new):
                    self.enqueue(Key(RUN, namespace, other.name))

    def _job_changed(
        self, namespace: str, name: str, before: JobSummary | None, after: JobSummary | None
    ) -> None:
        if before:
            del self._jobs_of[before.run_uid][name]
            if not self._jobs_of[before.run_uid]:
                del self._jobs_of[before.run_uid]
        if after:
            self._jobs_of.setdefault(after.run_uid, {})[name] = after
        if (job := after or before) and job.run and before != after:
            self.enqueue(Key(RUN, namespace, job.run))


def _packed(body: Json) -> bytes:
    body["metadata"].pop("managedFields", None)
    body["metadata"].get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    return json.dumps(body, separators=(",", ":")).encode()


def _slim_automation(body: Json, before: KnownAutomation | None) -> KnownAutomation:
    metadata, conditions = body["metadata"], body.get("status", {}).get("conditions", ())
    after = body.get("spec", {}).get("triggers", {}).get("after", ())
    request = metadata.get("annotations", {}).get(names.RUN_REQUESTED)
    unreadable = formats.newer_ledger(body)
    resumed = None if unreadable else pauses.resume_time(body)
    return KnownAutomation(
        name=metadata["name"],
        uid=intern(metadata["uid"]),
        body=_packed(body),
        generation=metadata["generation"],
        seen=before.seen if before and before.generation == metadata["generation"] else now(),
        first_request=before.first_request if before else request,
        follows=tuple({each["automation"]: None for each in after}),
        ready=any(each["type"] == "Ready" and each["status"] == "True" for each in conditions),
        next_run=_next_run(body),
        spec_hash=pauses.spec_hash(body),
        resumed=resumed,
        unreadable=unreadable,
    )


def _next_run(body: Json) -> float:
    status = body.get("status", {})
    if status.get("observedGeneration") != body["metadata"]["generation"]:
        return 0
    return datetime.fromisoformat(status["nextRunTime"]).timestamp() if "nextRunTime" in status else math.inf
