"""Applying and discarding changes and proposals. Both only append to spec.decisions, for the operator."""

from collections.abc import Iterable, Sequence

from pydantic import ValidationError

from agentrota.actions.errors import ActionError, action
from agentrota.actions.identity import whoami
from agentrota.actions.objects import StoredRun, append, as_run, change
from agentrota.actions.review import why_no_diff
from agentrota.actions.run import wait_until
from agentrota.api.base import Json, explain
from agentrota.api.outputs import Output
from agentrota.api.run import MAX_COMMIT_MESSAGE_LENGTH, MAX_DECISION_FILES, MAX_DECISIONS, Decision, Run
from agentrota.api.run_status import DecisionResult
from agentrota.clients.kube import Client, Kind
from agentrota.integrations.forges import titles
from agentrota.rules.run import decisions
from agentrota.rules.run.proposals import open_to


def decidable(run: Run, what: decisions.Action, digest: str | None = None) -> str:
    """The digest that a decision must name, or why nothing can be decided. `digest` is the reviewed one."""
    name, present = run.metadata.name, decisions.digest_of(run.status)
    if present is None:
        raise ActionError(why_no_diff(run), 409)
    reviewed = None if digest is None else f"sha256:{digest.strip().lower().removeprefix('sha256:')}"
    if why := decisions.refusal(run.status, what, reviewed):
        raise ActionError(f'Run "{name}": {why}', 409)
    if len(run.spec.decisions) >= MAX_DECISIONS:
        raise ActionError(f'Run "{name}" has had its {MAX_DECISIONS} decisions. Start a new run.', 409)
    return present


def named_proposals(run: Run, what: decisions.Action, typed: Sequence[str]) -> list[Output]:
    """Those that wait for a decision and have one of these names, or are of one of these kinds."""
    waiting, wanted = open_to(run.status, what), [each.strip().lower() for each in typed]
    for name in wanted:
        if not any(name in (each.name, each.kind) for each in waiting):
            known = ", ".join(each.name for each in waiting) or "none"
            raise ActionError(f'No proposal "{name}" waits for a decision (these do: {known}).', 404)
    return [each for each in waiting if each.name in wanted or each.kind in wanted]


@action
async def apply(
    client: Client,
    run: Run,
    digest: str,
    files: Sequence[str] | None = None,
    *,
    proposals: Sequence[str] | None = None,
    pull_request: bool = False,
    merge: str | None = None,
    overwrite: str | None = None,
    branch: str | None = None,
    message: str | None = None,
    allow_secrets: bool = False,
) -> StoredRun:
    """`files` are names from the Review, and None is all that are pending.

    `proposals` are names from status.outputs. None is all that wait, or none if `files` names some.

    `merge` or `overwrite` is the status.changes.conflictCommit that the person was shown.
    """
    if files is not None and not (files or proposals):
        raise ActionError("No file is chosen. Choose at least one, or apply all.")
    if files and len(files) > MAX_DECISION_FILES:
        raise ActionError(
            f"{len(files)} files are chosen, and one decision takes {MAX_DECISION_FILES}. "
            "Apply them in several steps, or all at once.",
            413,
        )
    details: Json = {"all": True} if files is None else {"files": list(files) or None}
    details["proposals"] = None if proposals is None else list(proposals)
    details |= {"pullRequest": pull_request or None, "merge": merge, "overwrite": overwrite}
    details["allowSecrets"] = allow_secrets or None
    details["branch"] = None if branch is None else branch.strip().removeprefix("refs/heads/")
    if message is not None:
        details["message"] = _commit_message(message)
    return await _append(client, run, "Apply", digest, details)


def _commit_message(typed: str) -> str:
    message = typed.replace("\r\n", "\n").strip()
    if not message:
        raise ActionError(
            "The commit message is empty, so nothing is applied. Write one, or keep the agent's."
        )
    if len(message) > MAX_COMMIT_MESSAGE_LENGTH:
        raise ActionError(
            f"The commit message is too long. Shorten it to {MAX_COMMIT_MESSAGE_LENGTH} characters.", 413
        )
    return message


def commit_subjects(run: Run, repositories: Iterable[str]) -> dict[str, str]:
    """By repository, the subject that its commit gets unless a person writes a message."""
    status = run.status
    prefix = status.settings.changes.pull_request.title_prefix if status.settings else None
    described = {each.repository: each for each in (status.changes and status.changes.descriptions) or ()}
    return {
        name: titles.title(
            run.spec.automation_ref.name, run.metadata.name, prefix, described.get(name), status.summary or ""
        )
        for name in dict.fromkeys(repositories)
    }


@action
async def discard(
    client: Client, run: Run, digest: str, proposals: Sequence[str] | None = None, *, files: bool = True
) -> StoredRun:
    """`proposals` are names from status.outputs, and None is all that wait."""
    details = {} if proposals is None else {"proposals": list(proposals), "all": files or None}
    return await _append(client, run, "Discard", digest, details)


async def _append(client: Client, run: Run, what: decisions.Action, digest: str, details: Json) -> StoredRun:
    by = await whoami(client)

    def steps(current: Json) -> list[Json]:
        present = decidable(stored := as_run(current), what, digest)
        try:
            decision = Decision.model_validate({"action": what, "digest": present, "by": by, **details})
        except ValidationError as error:
            raise ActionError(f"The decision is not valid: {explain(error)}.", 422) from None
        if why := decisions.refusal_of(stored.status, decision):
            changed = (
                " The conflict is no longer the one that you saw."
                if decision.merge or decision.overwrite
                else ""
            )
            raise ActionError(f"{why}{changed} Review it again.", 409)
        return [append(current, "decisions", decision.dump())]

    return as_run(await change(client, Kind.RUN, run.metadata, steps))


async def outcome(
    client: Client, decided: StoredRun, seconds: float
) -> tuple[StoredRun, DecisionResult | None]:
    """What became of the decision that `apply` or `discard` just appended.

    None if it is not settled in time, or has to wait for a git server that cannot be reached.
    """
    place = len(decided.spec.decisions) - 1

    def settled(run: Run) -> DecisionResult | None:
        if any(each.state == "Approved" and each.decision == place for each in run.status.outputs or ()):
            return None
        return next(
            (each for each in run.status.decisions[place : place + 1] if each.state != "Applying"), None
        )

    run = await wait_until(
        client, decided, lambda run: bool(settled(run) or run.status.progress.apply.unconfirmed), seconds
    )
    return run, settled(run)
