"""What needs the caller, and then what has happened lately."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from agentrota.actions.errors import action
from agentrota.actions.identity import whoami
from agentrota.actions.objects import StoredAutomation, StoredRun
from agentrota.actions.relevant import for_inbox
from agentrota.api.base import condition
from agentrota.api.changes import PullRequest
from agentrota.api.phases import REVIEWABLE, WORKING
from agentrota.api.run import Run
from agentrota.clients.kube import Client
from agentrota.rules.inbox import STALLED, is_failure, is_finished_attempt
from agentrota.rules.run import decisions

Need = Literal["Question", "Review", "PullRequest", "Failure", "UsageLimit"]
_ORDER: tuple[Need, ...] = get_args(Need)


@dataclass(frozen=True)
class Item:
    kind: Need | Literal["Result"]
    run: StoredRun
    text: str
    """The question, the cause of the failure, or the start of the result."""
    time: datetime
    from_agent: bool = False
    """Whether the agent wrote `text`. Otherwise the operator did."""

    @property
    def refusal(self) -> str | None:
        """Why the last attempt to push the changes failed, while they wait for another."""
        status, changes = self.run.status, self.run.status.changes
        if self.kind != "Review" or changes is None or changes.state not in REVIEWABLE:
            return None
        # With no decision, changes.mode started the attempt.
        refused = (
            status.decisions[-1].state == "Refused" if status.decisions else status.progress.apply.number
        )
        return changes.message if refused else None

    @property
    def pull_requests(self) -> list[PullRequest]:
        """Those that are open."""
        changes = self.run.status.changes
        return [each for each in (changes and changes.pull_requests) or () if each.state == "Open"]


@dataclass(frozen=True)
class Inbox:
    user: str
    needs: list[Item]
    """In the order of `Need`; each kind newest first."""
    stalled: list[tuple[StoredAutomation, str]]
    """Automations that cannot run or that a limit holds back, and why."""
    results: list[Item]


@action
async def inbox(client: Client, namespace: str | None, results: int = 20) -> Inbox:
    user = await whoami(client)
    automations, runs = await for_inbox(client, namespace, user, results)
    return await asyncio.to_thread(sorted_out, user, automations, runs, results)


def sorted_out(
    user: str, automations: Sequence[StoredAutomation], runs: Sequence[StoredRun], limit: int
) -> Inbox:
    owners = {(each.metadata.namespace, each.metadata.name): each.spec.owner for each in automations}
    needs: list[Item] = []
    results: list[Item] = []
    ended_later = set()
    for run in sorted(runs, key=_time, reverse=True):
        status = run.status
        automation = (run.metadata.namespace, run.spec.automation_ref.name)
        if owners.get(automation, (status.settings or run.spec).owner) not in (None, user):
            continue
        # A failure stops needing anyone once the same work has been tried again.
        work = (automation, run.trigger.subject)
        failed = is_failure(status.phase) or run.unreadable
        summary = None if failed or status.phase == "Stopped" else status.summary
        if status.phase == "Waiting" and status.reason == "Question":
            needs.append(_item("Question", run, status.question or summary))
        elif status.phase == "Waiting" and status.reason == "UsageLimit":
            needs.append(_item("UsageLimit", run, None))
        elif _awaits_review(run):
            needs.append(_item("Review", run, summary))
        elif run.unreadable or (failed and work not in ended_later):
            needs.append(_item("Failure", run, summary))
        elif status.changes and status.changes.state == "Proposed" and status.phase not in WORKING:
            needs.append(_item("PullRequest", run, summary))
        elif failed or status.phase in ("Succeeded", "Stopped") or status.reason == "Idle":
            results.append(_item("Result", run, summary))
        if run.unreadable:
            continue
        if is_finished_attempt(status.phase, status.reason):
            ended_later.add(work)
    stalled = [
        (each, why) for each in automations if each.spec.owner in (None, user) and (why := trouble(each))
    ]
    needs = [item for kind in _ORDER for item in needs if item.kind == kind]
    return Inbox(user, needs, stalled, results[:limit])


def _item(kind: Need | Literal["Result"], run: StoredRun, agent_text: str | None) -> Item:
    return Item(kind, run, agent_text or run.status.message or "", _time(run), from_agent=bool(agent_text))


def trouble(automation: StoredAutomation) -> str | None:
    for kind, bad in STALLED:
        if (found := condition(automation.status.conditions, kind)) and found.status == bad:
            return found.message or found.reason
    return None


def _awaits_review(run: Run) -> bool:
    status = run.status
    stopped = status.changes and status.changes.follow_up_stopped
    return bool(decisions.awaits_person(status) or stopped) and status.phase not in WORKING


def _time(run: Run) -> datetime:
    return run.status.completion_time or run.status.start_time or run.metadata.creation_timestamp
