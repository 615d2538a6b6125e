"""A schedule that is due once."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from agentrota.schedule.base import Schedule, ScheduleError
from agentrota.schedule.names import MONTHS, TIME, date_in_words, time_of_day
from agentrota.schedule.zones import YEARS, change_between

_EXAMPLE = 'Write one moment as "2027-03-01 09:00", or as "2027-03-01T08:00:00Z".'
_YEAR, _DAY = "(?P<year>[0-9]{4})", "(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_MONTH = rf"(?P<month>{'|'.join(MONTHS)})\.?"
_CLOCK = (
    rf"(?:t|,? (?:at )?)(?:(?P<time>{TIME})"
    r"|(?P<exact>[0-9]{1,2}:[0-9]{2}):(?P<second>[0-9]{2})(?:\.[0-9]+)?)"
    r"(?: ?(?P<offset>z|utc|[-+][0-9]{2}:?[0-5][0-9]))?"
)
_DATES = (
    rf"{_YEAR}[-/.](?P<month>[0-9]{{1,2}})[-/.]{_DAY}",
    rf"{_DAY} {_MONTH},? {_YEAR}",
    rf"{_MONTH} {_DAY},? {_YEAR}",
)
_FORMS = tuple(re.compile(rf"(?:once )?(?:on |at )?{form}(?:{_CLOCK})?") for form in _DATES)


@dataclass(frozen=True)
class Moment(Schedule):
    at: datetime
    zone: ZoneInfo
    once = True

    @property
    def description(self) -> str:
        wall = self.at.astimezone(self.zone)
        time = f"{wall:%H:%M:%S}" if wall.second else f"{wall:%H:%M}"
        return f"Once, at {time} on {date_in_words(wall)} ({self.zone.key})"

    @property
    def identity(self) -> str:
        return f"once {self.at:%Y-%m-%dT%H:%M:%SZ}"

    def next_after(self, t: datetime) -> datetime | None:
        return self.at if self.at > t else None

    def latest(self, t: datetime) -> datetime | None:
        return self.at if self.at <= t else None

    def count(self, after: datetime, until: datetime) -> int:
        return int(after < self.at <= until)


def resembles(text: str) -> bool:
    return "*" not in text and bool(
        re.search("[0-9]{4}[-/.]|[-/.][0-9]{4}|[a-z][.,]? ([0-9]+\\w*,? )?2[0-9]{3}", text)
    )


def parse_date(text: str) -> date:
    """A date with no time of day."""
    example = 'Write the date as "2027-01-04".'
    match = _match(text, example)
    if match["time"] or match["exact"]:
        raise ScheduleError(f'"{text}" has a time of day, where only a date belongs. {example}')
    return _date(match, example)


def _match(text: str, example: str) -> re.Match[str]:
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        if re.search(r"\b[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}", text):
            raise ScheduleError(f"day and month could be read either way round. {example}")
        raise ScheduleError(f"not understood. {example}")
    return match


def _date(match: re.Match[str], example: str) -> date:
    year, month = int(match["year"]), MONTHS.get(match["month"]) or int(match["month"])
    if year not in YEARS:
        raise ScheduleError(f"the year must be from {YEARS[0]} to {YEARS[-1]}. {example}")
    try:
        return date(year, month, int(match["day"]))
    except ValueError:
        raise ScheduleError(f"there is no such date. {example}") from None


class NoTimeOfDay(ScheduleError):
    """The text is a date alone."""


def parse(text: str, zone: ZoneInfo) -> Moment:
    match = _match(text, _EXAMPLE)
    if not (clock := match["time"] or match["exact"]):
        raise NoTimeOfDay(f"it names no time of day. {_EXAMPLE}")
    day = _date(match, _EXAMPLE)
    hour, minute = time_of_day(clock)
    offset = match["offset"]
    try:
        given = datetime.strptime(offset.replace("utc", "z").upper(), "%z").tzinfo if offset else zone
        wall = datetime(day.year, day.month, day.day, hour, minute, int(match["second"] or 0), tzinfo=given)
    except ValueError:
        raise ScheduleError(f"there is no such date or time. {_EXAMPLE}") from None
    first, second = int(wall.timestamp()), int(wall.replace(fold=1).timestamp())
    # Only for a time that the clock jumped over is the second reading the earlier one.
    instant = change_between(zone, second, first) if second < first else first
    return Moment(datetime.fromtimestamp(instant, UTC), zone)
