"""Fetches a clone's submodules and Git LFS files, as far as the repository's settings ask for them."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from agentrota.api.remote import Remote
from agentrota.clients.git import Git, GitError, is_out_of_space
from agentrota.diff.files import SUBMODULE
from agentrota.process.errors import StepError
from agentrota.runner.diffs.recording.wording import listed, shown

_UPDATE = ("--literal-pathspecs", "submodule", "--quiet", "update", "--init")
_AT_ONCE = 4


@dataclass(frozen=True)
class NotFetched:
    field: str
    """The repository's field that decides whether the run goes on."""
    summary: str
    """For the agent too, so it has nothing that a server said."""
    git_said: str = ""

    @property
    def message(self) -> str:
        return f"{self.summary} {self.git_said}".strip()


def fetch_optional_content(git: Git, remote: Remote) -> list[NotFetched]:
    """Returns what could not be fetched. Raises StepError if that was required."""
    required = {"submodules": remote.submodules == "Require", "lfs": remote.lfs == "Require"}
    missing = []
    for each in _fetch(replace(git, subject=f'Repository "{remote.name}"'), remote, git.folder):
        if required[each.field]:
            raise StepError(
                f"{each.summary} To go on without, set its {each.field} to Try. {each.git_said}".strip()
            )
        missing.append(each)
    return missing


def _fetch(git: Git, remote: Remote, root: Path) -> Iterator[NotFetched]:
    if remote.lfs != "Skip":
        yield from _large_files(git, remote, root)
    # A sparse checkout makes no folder for a submodule that it leaves out.
    paths = (
        []
        if remote.submodules == "Skip"
        else [each for each in _gitlinks(git) if (git.folder / each).is_dir()]
    )
    # git fetches them side by side, but gives up on all if one fails. Then each is tried by itself.
    together = (*_UPDATE, f"--jobs={_AT_ONCE}", "--", *paths)
    all_fetched = not paths or git.run(*together, check=False).returncode == 0
    for path in paths:
        folder = git.folder / path
        try:
            if not all_fetched:
                git.download(*_UPDATE, "--force", "--", path)
        except GitError as error:
            # What git leaves is a clone with no files, which would look like the agent's deletions.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            name = shown(folder.relative_to(root))
            what = f'Submodule {name} of repository "{remote.name}" was not fetched.'
            yield _not_fetched("submodules", f"{what} {_submodule_cause(error)}", error)
        if (folder / ".git").exists():
            yield from _fetch(git.at(folder), remote, root)


def _gitlinks(git: Git) -> list[str]:
    lines = git.run("ls-files", "-z", "--stage").stdout.split(b"\0")
    return [os.fsdecode(line.split(b"\t", 1)[1]) for line in lines if line.startswith(SUBMODULE.encode())]


def _submodule_cause(error: GitError) -> str:
    if "No url found for submodule" in error.stderr:
        return ".gitmodules gives no URL for it."
    if "could not read Username" in error.stderr:
        return "It does not exist, or is private: it gets the credential only if it is on the same host."
    if "did not contain" in error.stderr:
        return "The server does not have its commit."
    return error.fix


def _large_files(git: Git, remote: Remote, root: Path) -> Iterator[NotFetched]:
    if git.run("grep", "--quiet", "filter=lfs", "--", ":(glob)**/.gitattributes", check=False).returncode:
        return
    git.run("lfs", "install", "--local", "--skip-repo")
    # The agent has no credential. Without this, it could not switch to a branch with other large files.
    git.run("config", "--local", "lfs.skipDownloadErrors", "true")
    only = [f"--include={','.join(_sparse_patterns(git))}"] if remote.paths and git.folder == root else []
    try:
        git.download("-c", "lfs.skipDownloadErrors=false", "lfs", "pull", *only)
    except GitError as error:
        # Each line is an ID, "*" for content or "-" for a pointer, and a path.
        lines = (line.split(b" ", 2) for line in git.run("lfs", "ls-files", check=False).stdout.splitlines())
        folder = git.folder.relative_to(root)
        paths = [os.fsencode(folder / os.fsdecode(line[2])) for line in lines if line[1:2] == [b"-"]]
        what = f'Git LFS files of repository "{remote.name}" were not fetched: {listed(paths) or "some"}.'
        yield _not_fetched("lfs", f"{what} {error.fix}", error)


def _sparse_patterns(git: Git) -> list[str]:
    """A sparse checkout has its folders whole, and the files directly in each folder above them."""
    folders = git.text("-c", "core.quotePath=false", "sparse-checkout", "list").splitlines()
    above = {parent for folder in folders for parent in Path(folder).parents}
    files = (file for parent in above for file in (git.folder / parent).iterdir() if file.is_file())
    return [f"/{path}" for path in (*folders, *(file.relative_to(git.folder) for file in files))]


def _not_fetched(field: str, summary: str, error: GitError) -> NotFetched:
    if is_out_of_space(error.stderr):
        raise error
    return NotFetched(field, summary.strip(), error.git_said)
