"""What becomes of the comments, reviews, issues and labels that an agent proposes, in status.outputs."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Literal
from urllib.parse import urlsplit

from agentrota.api.assignments import OutputRights
from agentrota.api.automation import AutomationSpec, Repository
from agentrota.api.base import duration
from agentrota.api.outputs import AWAITING_PERSON, NOT_FINAL, OUTPUT_KINDS, Output, OutputKind, Proposal
from agentrota.api.run import Decision, Run
from agentrota.api.run_status import RunStatus
from agentrota.api.run_trigger import Trigger
from agentrota.rules.run import lifecycle
from agentrota.rules.run.settings import is_of_subject

_REJECTED = ("Discarded", "Expired")


def awaiting(status: RunStatus) -> list[Output]:
    """Those that a person can apply or discard."""
    return [each for each in status.outputs or () if each.state in AWAITING_PERSON]


def open_to(status: RunStatus, action: Literal["Apply", "Discard"]) -> list[Output]:
    """One that is approved can still be discarded while it waits for the forge to come back."""
    return [
        each
        for each in status.outputs or ()
        if each.state in AWAITING_PERSON
        or (action == "Discard" and each.state == "Approved" and each.attempts)
    ]


def are_final(status: RunStatus) -> bool:
    return all(each.state not in NOT_FINAL for each in status.outputs or ())


def target_repository(settings: AutomationSpec, trigger: Trigger) -> Repository | None:
    """The subject's repository, or else the first that has a credential. The agent has no say in it."""
    host = urlsplit(trigger.url or "").hostname
    about = [each for each in settings.repositories if is_of_subject(trigger, each)]
    on_its_host = [each for each in about if host and host in re.split("[@/:]", each.url.lower())]
    with_credential = [each for each in settings.repositories if each.secret_ref]
    return next(iter(on_its_host or about or with_credential or settings.repositories), None)


def why_unavailable(kind: OutputKind, settings: AutomationSpec, trigger: Trigger) -> str | None:
    if settings.outputs.policy(kind) is None:
        return f"The Automation does not allow this. Its owner can add spec.outputs.{kind}."
    if (repository := target_repository(settings, trigger)) is None:
        return "This run has no repository."
    if repository.secret_ref is None:
        return f"The repository {repository.folder} has no secretRef, so there is no credential to post with."
    if kind == "issue":
        return None
    if not (trigger.pull_request if kind == "review" else trigger.number):
        return f"This run is not about {'a' if kind == 'review' else 'an issue or a'} pull request."
    if not is_of_subject(trigger, repository):
        return f"{trigger.repository} is not one of spec.repositories, so there is no credential for it."
    return None


def rights(run: Run) -> OutputRights:
    settings = lifecycle.settings_of(run.status)
    why = {kind: why_unavailable(kind, settings, run.trigger) for kind in OUTPUT_KINDS}
    return OutputRights(
        kinds=[kind for kind, refusal in why.items() if not refusal],
        refusals={kind: refusal for kind, refusal in why.items() if refusal},
        labels=settings.outputs.labels.allow if settings.outputs.labels else [],
        max_issues=settings.outputs.issue.max if settings.outputs.issue else 0,
        earlier_issues=[
            each.title or ""
            for each in run.status.outputs or ()
            if each.kind == "issue" and each.state not in _REJECTED
        ],
        filed_issues=[
            each.title or ""
            for each in run.status.outputs or ()
            if each.kind == "issue" and each.state in ("Approved", "Posted")
        ],
    )


def after_turn(run: Run, key: str, proposed: Sequence[Proposal], now: datetime) -> RunStatus:
    """Adds a turn's proposals. They come from the agent's pod, so the limits are applied again."""
    status, allowed = run.status, rights(run)
    issue_policy = lifecycle.settings_of(status).outputs.issue
    # An earlier turn's text is kept only while it may still be posted.
    outputs = [
        each if each.state in NOT_FINAL else each.but(body=None, comments=None)
        for each in status.outputs or ()
    ]
    for proposal in (each for each in proposed if each.kind in allowed.kinds):
        outputs = [
            each for each in outputs if each.topic != proposal.topic or each.state not in AWAITING_PERSON
        ]
        labels = [label for label in proposal.labels or () if label in allowed.labels]
        if proposal.kind == "issue" and issue_policy:
            labels = issue_policy.labels
            topics = {each.topic for each in outputs if each.kind == "issue" and each.state not in _REJECTED}
            if len(topics | {proposal.topic}) > issue_policy.max:
                continue
        numbers = (int(each.name.rpartition("-")[2]) for each in outputs if each.kind == proposal.kind)
        output = Output(name=f"{proposal.kind}-{max(numbers, default=0) + 1}", step=key, **dict(proposal))
        commit = status.subject_commit if proposal.kind == "review" else None
        output = output.but(labels=labels or None, commit=commit)
        outputs.append(output.but(hash=_hash(output.dump())))
    return with_new_expiry(status.but(outputs=outputs or None), now)


def with_new_expiry(status: RunStatus, now: datetime) -> RunStatus:
    if not (waiting := awaiting(status)):
        return status
    expires = now + duration(lifecycle.settings_of(status).changes.expire_after)
    return replaced(status, (each.but(expires_at=expires) for each in waiting)).with_follow_on(warned=False)


def replaced(status: RunStatus, changed: Iterable[Output]) -> RunStatus:
    """The status with these in place of the outputs of the same names."""
    by_name = {each.name: each for each in changed}
    return status.but(outputs=[by_name.get(each.name, each) for each in status.outputs or ()] or None)


def review_digest(status: RunStatus) -> str | None:
    """It covers the diff and what each proposal says, so it changes only when a turn ends."""
    if not status.outputs:
        return None
    return _hash([status.changes and status.changes.digest, [each.hash for each in status.outputs]])


def _hash(content: object) -> str:
    return f"sha256:{hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()}"


def with_automatic_approved(before: RunStatus, after: RunStatus) -> RunStatus:
    """Only finished work is posted with no decision. What a failed or stopped turn proposed waits."""
    if after.phase in ("Failed", "Stopped"):
        return replaced(after, (each.but(unfinished=True) for each in awaiting(after)))
    if not after.outputs or not lifecycle.is_finished(after) or lifecycle.is_finished(before):
        return after
    policies = lifecycle.settings_of(after).outputs
    automatic = [
        each.name
        for each in after.outputs
        if each.state == "Pending"
        and not each.unfinished
        and (policy := policies.policy(each.kind))
        and policy.approval == "Automatic"
    ]
    return approve(after, automatic, None)


def chosen(status: RunStatus, decision: Decision) -> list[str]:
    """The names of the proposals that a decision is about."""
    if decision.proposals is not None:
        return decision.proposals
    return [] if decision.files else [each.name for each in open_to(status, decision.action)]


def approve(status: RunStatus, names: Collection[str], decision: int | None) -> RunStatus:
    named = (each for each in awaiting(status) if each.name in names)
    return replaced(status, (each.but(state="Approved", decision=decision, message=None) for each in named))


def discard(status: RunStatus, names: Collection[str], message: str) -> RunStatus:
    named = (each for each in open_to(status, "Discard") if each.name in names)
    return replaced(status, (discarded(each, message) for each in named))


def discarded(output: Output, message: str) -> Output:
    if output.attempts:
        message += " An earlier try that got no answer may have posted it."
    return output.but(
        state="Discarded", message=message, expires_at=None, attempts=None, next_attempt_time=None
    )


def expiry(status: RunStatus) -> datetime | None:
    return min((each.expires_at for each in awaiting(status) if each.expires_at), default=None)


def without_expired(status: RunStatus, now: datetime) -> RunStatus:
    message = "Nobody decided within changes.expireAfter."
    expired = (each for each in awaiting(status) if each.expires_at and now >= each.expires_at)
    return replaced(status, (each.but(state="Expired", message=message, expires_at=None) for each in expired))


def after_refused_pushes(status: RunStatus) -> RunStatus:
    """A comment that was approved together with some files is not posted unless they have landed."""
    message = "It is not posted, because the files that were approved with it were not applied."
    refused = (each for each in status.outputs or () if _state_of_decision(status, each) == "Refused")
    return replaced(status, (each.but(state="Pending", decision=None, message=message) for each in refused))


def next_to_post(status: RunStatus) -> Output | None:
    """They are posted in order, so that the newest text of a comment is the one that stays."""
    return next((each for each in status.outputs or () if _state_of_decision(status, each) == "Done"), None)


def _state_of_decision(status: RunStatus, output: Output) -> str | None:
    if output.state != "Approved":
        return None
    return "Done" if output.decision is None else status.decisions[output.decision].state


def restored(status: RunStatus, now: datetime) -> RunStatus:
    """A run from a backup posts nothing by itself."""
    message = "The run was restored from a backup before this was posted. Decide again."
    approved = (each for each in status.outputs or () if each.state == "Approved")
    status = replaced(status, (each.but(state="Failed", decision=None, message=message) for each in approved))
    return with_new_expiry(status, now)
