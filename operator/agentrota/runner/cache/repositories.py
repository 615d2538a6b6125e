"""A repository's snapshot: git's objects and refs, as they were after the clone and before setup.

A warm start is still a real clone, which borrows those objects and downloads only the others. So it needs a
working credential, and gets the same refs and files as a cold one.
"""

import os
from collections.abc import Callable
from pathlib import Path

from agentrota.api.remote import Remote
from agentrota.clients.git import Git, GitError
from agentrota.runner.cache.archives import Archives, CacheMiss
from agentrota.runner.pod import volume

_KEPT = ("HEAD", "config", "refs", "packed-refs", "objects", "lfs/objects")

Clone = Callable[..., None]
"""Runs `git clone` with these further options."""


def clone_from_snapshot(archives: Archives, remote: Remote, worktree: Path, clone: Clone) -> None:
    """Raises CacheMiss, and then leaves nothing at `worktree`."""
    with archives.folder() as snapshot:
        archives.unpack(f"repositories/{remote.name}", snapshot)
        try:
            clone("--reference", str(snapshot))
            _check_history(Git(snapshot), Git(worktree), remote)
            for name in ("objects", "lfs/objects"):
                _move_files(snapshot / name, worktree / ".git" / name)
            (worktree / ".git/objects/info/alternates").unlink()
        except (GitError, OSError, CacheMiss) as error:
            volume.remove(worktree)
            cause = error if isinstance(error, CacheMiss) else "git could not use its snapshot"
            raise CacheMiss(str(cause)) from None


def store_snapshot(archives: Archives, remote: Remote, worktree: Path) -> None:
    folder = worktree / ".git"
    present = (os.fsencode(name) for name in _KEPT if (folder / name).exists())
    archives.store(f"repositories/{remote.name}", folder, present)


def _check_history(snapshot: Git, clone: Git, remote: Remote) -> None:
    """People force-push to remove a commit, so it must not come back with the snapshot."""
    ref = f"refs/remotes/origin/{(remote.branch or 'HEAD').removeprefix('refs/heads/')}"
    before = snapshot.run("--git-dir=.", "rev-parse", "--verify", "--quiet", ref, check=False).stdout.strip()
    if before and clone.run("merge-base", "--is-ancestor", before, ref, check=False).returncode:
        raise CacheMiss("its branch has been rewritten")


def _move_files(source: Path, target: Path) -> None:
    for file in [path for path in source.rglob("*") if path.is_file()]:
        moved = target / file.relative_to(source)
        moved.parent.mkdir(parents=True, exist_ok=True)
        file.replace(moved)
