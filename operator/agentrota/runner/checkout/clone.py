"""Clones one repository, and checks out the commit that the run starts from."""

from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from agentrota.api.assignments import CheckoutAssignment
from agentrota.api.remote import Base, Remote
from agentrota.clients.git import Git, reaching
from agentrota.process.errors import StepError
from agentrota.runner.cache import repositories
from agentrota.runner.cache.archives import Archives, CacheMiss
from agentrota.runner.checkout.optional_content import NotFetched, fetch_optional_content

_REMOTE = "refs/remotes/origin/"
_DEEPEN_BY = (20, 200, 2000, 20_000)


@dataclass(frozen=True)
class Checkout:
    base: Base
    not_fetched: list[NotFetched] = field(default_factory=list)
    cache_miss: str | None = None


def check_out(remote: Remote, assignment: CheckoutAssignment, work: Path, archives: Archives) -> Checkout:
    _say(f"Cloning {remote.url} into {remote.name}")
    # git cannot borrow objects from a shallow repository, and such a clone is quick anyway.
    cache = None if remote.depth else assignment.cache
    with reaching(remote, assignment.outbound, work) as git:
        git = replace(git, subject=f'Repository "{remote.name}" cannot be checked out from {remote.url}')
        miss = _clone(git, remote, archives if cache else None)
        checkout = _check_out_start(git.at(work / remote.name), remote, assignment.branch)
    if miss and cache and cache.may_write:
        try:
            repositories.store_snapshot(archives, remote, work / remote.name)
        except CacheMiss as error:
            miss += f" No snapshot of it was stored: {error}."
    return replace(checkout, cache_miss=miss)


def _clone(git: Git, remote: Remote, archives: Archives | None) -> str | None:
    """Returns why the snapshot in `archives` was not used, if it was not."""

    def clone(*options: str) -> None:
        # By default with all its history, because the agent has no way to fetch more.
        command = ("clone", "--quiet", "--no-checkout", *_depth(remote), *options)
        git.download("-c", "init.defaultBranch=main", *command, "--", remote.url, remote.name)

    miss = None
    if archives:
        try:
            repositories.clone_from_snapshot(archives, remote, git.folder / remote.name, clone)
            return None
        except CacheMiss as error:
            miss = f'Repository "{remote.name}" was cloned in full: {error}.'
    clone()
    return miss


def _check_out_start(git: Git, remote: Remote, own_branch: str) -> Checkout:
    default = git.run("symbolic-ref", "HEAD", check=False).stdout.decode(errors="replace").strip()
    branch = (remote.branch or default).removeprefix("refs/heads/")
    branches = _branches(git, remote)
    # An earlier checkout that found it empty gave the commit "", and its changes start from nothing.
    if remote.commit == "" or not branches:
        git.run("symbolic-ref", "HEAD", f"refs/heads/{own_branch}")
        _say(f"{remote.name} is empty")
        return Checkout(Base(name=remote.name, branch=branch, commit=""))
    if branch not in branches and not remote.commit:
        some = ", ".join(branches[:10])
        raise StepError(f'{git.subject}: There is no branch "{branch}". Set its branch (it has: {some}).')
    for name in {branch, remote.instructions_branch} & set(branches):
        if not _has(git, f"{_REMOTE}{name}"):
            _fetch(git, remote, f"refs/heads/{name}:{_REMOTE}{name}")
    if remote.commit and not _has(git, remote.commit):
        _fetch(git, remote, remote.commit)
    pull_request = None
    if number := remote.pull_request:
        kind = "merge-requests" if remote.forge == "GitLab" else "pull"
        pull_request = f"{_REMOTE}pull/{number}"
        _fetch(git, remote, f"refs/{kind}/{number}/head:{pull_request}")
    commit = git.text(
        "rev-parse", "--verify", "--end-of-options", f"{remote.commit or _REMOTE + branch}^{{commit}}"
    )
    if remote.paths:
        git.run(
            "sparse-checkout", "set", "--cone", "--skip-checks", "--", *_folders(git, commit, remote.paths)
        )
    if f"refs/heads/{own_branch}".startswith(f"{default}/"):
        # git cannot have both the branches a and a/b.
        git.run("update-ref", "-d", default)
    git.run("checkout", "--quiet", "--force", "-B", own_branch, commit)
    missing = fetch_optional_content(git, remote)
    for each in missing:
        _say(f"Warning: {each.message}")
    _say(f"{remote.name} is at {commit[:12]} of {branch}, on the branch {own_branch}")
    instructions = remote.instructions_branch and git.text(
        "rev-parse", "--verify", _REMOTE + remote.instructions_branch
    )
    base = Base(name=remote.name, branch=branch, commit=commit, instructions_commit=instructions)
    if pull_request or instructions:
        # Either the pull request's own branch is checked out, or its base branch is.
        head, target = (
            (commit, instructions) if instructions else (git.text("rev-parse", pull_request or ""), commit)
        )
        base = base.but(pull_request_commit=head, merge_base=_merge_base(git, remote, head, target))
    return Checkout(base, missing)


def _merge_base(git: Git, remote: Remote, head: str, target: str) -> str | None:
    """A shallow clone is deepened until it has that commit, since a pull request's diff starts there."""
    for more in (*(_DEEPEN_BY if remote.depth else ()), None):
        if found := git.run("merge-base", head, target, check=False).stdout.decode().strip():
            return found
        if more:
            git.download("fetch", "--quiet", f"--deepen={more}", "--end-of-options", "origin", head, target)
    return None


def _branches(git: Git, remote: Remote) -> list[str]:
    if remote.depth:
        # A shallow clone has only the default branch.
        return [line.split("refs/heads/", 1)[1] for line in git.text("ls-remote", "--heads").splitlines()]
    names = git.text("for-each-ref", "--format=%(refname:lstrip=3)", _REMOTE).split()
    return [name for name in names if name != "HEAD"]


def _folders(git: Git, commit: str, paths: list[str]) -> list[str]:
    folders = [str(PurePosixPath(path.strip().strip("/"))) for path in paths]
    for path, folder in zip(paths, folders, strict=True):
        if git.run("cat-file", "-t", f"{commit}:{folder}", check=False).stdout != b"tree\n":
            raise StepError(
                f'{git.subject}: It has no folder "{path}". Correct its paths, which take no globs.'
            )
    return folders


def _depth(remote: Remote) -> list[str]:
    return [f"--depth={remote.depth}"] if remote.depth else []


def _fetch(git: Git, remote: Remote, what: str) -> None:
    git.download("fetch", "--quiet", *_depth(remote), "--end-of-options", "origin", what)


def _has(git: Git, commit: str) -> bool:
    return git.run("cat-file", "-e", "--end-of-options", f"{commit}^{{commit}}", check=False).returncode == 0


def _say(text: str) -> None:
    # One write, because the clones run side by side.
    print(f"{text}\n", end="", flush=True)
