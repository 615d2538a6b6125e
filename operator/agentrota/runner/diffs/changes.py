"""Recording what an agent changed, putting it back on a new volume, and taking it out again.

`session.recording` explains how the changes are derived.
"""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from agentrota.api.remote import Base
from agentrota.api.worktree import MAX_LEFT_OUT, MAX_LEFT_OUT_MESSAGE, MAX_MADE_ON, LeftOut, MadeOn
from agentrota.clients.git import GitError
from agentrota.diff.files import SUBMODULE, DiffError, File, Version, algorithm_of
from agentrota.process.errors import StepError
from agentrota.runner.diffs import base_objects, outside
from agentrota.runner.diffs.recording import writing
from agentrota.runner.diffs.recording.access import Access
from agentrota.runner.diffs.recording.elsewhere import Elsewhere
from agentrota.runner.diffs.recording.files import changed_files
from agentrota.runner.diffs.recording.git_folder import GitFolder
from agentrota.runner.diffs.recording.history import Heads, History
from agentrota.runner.diffs.recording.limits import ChangesError, SizeAllowance
from agentrota.runner.diffs.recording.repository import GitWorktree
from agentrota.runner.diffs.recording.snapshot import take_snapshot
from agentrota.runner.diffs.recording.store import ObjectStore
from agentrota.runner.diffs.recording.wording import listed, shown
from agentrota.runner.pod.layout import Layout

__all__ = ["ChangesError", "Collected", "collect", "restore", "take_back"]

_DAMAGED = (
    "The repository's .git is damaged, so only its files were compared. Work on other branches cannot be "
    "listed, and the diff may hold changes that the agent did not make."
)


@dataclass(frozen=True)
class Collected:
    files: list[File]
    left_out: list[LeftOut]
    made_on: list[MadeOn]


def collect(layout: Layout, bases: Sequence[Base], excluded: Iterable[str]) -> Collected:
    """What the agent changed. `excluded` are paths from the working folder."""
    names = [base.name for base in bases]
    folder = layout.working_folder(names)
    # Both where a file was put and where that leads, if it is a link or lies behind one.
    hidden = {
        Path(os.path.realpath(path.parent), path.name) if direct else Path(os.path.realpath(path))
        for path in (folder / each for each in excluded)
        for direct in (True, False)
    }
    allowance = SizeAllowance()
    with _failing_as("The changes cannot be recorded, so the worktree is kept."):
        parts = [_collect_one(layout, base, hidden, allowance) for base in bases]
        left_out = [*_outside(layout, names, hidden), *(each for part in parts for each in part.left_out)]
    if len(left_out) > MAX_LEFT_OUT:
        left_out[MAX_LEFT_OUT - 1 :] = [LeftOut(message="More work is left out than can be listed here.")]
    made_on = [each for part in parts for each in part.made_on]
    return Collected([file for part in parts for file in part.files], left_out, made_on[:MAX_MADE_ON])


def restore(
    layout: Layout, bases: Sequence[Base], files: Sequence[File], made_on: Sequence[MadeOn] = ()
) -> None:
    """Puts recorded changes into a fresh checkout, staged, on the commits that they were made on."""
    with _failing_as("The earlier changes cannot be put back."):
        for base, own in _by_repository(bases, files):
            _return_to(layout, base, [each for each in made_on if each.repository == base.name], own)
            _put(layout, base, _versions(own, new=True))


def take_back(layout: Layout, bases: Sequence[Base], files: Sequence[File]) -> None:
    """Gives these files their old versions again, in the worktree and in the agent's index."""
    with _failing_as("The discarded changes cannot be taken out of the worktree."):
        for base, own in _by_repository(bases, files):
            if not os.path.lexists(layout.work / base.name):
                (layout.work / base.name).mkdir()
            _put(layout, base, _versions(own, new=False))


def _collect_one(layout: Layout, base: Base, hidden: Collection[Path], allowance: SizeAllowance) -> Collected:
    def attempt(*, with_git_folder: bool) -> Collected:
        with _opened(layout, base, with_git_folder=with_git_folder) as repository:
            snapshot = take_snapshot(repository, hidden, allowance)
            sentences = [] if with_git_folder else [_DAMAGED]
            sentences += islice(
                Elsewhere(repository, snapshot, hidden).sentences(base.branch), MAX_LEFT_OUT + 1
            )
            files = changed_files(repository.store, base.name, snapshot, allowance)
            made_on = _made_on(repository.history, base, snapshot.baseline.heads) if files else []
        left_out = [LeftOut(repository=base.name, message=each[:MAX_LEFT_OUT_MESSAGE]) for each in sentences]
        return Collected(files, left_out, made_on)

    try:
        return attempt(with_git_folder=True)
    except GitError:
        return attempt(with_git_folder=False)


def _made_on(history: History, base: Base, heads: Heads) -> list[MadeOn]:
    if heads == (base.commit,):
        return []
    found = []
    for commit in heads:
        name = history.name(commit)
        made_on = MadeOn(repository=base.name, commit=commit, ref=name and shown(name))
        found += history.origins.restored.get(commit, [made_on])
    return found


def _outside(layout: Layout, names: Sequence[str], hidden: Collection[Path]) -> Iterator[LeftOut]:
    worktrees = [path for name in names for path in GitFolder.of(layout.work / name).other_worktrees()]
    if files := outside.left_outside(layout, names, {*hidden, *worktrees}):
        start = os.path.realpath(layout.working_folder(names))
        paths = [os.fsencode(os.path.relpath(file, start)) for file in files]
        yield LeftOut(message=f"Files outside the repositories are not recorded: {listed(paths)}.")


def _return_to(layout: Layout, base: Base, made_on: Sequence[MadeOn], files: Sequence[File]) -> None:
    with _opened(layout, base) as repository:
        store, origins = repository.store, repository.history.origins
        restored = {each.commit: [each] for each in made_on}
        available = store.commits(restored).keys() == restored.keys()
        heads = tuple(restored if restored and available else filter(None, [base.commit]))
        commit = repository.history.merged(heads)
        old = _versions(files, new=False)
        if not available or writing.entries(store, old) != {
            path: store.entries(commit).get(path) for path in old
        }:
            # A commit may have been force-pushed away, for example. One with the old versions stands in.
            tree = store.updated(commit, writing.stored(store, old))
            commit = store.commit(tree, heads, "The files that the earlier changes started from")
            restored = {commit: list(made_on)}
        if not restored:
            return
        for objects in (repository.folder.objects, base_objects.kept_objects(layout, base)):
            writing.copy_commit(store, commit, heads, objects)
        base_objects.keep_origins(layout, base, origins.but(restored=origins.restored | restored))
        writing.switch(repository, commit)


def _put(layout: Layout, base: Base, versions: writing.Versions) -> None:
    if gitlinks := [each.content.decode() for each in versions.values() if each and each.mode == SUBMODULE]:
        origins = base_objects.origins_of(layout, base)
        base_objects.keep_origins(layout, base, origins.but(gitlinks=[*origins.gitlinks, *gitlinks]))
    try:
        with _opened(layout, base) as repository:
            writing.put(repository, versions)
    except GitError:
        with _opened(layout, base, with_git_folder=False) as repository:
            writing.put(repository, versions)


def _versions(files: Sequence[File], *, new: bool) -> writing.Versions:
    """What the paths of these files hold after the change, or before it."""
    versions: dict[bytes, Version | None] = {each.path: None for file in files for each in file.versions}
    return versions | {each.path: each for file in files if (each := file.new if new else file.old)}


def _by_repository(bases: Sequence[Base], files: Sequence[File]) -> Iterator[tuple[Base, list[File]]]:
    for base in bases:
        if own := [file for file in files if file.repository == base.name]:
            yield base, own


@contextmanager
def _opened(layout: Layout, base: Base, *, with_git_folder: bool = True) -> Iterator[GitWorktree]:
    with tempfile.TemporaryDirectory(prefix="changes-") as scratch, Access() as access:
        access.allow(layout.work, os.R_OK | os.X_OK)
        worktree = Path(os.path.realpath(layout.work / base.name))
        if not worktree.is_dir():
            worktree = Path(scratch, "gone")
            worktree.mkdir()
        for each in (worktree, worktree / ".git"):
            access.allow(each, os.R_OK | os.X_OK)
        folder = GitFolder.of(worktree) if with_git_folder else GitFolder.missing()
        objects = [base_objects.kept_objects(layout, base), folder.objects]
        store = ObjectStore(Path(scratch), f'Repository "{base.name}"', algorithm_of(base.commit), objects)
        yield GitWorktree.open(
            store, worktree, folder, base_objects.origins_of(layout, base), base.commit, access
        )


@contextmanager
def _failing_as(message: str) -> Iterator[None]:
    try:
        yield
    except ChangesError:
        raise
    except (OSError, StepError, DiffError) as error:
        raise ChangesError(f"{message} {error}") from error
