from typing import Annotated

import typer

from agentrota import actions
from agentrota.api.run import Run
from agentrota.cli import options, watching, wording
from agentrota.cli.cluster import Cluster, on_cluster
from agentrota.cli.completion import names_of
from agentrota.cli.terminal import Piece, note, one_line, show_data, show_table
from agentrota.rules.run import review_text, usage

_HEADER = ("NAMESPACE", "NAME", "TRIGGER", "PHASE", "REASON", "CHANGES", "TOOK", "COST", "AGE")
_WIDE = ("TURNS", "AGENT", "TOKENS")


@on_cluster
async def command(
    cluster: Cluster,
    automation: Annotated[
        str | None, typer.Argument(metavar="[AUTOMATION]", autocompletion=names_of("AUTOMATION"))
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the newest N.")] = None,
    everywhere: options.Everywhere = False,
    watch: options.Watch = False,
    output: options.ListOutput = None,
) -> None:
    """List runs, newest first."""
    wide, first = output == "wide", 0 if everywhere else 1
    header = (*_HEADER, *(_WIDE if wide else ()), "RESULT")[first:]

    async def read() -> list[actions.StoredRun]:
        return (await actions.list_runs(cluster.client, cluster.scope(everywhere), automation))[:limit]

    async def rows() -> dict[str, watching.Row]:
        return {run.metadata.resource_version: _row(run, wide)[first:] for run in await read()}

    runs = await read()
    if not runs and not everywhere:
        # A misspelt name must not look like an Automation that has never run.
        await actions.require_namespace(cluster.client, cluster.namespace)
        if automation is not None:
            await actions.get_automation(cluster.client, cluster.namespace, automation)
    if watch:
        watching.require_table(output)
        await watching.watch(header, rows)
    elif output and output != "wide":
        show_data(wording.as_list([run.manifest for run in runs]), output)
    elif not runs:
        note(f"There is no run{f' of {automation}' if automation else ''} in {cluster.where(everywhere)}.")
    else:
        show_table(header, (_row(run, wide)[first:] for run in runs))


def _row(run: Run, wide: bool) -> list[Piece]:
    status, trigger = run.status, run.trigger
    more = [str(status.turn), usage.agent_and_model(status) or "", usage.tokens(status) or ""]
    return [
        run.metadata.namespace,
        run.metadata.name,
        one_line(f"{trigger.type} {trigger.subject or ''}", 40) + (" (late)" if status.late else ""),
        wording.state(status.phase),
        status.reason or "",
        wording.state(review_text.outline(status.changes) if status.changes else ""),
        wording.took(run),
        wording.dollars(status.cost_usd),
        wording.age(run.metadata.creation_timestamp),
        *(more if wide else ()),
        one_line(status.question or status.message or status.summary or "", 80),
    ]
