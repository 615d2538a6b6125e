"""When failed CI, a review or a conflict on a run's pull request resumes its conversation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from agentrota.api.changes import FollowUp
from agentrota.api.progress import MAX_INPUTS
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.api.text import dollars
from agentrota.rules.run import lifecycle, review, turn_inputs

FeedbackKind = Literal["CIFailed", "ChangesRequested", "Conflict"]

_WORDS: dict[FeedbackKind, str] = {
    "CIFailed": "CI failed on {}.",
    "ChangesRequested": "A review asks for changes to {}.",
    "Conflict": "{} has a conflict.",
}


@dataclass(frozen=True)
class Feedback:
    kind: FeedbackKind
    key: str
    """The same whenever this head, review or conflict is read again."""
    url: str
    """Of the pull request."""
    text: str


def is_listening(run: Run) -> bool:
    """Whether the run would act on feedback now: its agent is done, and all its work is in pull requests."""
    status, changes = run.status, run.status.changes
    if changes is None or not lifecycle.settings_of(status).changes.pull_request.follow_up.enabled:
        return False
    if run.spec.stop or turn_inputs.has_unread(run) or state_of(status).stopped:
        return False
    published = changes.state == "Proposed" and not changes.awaits_person
    return lifecycle.is_finished(status) and published and not review.needs_pull_request(status)


def state_of(status: RunStatus) -> FollowUp:
    return (status.changes and status.changes.follow_up) or FollowUp()


def handled(status: RunStatus) -> list[str]:
    return state_of(status).handled or []


def with_errors(status: RunStatus, errors: Sequence[str]) -> RunStatus:
    error, state = " ".join(errors)[:2000] or None, state_of(status)
    return status if error == state.error else _with_state(status, state.but(error=error))


def _with_state(status: RunStatus, state: FollowUp) -> RunStatus:
    return status.but(changes=status.changes and status.changes.but(follow_up=state))


def after_feedback(run: Run, feedback: Sequence[Feedback], day_limit: str | None) -> RunStatus:
    """Starts one round for all that is new, or stops following up.

    `day_limit` says that limits.costPerDayUSD is reached, if it is.
    """
    status, state = run.status, state_of(run.status)
    new = [each for each in feedback if each.key not in handled(status)][:MAX_INPUTS]
    if not new or not is_listening(run):
        return status
    cause = " ".join(dict.fromkeys(_WORDS[each.kind].format(each.url) for each in new))[:2000]
    if limit := _limit_reached(status, state) or day_limit:
        return _with_state(status, state.but(stopped=True, message=f"{cause} Follow-up has stopped. {limit}"))
    for each in new:
        status = turn_inputs.add(
            status, each.kind, each.text, rebase=each.kind == "Conflict", pull_request=each.url
        )
    keys = [*handled(status), *(each.key for each in new)]
    return _with_state(status, state.but(rounds=state.rounds + 1, handled=keys, message=cause))


def _limit_reached(status: RunStatus, state: FollowUp) -> str | None:
    settings = lifecycle.settings_of(status)
    if state.rounds >= (most := settings.changes.pull_request.follow_up.max_rounds):
        return f"The run has had the rounds that followUp.maxRounds allows ({most})."
    limit, cost = settings.limits.cost_per_run_usd, status.cost_usd or 0
    if limit is not None and cost >= limit:
        return f"The run has cost {dollars(cost)}, and limits.costPerRunUSD is {limit:g}."
    return None
