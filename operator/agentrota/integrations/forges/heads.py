"""Watching a branch, with git itself, so that it works on any host.

A reading is one `ls-remote`. Only when the branch has moved are recent commits fetched, without file
contents, into a folder that is gone afterwards.
"""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from agentrota.api import names
from agentrota.api.install import Install
from agentrota.api.remote import Remote
from agentrota.clients.git import Git, GitError, reaching
from agentrota.clients.outbound import BlockedAddress, permitted_addresses
from agentrota.diff.files import algorithm_of
from agentrota.integrations.forges.address import Address
from agentrota.integrations.forges.errors import ForgeError
from agentrota.rules.automation.files import Movement

# How far back commits are told apart by who made them. What changed is known however many there are.
DEPTH = 200

_HEAD_SECONDS = 60
_MOVEMENT_SECONDS = 600
_GONE = re.compile(
    "not our ref|unadvertised object|couldn't find remote ref|no such remote ref", re.IGNORECASE
)


async def head(remote: Remote, install: Install) -> str:
    """The commit at the end of `remote.branch`, or of the default branch."""
    ref = f"refs/heads/{remote.branch}" if remote.branch else "HEAD"
    async with _reaching(remote, install, _HEAD_SECONDS) as git:
        listed = await _run(git, "ls-remote", *(["--heads"] if remote.branch else []), "--", remote.url, ref)
    for line in listed.decode(errors="replace").splitlines():
        commit, _, name = line.partition("\t")
        if name == ref:
            return commit
    missing = f'branch "{remote.branch}". Correct its branch' if remote.branch else "commit yet. Push one"
    raise ForgeError(f"{git.subject}: it has no {missing}.")


async def movement(remote: Remote, install: Install, before: str, after: str, automation: str) -> Movement:
    """`automation` is NAMESPACE/NAME: what only its own commits changed is left out."""
    async with _reaching(remote, install, _MOVEMENT_SECONDS) as git:
        await _run(git, "init", "-q", "--bare", "--template=", f"--object-format={algorithm_of(after)}")
        await _run(git, "remote", "add", "--", "origin", remote.url)
        fetch = ("fetch", "-q", "--no-tags", "--filter=blob:none", f"--depth={DEPTH}", "--", "origin")
        try:
            await _run(git, *fetch, after, before)
        except GitError as error:
            if not _GONE.search(error.stderr):
                raise
            await _run(git, *fetch, after)
            everything = await _run(git, "ls-tree", "-rz", "--name-only", after)
            return Movement(before, after, _names(_split(everything)), compared=False)
        differing = _split(
            await _run(git, "diff-tree", "-r", "-z", "--name-only", "--no-renames", before, after)
        )
        return Movement(before, after, _names(differing - await _only_ours(git, before, after, automation)))


async def _only_ours(git: Git, before: str, after: str, automation: str) -> set[bytes]:
    # Not git's trailers: a squash merge indents the messages, or buries them in the middle.
    mark = re.compile(
        rf"^[ \t*]*(<!-- *)?{names.AUTOMATION_TRAILER}: {re.escape(automation)}( *-->)?\s*$", re.M
    )
    log = await _run(git, "log", "-z", "--left-right", "--format=%m%H %P%n%B", f"{before}...{after}")
    ours, theirs = [], []
    for entry in filter(None, log.decode(errors="replace").split("\0")):
        line, _, message = entry.partition("\n")
        commit, *parents = line[1:].split()
        # Dropping our commit is someone else's doing, and the oldest one fetched seems to add everything.
        if line.startswith(">") and parents and mark.search(message):
            ours.append(commit)
        elif len(parents) < 2:
            theirs.append(commit)
    if not ours:
        return set()

    async def touched(commits: list[str]) -> set[bytes]:
        options = ("-r", "-z", "-c", "--root", "--name-only", "--no-renames", "--no-commit-id", "--stdin")
        return _split(await _run(git, "diff-tree", *options, lines=commits))

    return await touched(ours) - await touched(theirs)


@contextlib.asynccontextmanager
async def _reaching(remote: Remote, install: Install, seconds: float) -> AsyncIterator[Git]:
    try:
        await permitted_addresses(Address.parse(remote.url).host, install)
        with (
            tempfile.TemporaryDirectory(prefix="heads-") as name,
            reaching(remote, install.outbound, Path(name)) as git,
        ):
            async with asyncio.timeout(seconds):
                yield git
    except BlockedAddress as error:
        raise ForgeError(f'Repository "{remote.name}": {error}') from None
    except GitError as error:
        raise ForgeError(str(error), temporary=True) from None
    except TimeoutError:
        message = f'Repository "{remote.name}" ({remote.url}) was not read within {seconds:g} s.'
        raise ForgeError(message, temporary=True) from None


async def _run(git: Git, *arguments: str, lines: list[str] | None = None) -> bytes:
    """Git.run, but it can be cancelled, and then leaves no ssh or remote helper behind."""
    given = "".join(f"{line}\n" for line in lines or []).encode()
    process = await asyncio.create_subprocess_exec(
        "git",
        *arguments,
        cwd=git.folder,
        env=git.environment(),
        stdin=subprocess.PIPE if given else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        output, said = await process.communicate(given or None)
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise
    if process.returncode:
        for secret in git.secrets:
            said = said.replace(secret.encode(), b"***")
        raise git.error(subprocess.CompletedProcess(arguments, process.returncode, output, said))
    return output


def _split(listed: bytes) -> set[bytes]:
    return set(filter(None, listed.split(b"\0")))


def _names(paths: set[bytes]) -> list[str]:
    return sorted(path.decode(errors="replace") for path in paths)
