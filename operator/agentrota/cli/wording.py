"""How times, costs and states read in a terminal."""

from datetime import datetime, timedelta

from agentrota import actions
from agentrota.api import text
from agentrota.api.base import Json, condition, duration_text, now
from agentrota.api.run import Run
from agentrota.cli.terminal import Piece
from agentrota.rules.run import usage

_STYLES = {
    **dict.fromkeys(("Succeeded", "Applied", "Ready"), "green"),
    **dict.fromkeys(("Failed", "Missed", "Conflict", "TooLarge", "PushUnconfirmed", "Stalled"), "red"),
    **dict.fromkeys(("Waiting", "PendingReview", "PartlyApplied", "LeftOut", "Paused", "Limited"), "yellow"),
}


def state(word: str) -> Piece:
    return word, _STYLES.get(word, "")


def span(length: timedelta) -> str:
    seconds = max(0, int(length.total_seconds()))
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def age(moment: datetime) -> str:
    return span(now() - moment)


def took(run: Run) -> str:
    worked = usage.working_time(run.status, now())
    return "" if worked is None else duration_text(worked)


def dollars(amount: float | None) -> str:
    return "" if amount is None else text.dollars(amount)


def as_list(manifests: list[Json]) -> Json:
    """What `kubectl get -o json` prints."""
    return {"apiVersion": "v1", "kind": "List", "items": manifests}


def automation_state(automation: actions.StoredAutomation) -> str:
    ready = condition(automation.status.conditions, "Ready")
    if automation.spec.suspend:
        return "Paused"
    if ready is None or automation.status.observed_generation < automation.metadata.generation:
        return "Pending"
    if actions.trouble(automation):
        return "Stalled" if ready.status == "False" else "Limited"
    return "Ready" if ready.status == "True" else "Pending"


def starts(automation: actions.StoredAutomation) -> str:
    """Its schedule and the kinds of its other triggers."""
    written, schedule = automation.manifest["spec"].get("triggers", {}), automation.spec.schedule
    triggers = [kind for kind, rules in written.items() if rules != []]
    return (
        ", ".join(
            filter(None, [schedule and (automation.status.schedule_description or schedule), *triggers])
        )
        or "manually"
    )
