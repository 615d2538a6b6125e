"""Times, amounts and states as people say them."""

import re
from datetime import datetime

from agentrota.api import text

_TONES = {
    "good": ("Succeeded", "Applied", "Delivered", "Done", "Posted"),
    "bad": ("Failed", "Conflict", "TooLarge", "PushUnconfirmed", "Refused"),
    "wait": ("Waiting", "PendingReview", "PartlyApplied", "LeftOut", "Missed"),
    "work": ("Pending", "Queued", "Preparing", "Running", "Applying", "Proposed", "Approved"),
}
# The sign tells states apart where colour does not.
SIGNS = {"good": "✓", "bad": "✕", "wait": "!", "work": "•", "idle": "–"}


def tone(state: str) -> str:
    return next((name for name, states in _TONES.items() if state in states), "idle")


def words(state: str) -> str:
    """PendingReview as "Pending review"."""
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", state).capitalize()


def duration_words(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} min"
    return f"{round(seconds / 3600)} h" if seconds < 48 * 3600 else f"{round(seconds / 86400)} days"


def relative(moment: datetime, now: datetime) -> str:
    seconds = (moment - now).total_seconds()
    if seconds > 0:
        return f"in {duration_words(seconds)}"
    return "just now" if seconds > -60 else f"{duration_words(-seconds)} ago"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "–"
    return text.dollars(amount)


def web_link(url: str | None) -> str | None:
    """The URL, if it is safe to link to."""
    return url if url and re.match("https?://", url, re.IGNORECASE) else None
