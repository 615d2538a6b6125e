"""Remembers what setup changed in the repositories, so that it is not taken for the agent's work.

The list is on the volume, where the agent can write. So each entry is an HMAC of a change, with a key that
only the run's runners have. An agent can remove entries, which makes those changes its own, but can add none.
"""

import hmac
from collections.abc import Sequence
from pathlib import Path

from agentrota.diff import File
from agentrota.runner.pod import volume
from agentrota.runner.pod.layout import Layout
from agentrota.runner.pod.plain_files import read_plain


def note(layout: Layout, key: str, files: Sequence[File]) -> None:
    """`files` are the worktree's changes before any agent has worked in it."""
    volume.replace(_list(layout), b"\n".join(_signature(key, file) for file in files))


def among(layout: Layout, key: str, files: Sequence[File]) -> list[int]:
    """The places of the files that are still just as setup left them."""
    noted = set(read_plain(_list(layout)).split())
    return [index for index, file in enumerate(files) if noted and _signature(key, file) in noted]


def beside_the_agents(layout: Layout, key: str, files: Sequence[File]) -> list[File]:
    """Leaves out each repository in which only setup has changed something."""
    from_setup = set(among(layout, key, files))
    worked_in = {file.repository for index, file in enumerate(files) if index not in from_setup}
    return [file for file in files if file.repository in worked_in]


def _list(layout: Layout) -> Path:
    return layout.steps / "setup-changes"


def _signature(key: str, file: File) -> bytes:
    signature = hmac.new(key.encode(), f"setup\0{file.repository}\0".encode(), "sha256")
    for version in (file.old, file.new):
        if version:
            signature.update(b"%b\0%b\0%d\0" % (version.path, version.mode.encode(), len(version.content)))
            signature.update(version.content)
        signature.update(b"\0")
    return signature.hexdigest()[:32].encode()
