from typing import Annotated

import typer

from agentrota import actions
from agentrota.api.text import counted
from agentrota.cli import options
from agentrota.cli.cluster import Cluster, on_cluster
from agentrota.cli.terminal import note, show
from agentrota.rules.run import turn_inputs


@on_cluster
async def command(
    cluster: Cluster,
    name: options.RunName,
    withdraw: Annotated[
        bool, typer.Option("--withdraw", help="Also take back the messages that the agent has not had yet.")
    ] = False,
) -> None:
    """End a run's session. Its conversation and changes stay."""
    run = await actions.stop(cluster.client, cluster.namespace, name, withdraw=withdraw)
    show(f"Run {run.metadata.name} is stopping. Its conversation and changes are kept.")
    if waiting := turn_inputs.withdrawable(run):
        note(
            f"{counted(len(waiting), 'unread message')} will go along with the next one. "
            f"To prevent that: {cluster.line('say', run.metadata.name, '--withdraw')}"
        )
