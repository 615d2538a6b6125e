"""When a message or a post that an outside service did not take is tried again."""

from datetime import datetime, timedelta

# With the waits below, about a day.
MAX_ATTEMPTS = 60
_LONGEST_WAIT = 1800


def retry_time(failures: int, now: datetime, retry_after: float | None = None) -> datetime | None:
    """`retry_after` is the seconds that the service asked for. Returns None when it is time to give up."""
    if failures >= MAX_ATTEMPTS:
        return None
    wait = min(2**failures, _LONGEST_WAIT) if retry_after is None else min(retry_after, 86400)
    # Status keeps whole seconds, and the next try must not come early.
    return now + timedelta(seconds=wait + 1)
