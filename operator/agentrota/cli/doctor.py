from dataclasses import asdict
from typing import Annotated

import typer

from agentrota.api.text import counted
from agentrota.cli import options
from agentrota.cli.cluster import Cluster, on_cluster
from agentrota.cli.terminal import Failure, show_data, show_table

_STYLES = {"ok": "green", "unknown": "dim", "warning": "yellow", "failed": "bold red"}


@on_cluster
async def command(
    cluster: Cluster,
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Also list the objects that each upgrade step affects.")
    ] = False,
    output: options.Output = None,
) -> None:
    """Say what is wrong with the install, for one namespace."""
    from agentrota.actions.doctor import examine

    findings = await examine(cluster.client, cluster.namespace, upgrade_steps=upgrade)
    if output:
        show_data({"findings": [asdict(each) for each in findings]}, output)
    else:
        rows = ((each.check, (each.state, _STYLES[each.state]), each.message) for each in findings)
        show_table(("CHECK", "STATE", "DETAIL"), rows)
    if failed := sum(each.state == "failed" for each in findings):
        raise Failure(f"{counted(failed, 'check')} failed.")
