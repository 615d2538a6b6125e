"""Decides which changed paths on a watched branch start a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentrota.api.run_trigger import Trigger
from agentrota.api.text import clip
from agentrota.diff.globs import matcher


@dataclass(frozen=True)
class Movement:
    """How a branch got from one commit to another."""

    before: str
    after: str
    paths: Sequence[str]  # those that differ, but for the ones that only the Automation itself changed
    compared: bool = True  # false if a force push destroyed `before`: then `paths` is every file


def matching(globs: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Returns the paths that match, but none under node_modules."""
    return [path for path in filter(matcher(globs), paths) if "node_modules" not in path.split("/")[:-1]]


def trigger_for(folder: str, movement: Movement, paths: Sequence[str]) -> Trigger:
    heading = (
        f"Changed in {folder} from {movement.before} to {movement.after}:"
        if movement.compared
        else f"A force push to {movement.after} rewrote {folder}. These files may have changed:"
    )
    return Trigger(type="Files", subject=folder, data={"body": clip("\n".join([heading, *paths]), 16 * 1024)})
