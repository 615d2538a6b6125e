"""What the checkout brought, kept apart from the agent's .git and read through a git folder of our own.

The agent's may have any branch, index, hook, replacement or setting, or be gone.
"""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from agentrota.api.base import Model
from agentrota.api.remote import Base
from agentrota.api.worktree import MadeOn
from agentrota.clients.git import Git
from agentrota.diff.files import algorithm_of
from agentrota.runner.pod.layout import Layout
from agentrota.runner.pod.plain_files import entries_of, read_plain, write_plain


class Origins(Model):
    """Which commits did not come from the agent. A volume from an earlier release has no such file."""

    refs: dict[str, str] = {}
    """The commit of each branch and tag at checkout, the newest first."""
    restored: dict[str, list[MadeOn]] = {}
    """The commits that earlier changes were put back on, and what the earlier turn called them."""
    gitlinks: list[str] = []
    """The submodule commits that were put back with those changes."""
    shallow: list[str] = []
    """The commits whose parents a shallow checkout did not fetch."""


def preserve(layout: Layout, bases: Sequence[Base]) -> None:
    """Hard links take no room."""
    for base in bases:
        kept, objects = kept_objects(layout, base), _theirs(layout, base)
        shutil.rmtree(kept, ignore_errors=True)
        for source in filter(Path.is_file, objects.rglob("*")):
            target = kept / source.relative_to(objects)
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                target.hardlink_to(source)
            except OSError:
                shutil.copyfile(source, target)
        listing = Git(layout.work / base.name).run(
            "for-each-ref", "--sort=-committerdate", "--format=%(refname) %(objectname) %(*objectname)"
        )
        lines = (line.decode(errors="replace").strip(" ").split(" ") for line in listing.stdout.splitlines())
        shallow = read_plain(layout.work / base.name / ".git/shallow").decode().split()
        keep_origins(layout, base, Origins(refs={fields[0]: fields[-1] for fields in lines}, shallow=shallow))


def origins_of(layout: Layout, base: Base) -> Origins:
    try:
        return Origins.model_validate_json(read_plain(_origins_file(layout, base)))
    except ValidationError:
        return Origins()


def keep_origins(layout: Layout, base: Base, origins: Origins) -> None:
    write_plain(_origins_file(layout, base), origins.model_dump_json().encode())


def git_folder(layout: Layout, base: Base, scratch: Path) -> Path:
    """A new bare repository in `scratch` that has the checked-out objects and nothing else."""
    return borrowing(scratch, algorithm_of(base.commit), [kept_objects(layout, base), _theirs(layout, base)])


def borrowing(scratch: Path, algorithm: str, object_folders: Sequence[Path]) -> Path:
    """A new bare repository in `scratch` that reads the objects in these folders."""
    own = scratch / "git"
    Git(scratch).run("init", "-q", "--bare", "--template=", f"--object-format={algorithm}", own)
    views = [scratch / f"objects-{number}" for number in range(len(object_folders))]
    for source, view in zip(object_folders, views, strict=True):
        _link_objects(source, view)
    (own / "objects/info/alternates").write_bytes(b"".join(os.fsencode(view) + b"\n" for view in views))
    return own


def kept_objects(layout: Layout, base: Base) -> Path:
    return layout.base / base.name


def _link_objects(source: Path, view: Path) -> None:
    """Links to packs and loose objects only, so that git meets no pipe and no list of further folders."""
    (view / "pack").mkdir(parents=True)
    for entry in entries_of(source / "pack"):
        if entry.name.endswith((".pack", ".idx")) and entry.is_file(follow_symlinks=False):
            (view / "pack" / entry.name).symlink_to(entry.path)
    for folder in (entry for entry in entries_of(source) if len(entry.name) == 2):
        entries = entries_of(Path(folder.path))
        files = [entry for entry in entries if entry.is_file(follow_symlinks=False)]
        if files and files == entries:
            (view / folder.name).symlink_to(folder.path)
            continue
        (view / folder.name).mkdir()
        for entry in files:
            (view / folder.name / entry.name).symlink_to(entry.path)


def _origins_file(layout: Layout, base: Base) -> Path:
    return kept_objects(layout, base) / "origins.json"


def _theirs(layout: Layout, base: Base) -> Path:
    return layout.work / base.name / ".git" / "objects"
