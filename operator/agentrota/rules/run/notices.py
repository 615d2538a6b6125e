"""Which transitions of a run people are told about, and how long a channel is given."""

from collections.abc import Sequence
from datetime import datetime

from agentrota.api.phases import WORKING
from agentrota.api.run_status import Delivery, RunStatus
from agentrota.rules.run import decisions, follow_up, proposals, review
from agentrota.rules.run.back_off import retry_time

MAX_DELIVERIES = 200


def news(before: RunStatus, after: RunStatus) -> str | None:
    moved = (before.phase, before.reason) != (after.phase, after.reason)
    if moved and after.phase == "Failed":
        return "Failure"
    if moved and after.reason == "Question":
        return "Question"
    if before.phase in WORKING and (after.phase == "Succeeded" or after.reason == "Idle"):
        return "Result"
    if follow_up.state_of(after).stopped and not follow_up.state_of(before).stopped:
        return "Attention"
    if _merged_before_undo(after) > _merged_before_undo(before):
        return "Attention"
    if after.progress.follow_on.warned and not before.progress.follow_on.warned:
        return "Expiry"
    if before.phase in WORKING and after.phase == "Stopped":
        return "Review" if decisions.awaits_person(after) else None
    # Its message would otherwise tell nobody of a proposal that waits, or that the forge has refused.
    if moved and after.reason == "NothingToReport" and proposals.awaiting(after):
        return "Review"
    told = all(each.state != "Pending" for each in after.deliveries)
    if told and _failed_outputs(after) - _failed_outputs(before):
        return "Review"
    return None


def _merged_before_undo(status: RunStatus) -> int:
    return len(status.changes.merged_before_undo) if status.changes else 0


def _failed_outputs(status: RunStatus) -> set[str]:
    return {each.name for each in status.outputs or () if each.state == "Failed"}


def announce(before: RunStatus, after: RunStatus, channels: Sequence[str]) -> RunStatus:
    """Adds the pending deliveries in the same write as the transition, so that a crash loses neither."""
    notice = news(before, after)
    if notice is None or not channels:
        return after
    pending = [Delivery(channel=name, turn=after.turn, notice=notice, state="Pending") for name in channels]
    return after.but(deliveries=[*after.deliveries, *pending][-MAX_DELIVERIES:])


def is_outdated(delivery: Delivery, status: RunStatus) -> bool:
    """A result is always worth having. The others ask for something that may have been done."""
    if delivery.notice in ("Review", "Expiry"):
        return review.expiry(status) is None
    if delivery.notice == "Attention":
        return not (
            status.changes and (status.changes.follow_up_stopped or status.changes.merged_before_undo)
        )
    if delivery.notice == "Question":
        return delivery.turn != status.turn or status.question is None
    return delivery.notice == "Failure" and (delivery.turn != status.turn or status.phase != "Failed")


def failed(
    delivery: Delivery, message: str, now: datetime, *, retry_after: float | None, permanent: bool
) -> Delivery:
    delivery = delivery.but(attempts=delivery.attempts + 1, message=message[:500])
    again = None if permanent else retry_time(delivery.attempts, now, retry_after)
    return delivery.but(state="Pending" if again else "Failed", next_attempt_time=again)
