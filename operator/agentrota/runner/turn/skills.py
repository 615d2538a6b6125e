"""Copies the repositories' `.claude/skills` to the folder from which the agent loads its user's skills.

Like the instructions, they come from the commit that was checked out, and not from the worktree.
"""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from stat import S_ISREG
from typing import NamedTuple

from agentrota.api.remote import Base
from agentrota.clients.git import Git
from agentrota.runner.diffs.base_objects import git_folder
from agentrota.runner.pod import volume
from agentrota.runner.pod.layout import Layout

_SKILLS = ".claude/skills"
_MAX_SKILLS, _MAX_FILES, _MAX_BYTES = 200, 2000, 20 << 20
# With this folder a skill is a plugin, whose hooks and MCP servers start by themselves.
_PLUGIN_FOLDER = ".claude-plugin"


class _TreeEntry(NamedTuple):
    mode: int
    object_id: str
    size: int
    path: PurePosixPath


def install(target: Path, layout: Layout, bases: Sequence[Base]) -> list[str]:
    """Replaces what is in `target`. Returns a note for each repository whose skills are over the limits."""
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
    target.unlink(missing_ok=True)
    notes = []
    for base in filter(lambda each: each.commit, bases):
        with tempfile.TemporaryDirectory(prefix="skills-") as scratch:
            git = Git(git_folder(layout, base, Path(scratch)))
            if (skills := _skills(git, base.commit)) is None:
                notes.append(
                    f"The skills of {base.name} are not loaded: {_SKILLS} has over {_MAX_SKILLS} skills, "
                    f"{_MAX_FILES:,} files or {_MAX_BYTES >> 20} MiB."
                )
            for name, files in (skills or {}).items():
                _copy(git, files, target / (f"{base.name}-{name}" if (target / name).exists() else name))
    return notes


def _skills(git: Git, commit: str) -> dict[str, list[_TreeEntry]] | None:
    """The files of each skill, or None if there are too many. The folder and each skill may be a link."""
    names = [each.path.name for each in _entries(git, commit, _SKILLS)]
    if len(names) > _MAX_SKILLS:
        return None
    skills = {
        name: [each for each in _entries(git, commit, f"{_SKILLS}/{name}", "-r") if S_ISREG(each.mode)]
        for name in names
    }
    sizes = [each.size for files in skills.values() for each in files]
    return None if len(sizes) > _MAX_FILES or sum(sizes) > _MAX_BYTES else skills


def _entries(git: Git, commit: str, folder: str, *options: str) -> Iterator[_TreeEntry]:
    request = os.fsencode(f"{commit}:{folder}\n")
    found = git.run(
        "cat-file", "--batch-check", "--follow-symlinks", input=request, check=False
    ).stdout.split()
    if found[1:2] != [b"tree"]:
        return
    for line in git.run("ls-tree", "-z", "--long", *options, found[0], check=False).stdout.split(b"\0")[:-1]:
        header, _, name = line.partition(b"\t")
        (mode, _, object_id, size), path = header.split(), PurePosixPath(os.fsdecode(name))
        if path.parts and not path.is_absolute() and not {"..", _PLUGIN_FOLDER} & set(path.parts):
            yield _TreeEntry(int(mode, 8), object_id.decode(), int(size) if size.isdigit() else 0, path)


def _copy(git: Git, files: Sequence[_TreeEntry], folder: Path) -> None:
    request = "".join(f"{each.object_id}\n" for each in files).encode()
    answer = io.BytesIO(git.run("cat-file", "--batch", input=request, check=False).stdout)
    for each in files:
        if answer.readline().split()[1:2] == [b"blob"]:
            with volume.create(folder / each.path) as file:
                file.write(answer.read(each.size + 1)[:-1])
                os.fchmod(file.fileno(), each.mode & 0o755)
