"""`Context` holds the clients and caches that a reconciler uses. Each of its steps returns a `Result`."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

import httpx

from agentrota.api.automation import Automation, AutomationSpec
from agentrota.api.base import Json
from agentrota.api.install import Install
from agentrota.api.run import Run, new_run
from agentrota.api.run_trigger import Trigger
from agentrota.clients.kube import Client, Kind
from agentrota.clients.single_flight import SingleFlight
from agentrota.controller.events import EventRecorder
from agentrota.controller.metrics import Metrics
from agentrota.controller.pull_requests import PullRequestReader, PullRequestsReading
from agentrota.controller.records import GatewayRecords
from agentrota.controller.runtime.background_tasks import BackgroundTasks, Poller
from agentrota.controller.runtime.queue import Key
from agentrota.controller.secrets import Secrets
from agentrota.controller.state import RUN, ClusterState
from agentrota.rules.automation.cards import BoardSnapshot
from agentrota.rules.run.settings import Problem, resolve

S = TypeVar("S")


@dataclass(frozen=True)
class Result(Generic[S]):
    status: S
    requeue_after: datetime | None = None  # when to reconcile again, if nothing changes before
    has_pending_work: bool = False  # work is still to be done, or an answer is still to come
    problem: Problem | None = None  # why an Automation is not Ready


@dataclass(frozen=True)
class Context:
    install: Install
    client: Client  # refuses to write unless this operator leads
    http: httpx.AsyncClient
    state: ClusterState
    records: GatewayRecords
    secrets: Secrets
    events: EventRecorder
    metrics: Metrics
    boards: Poller[BoardSnapshot]
    heads: Poller[str]
    pull_requests: Poller[PullRequestsReading]
    pull_request_reader: PullRequestReader
    policies: SingleFlight[list[Json], str]  # by namespace, the NetworkPolicies that are not ours
    backlog: Callable[[], int]  # how many reconciles wait for a worker

    def resolve(self, spec: AutomationSpec) -> AutomationSpec:
        return resolve(spec, self.install.defaults)

    def background_tasks(self, run: Run) -> BackgroundTasks:
        return self.state.scratch(Key(RUN, run.metadata.namespace, run.metadata.name)).background_tasks

    async def start(self, automation: Automation, trigger: Trigger, identity: str) -> None:
        """Creates the trigger's run, unless it has one."""
        manifest = new_run(automation.metadata, trigger, identity, owner=automation.spec.owner)
        if created := await self.client.create_once(Kind.RUN, manifest):
            self.state.runs.put(created)


def earliest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)


def merge_patch(old: Json, new: Json) -> Json:
    """The JSON merge patch that turns `old` into `new`."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        before = old.get(key)
        if before != value:
            both_maps = isinstance(before, dict) and isinstance(value, dict)
            patch[key] = merge_patch(before, value) if both_maps and before is not None else value
    return patch
