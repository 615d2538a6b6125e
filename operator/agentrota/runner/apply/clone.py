"""A clean clone to build a commit in.

It is bare and fetches no file contents, so nothing is ever checked out: no attribute, filter, hook or link
in the diff can act, and the bytes that were reviewed go into the commit as they are.
"""

import contextlib
import hashlib
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

from agentrota.api.remote import Remote
from agentrota.clients.git import Git, GitError
from agentrota.diff.files import SUBMODULE, File, Mode, Version, algorithm_of
from agentrota.diff.text import listed
from agentrota.process.errors import StepError
from agentrota.runner.apply.committer import TREE_TRAILER, Committer, is_unchanged
from agentrota.runner.apply.plan import Entry, Refusal, Tree, Updates, updated
from agentrota.runner.apply.wording import APPLY_TRAILER


@dataclass(frozen=True)
class Commit:
    id: str
    parents: list[str]
    identity: str
    """The apply step that made it, if one did."""
    ours: bool
    """Amending or rebasing keeps a trailer, but makes the commit a person's."""


@dataclass(frozen=True)
class Change:
    """What one commit made of one path."""

    commit: str
    author: bytes
    subject: bytes
    path: bytes
    entry: Entry


class UnconfirmedPush(StepError):
    """The server gave no answer to a push, and cannot be asked whether it landed."""


def start_repository(git: Git, remote: Remote) -> None:
    git.run("init", "-q", "--bare", "--template=", f"--object-format={algorithm_of(remote.commit or '')}")
    git.run("remote", "add", "--", "origin", remote.url)


class Clone:
    def __init__(self, git: Git, remote: Remote, committer: Committer, branch: str | None = None) -> None:
        """`branch` is the target, if that is not the one that was checked out."""
        self.git, self.name, self._committer = git, remote.name, committer
        self.branch, self.base = branch or remote.branch or "", remote.commit or ""
        self._trees: dict[str, Tree] = {"": {}}
        start_repository(git, remote)
        self.head = ""
        self.refresh()
        # A force push may have removed the commit that was checked out.
        self.has_base = self.base in self.history()
        if self.head:
            # Git LFS looks here for .lfsconfig.
            git.run("update-ref", "--no-deref", "HEAD", self.head)

    def refresh(self) -> None:
        self.head = self.fetch(self.branch)
        if self.base and not self.head:
            others = [
                line.partition("refs/heads/")[2]
                for line in self.git.text("ls-remote", "--heads", "origin").splitlines()
            ]
            raise Refusal(
                f'{self.git.subject}: the branch "{self.branch}" is gone, or never existed. '
                f"Name another with `agentrota apply --branch` (it has: {listed(others)})."
            )

    def fetch(self, branch: str) -> str:
        """The branch's commit, or "" if there is no such branch."""
        local = f"refs/remotes/origin/{branch}"
        try:
            self._fetch(f"+refs/heads/{branch}:{local}")
        except GitError as error:
            if "couldn't find remote ref" not in error.stderr:
                raise
            return ""
        return self.git.text("rev-parse", "--verify", local)

    def existing_branches(self, branches: set[str]) -> set[str]:
        refs = [f"refs/heads/{each}" for each in sorted(branches)]
        lines = self.git.text("ls-remote", "--heads", "origin", *refs).splitlines()
        return branches & {line.partition("refs/heads/")[2] for line in lines}

    def tree(self, commit: str) -> Tree:
        if commit not in self._trees:
            lines = self.git.run("ls-tree", "-rz", commit).stdout.split(b"\0")[:-1]
            entries = (
                (about.decode().split(), path) for about, path in (line.split(b"\t", 1) for line in lines)
            )
            self._trees[commit] = {path: (about[0], about[2]) for about, path in entries}
        return self._trees[commit]

    def commits(self, head: str, since: str, limit: int = -1) -> list[Commit]:
        """Oldest first."""
        if not head:
            return []
        trailers = (
            f"%(trailers:key={key},valueonly,separator=%x20)" for key in (TREE_TRAILER, APPLY_TRAILER)
        )
        shape = "--format=" + "%n".join(("%H", "%P", "%ce", "%T", *trailers))
        log = self.git.run(
            "log",
            "-z",
            "--topo-order",
            "--reverse",
            f"--max-count={limit}",
            shape,
            head,
            *([f"^{since}"] if since else []),
        )
        rows = (entry.split("\n", 5) for entry in log.stdout.decode(errors="replace").split("\0") if entry)
        return [
            Commit(
                commit, parents.split(), identity, bool(identity) and is_unchanged(email, tree, named_tree)
            )
            for commit, parents, email, tree, named_tree, identity in rows
        ]

    def find(self, identity: str, tip: str) -> str | None:
        """The commit that this apply has made, if it is among the ancestors of `tip`."""
        if not tip:
            return None
        found = self.git.text("rev-list", "--fixed-strings", f"--grep={APPLY_TRAILER}: {identity}", tip)
        # Another step's number can start with this one's.
        candidates = (self.commits(commit, "", limit=1)[0] for commit in reversed(found.split()))
        return next((commit.id for commit in candidates if commit.identity == identity), None)

    def history(self) -> list[str]:
        return self.git.text("rev-list", self.head).split() if self.head else []

    def versions(self, files: Iterable[File]) -> dict[bytes, Version]:
        """The paths of these files as the branch's newest commit has them."""
        tree = self.tree(self.head)
        entries = {
            each.path: tree[each.path] for file in files for each in file.versions if each.path in tree
        }
        blobs = self._blobs({object_id for mode, object_id in entries.values() if mode != SUBMODULE})
        return {
            path: Version(path, cast(Mode, mode), blobs.get(object_id, object_id.encode()))
            for path, (mode, object_id) in entries.items()
        }

    def changes_to(self, files: Iterable[File]) -> list[Change]:
        """What the branch's latest commits did to the paths of these files, newest first."""
        paths = [version.path for file in files for version in file.versions]
        if not paths or not self.head:
            return []
        options = ("-z", "--raw", "--no-abbrev", "--no-renames", "-1000", "--format=%H%x00%an%x00%s")
        since = [f"^{self.base}"] if self.has_base else []
        log = self.git.run("--literal-pathspecs", "log", *options, self.head, *since, "--", *paths).stdout
        fields, changes, commit = iter(log.split(b"\0")[:-1]), [], ("", b"", b"")
        for text in fields:
            if text.lstrip().startswith(b":"):
                _, mode, _, object_id, _ = text.decode().split()
                changes.append(Change(*commit, next(fields), (mode, object_id)))
            else:
                commit = (text.decode().strip(), next(fields), next(fields))
        return changes

    def fork(self, one: str, other: str) -> str:
        """The latest commit that both have, or ""."""
        return self.git.run("merge-base", one, other, check=False).stdout.decode().strip()

    def commit(
        self, start: str, updates: Updates, files: Sequence[File], parents: Sequence[str], message: str
    ) -> str:
        """A commit of `start`'s tree with the updates, whose contents are in `files` or on the server."""
        self._store(files)
        self.git.run("read-tree", start or "--empty")
        absent = ("0", "0" * (len(self.base) or 40))
        lines = [
            b"%b\t%b\0" % (" ".join(entry or absent).encode(), path)
            for path, entry in sorted(updates.items(), key=lambda update: update[1] is not None)
        ]
        self.git.run("update-index", "-z", "--index-info", input=b"".join(lines))
        tree = self.git.text("write-tree", "--missing-ok")
        # git passes over a path that it will not have, and exits 0.
        if self.tree(tree) != updated(self.tree(start), updates):
            raise Refusal(f"{self.git.subject}: git does not allow one of the chosen paths. Leave it out.")
        self._check_lfs(files)
        return self._committer.commit(self.git, tree, parents, message)

    def push(self, commit: str, branch: str, files: Iterable[File]) -> None:
        """Never forced. Raises GitError only if the commit is known not to be on the branch."""
        large = [self._store_large(file.new.content) for file in files if file.new and file.new.lfs]
        for start in range(0, len(large), 500):
            self.git.run("lfs", "push", "--object-id", "origin", *large[start : start + 500])
        try:
            self.git.run("push", "-q", "--no-thin", "origin", f"{commit}:refs/heads/{branch}")
        except GitError as error:
            if "rejected]" in error.stderr or not self._has_landed(commit, branch, error):
                raise

    def _has_landed(self, commit: str, branch: str, cause: GitError) -> bool:
        """For a push that got no answer."""
        try:
            tip = self.fetch(branch)
        except GitError:
            raise UnconfirmedPush(str(cause)) from cause
        return bool(tip) and self.fork(commit, tip) == commit

    def _check_lfs(self, files: Iterable[File]) -> None:
        """The reviewer saw the content, which a pointer gives only if the commit's attributes say so."""
        names = {file.new.path: file.name for file in files if file.new and file.new.lfs}
        if not names:
            return
        paths = b"".join(path + b"\0" for path in names)
        found = self.git.run("check-attr", "--cached", "-z", "--stdin", "filter", input=paths).stdout
        values = found.split(b"\0")[2::3]
        if bare := [name for name, value in zip(names.values(), values, strict=True) if value != b"lfs"]:
            raise Refusal(
                f"{listed(bare)} would be committed as a Git LFS pointer, but no .gitattributes in the "
                "commit gives it filter=lfs. Apply it together with that .gitattributes. If the diff has "
                "none, have the agent remove its ignored one (`agentrota say`)."
            )

    def _fetch(self, what: str) -> None:
        self.git.run("fetch", "-q", "--no-tags", "--filter=blob:none", "--", "origin", what)

    def _blobs(self, ids: set[str]) -> dict[str, bytes]:
        request = "".join(f"{each}\n" for each in ids).encode()
        if ids:
            # All in one request. What this fails to bring, git asks for one by one.
            with contextlib.suppress(GitError):
                options = ("-q", "--no-tags", "--no-write-fetch-head", "--filter=blob:none", "--stdin")
                self.git.run(
                    "-c", "fetch.negotiationAlgorithm=noop", "fetch", *options, "origin", input=request
                )
        stream = io.BytesIO(
            self.git.run("cat-file", "--batch=%(objectname) %(objectsize)", input=request).stdout
        )
        blobs = {}
        while header := stream.readline().decode().split():
            if not header[1].isdigit():
                raise Refusal(
                    f"{self.git.subject} did not hand over the branch's version of a file. Apply again."
                )
            blobs[header[0]] = stream.read(int(header[1]))
            stream.readline()
        return blobs

    def _store(self, files: Iterable[File]) -> None:
        blobs = [file.new.blob for file in files if file.new and file.new.mode != SUBMODULE]
        stream = b"".join(b"blob\ndata %d\n%b\n" % (len(blob), blob) for blob in blobs)
        self.git.run("fast-import", "--quiet", input=stream)

    def _store_large(self, content: bytes) -> str:
        name = hashlib.sha256(content).hexdigest()
        folder = self.git.folder / "lfs" / "objects" / name[:2] / name[2:4]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        return name
