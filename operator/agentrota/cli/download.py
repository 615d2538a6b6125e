import asyncio
import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from agentrota import actions
from agentrota.actions import attachments
from agentrota.api.outputs import Attachment
from agentrota.api.run import Run
from agentrota.cli import options
from agentrota.cli.cluster import Cluster, on_cluster
from agentrota.cli.terminal import Failure, one_line, show


@on_cluster
async def command(
    cluster: Cluster,
    name: options.RunOrAutomation,
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help="Default: all.")] = None,
    to: Annotated[Path, typer.Option(metavar="DIR", help="The folder to put them in.")] = Path(),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that are there.")] = False,
) -> None:
    """Fetch the files that a run's agent has attached."""
    run = await cluster.run_named(name)
    chosen, folder = attachments.named(run, files or ()), to.expanduser()
    if not overwrite:
        _require_free_names(folder, chosen)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for each in chosen:
            await _fetch(cluster, run, each, folder)
            show(one_line(str(folder / each.name)))
    except OSError as error:
        raise Failure(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder with --to."
        ) from None


def _require_free_names(folder: Path, files: list[Attachment]) -> None:
    """The agent chose the names, and must not be able to replace a person's own files with them."""
    if taken := ", ".join(each.name for each in files if os.path.lexists(folder / each.name)):
        raise Failure(f"{folder} already has {taken}. Choose another folder with --to, or add --overwrite.")


async def _fetch(cluster: Cluster, run: Run, file: Attachment, folder: Path) -> None:
    """A download that breaks leaves no part of the file."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        with (draft := Path(scratch, "file")).open("wb") as written:
            async for chunk in attachments.content(actions.through_api_server(cluster.client), run, file):
                written.write(chunk)
        await asyncio.to_thread(draft.replace, folder / file.name)
