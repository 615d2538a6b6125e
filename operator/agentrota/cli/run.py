from typing import Annotated

import typer

from agentrota import actions
from agentrota.cli import following, options
from agentrota.cli.cluster import Cluster, on_cluster
from agentrota.cli.terminal import Failure, note, show, show_data, warn


@on_cluster
async def command(
    cluster: Cluster,
    automation: options.AutomationName,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", "-i", metavar="NAME=VALUE", help="One of its inputs. It can be repeated."),
    ] = None,
    subject: Annotated[
        str | None,
        typer.Option(metavar="OWNER/NAME#NUMBER", help="The issue or pull request to work on, or its URL."),
    ] = None,
    follow: options.Follow = False,
    output: options.Output = None,
) -> None:
    """Run an Automation now, and print the run's name."""
    run = await actions.run_now(cluster.client, cluster.namespace, automation, _values(inputs or []), subject)
    await report_start(cluster, run, follow, output)


def _values(typed: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, equals, value in (each.partition("=") for each in typed):
        if not equals or name in values:
            problem = "is given twice" if equals else "has no value"
            raise typer.BadParameter(f'The input "{name}" {problem}. Write --input NAME=VALUE once for each.')
        values[name] = value
    return values


async def report_start(
    cluster: Cluster, run: actions.StoredRun, follow: bool, output: options.Format | None
) -> None:
    if not output:
        show(run.metadata.name)
    run = await actions.wait_for_admission(cluster.client, run)
    if run.status.phase == "Pending":
        warn(f"The operator has not taken up the run yet. To see why: {cluster.line('doctor')}")
    if output:
        if follow:
            run = await actions.wait_until(cluster.client, run, actions.rests, float("inf"))
        show_data(run.manifest, output)
        if following.fell_short(run):
            raise Failure(following.standing(run))
        return
    if follow:
        if run.status.phase == "Queued":
            note(following.standing(run))
        run = await following.follow(cluster, run)
    following.conclude(cluster, run)
    if not actions.rests(run):
        note(f"Follow it with: {cluster.line('logs', run.metadata.name, '--follow')}")
