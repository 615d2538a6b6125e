import contextlib
from datetime import datetime
from typing import Annotated

import typer

from agentrota import schedule
from agentrota.api.base import now, stamp
from agentrota.cli import options
from agentrota.cli.terminal import Failure, show, show_data, show_lines, warn
from agentrota.schedule import moment, zones


def command(
    invocation: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="EXPRESSION", help="Cron, words or one moment.")],
    time_zone: Annotated[str, typer.Option("--time-zone", "--timezone", "-z", metavar="ZONE")] = "UTC",
    after: Annotated[
        str | None, typer.Option(metavar="TIME", help="Default: now. Without an offset, in that zone.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=10_000, metavar="N")] = 5,
    name: Annotated[
        str | None, typer.Option("--name", metavar="AUTOMATION", help="Whose times to show for H or daily.")
    ] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="That Automation's namespace.")
    ] = None,
    output: options.Output = None,
) -> None:
    """Preview a schedule, with no cluster."""
    namespace, name = (
        (each or "").strip().lower() for each in (options.typed(invocation, "namespace"), name)
    )
    try:
        parsed = schedule.parse(" ".join(words), time_zone, namespace=namespace, name=name)
    except schedule.ScheduleError as error:
        raise Failure(str(error)) from None
    if parsed.spread and not (namespace and name):
        warn("Each Automation gets its own times, so these are an example. Pass --name and --namespace.")
    times = parsed.upcoming(now() if after is None else _start(after, time_zone), count)
    if output:
        show_data({"description": parsed.description, "next": [stamp(each) for each in times]}, output)
        return
    show((parsed.description, "bold"))
    zone = zones.load(time_zone)
    show_lines(
        [f"{each.astimezone(zone):%a %Y-%m-%d %H:%M %Z}".ljust(28), (stamp(each), "dim")] for each in times
    )
    if not times:
        show("Nothing more is due.")


def _start(typed: str, time_zone: str) -> datetime:
    text = " ".join(typed.lower().split())
    if text == "now":
        return now()
    try:
        text, zone = text[: schedule.MAX_LENGTH], zones.load(time_zone)
        with contextlib.suppress(moment.NoTimeOfDay):
            return moment.parse(text, zone).at
        # A date alone is no schedule, but as a place to start it means its midnight.
        return moment.parse(f"{text} 00:00", zone).at
    except schedule.ScheduleError as error:
        raise Failure(f'--after "{typed[:80]}": {error}') from None
