"""A run's volume without a run: repositories to change as an agent would, and the record of that."""

import os
from collections.abc import Mapping
from pathlib import Path

from agentrota import diff
from agentrota.api.remote import Base
from agentrota.runner.diffs import base_objects, changes
from agentrota.runner.pod.layout import Layout
from tests.support.processes import run
from tests.support.tools import PATH

FIX = "echo fix >> README"
FIXED = {"README": "Modified +1 -0"}
_ENV = {"PATH": PATH, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "HOME": os.devnull}


def git(folder: Path, *args: object, **options) -> bytes:
    who = ["-c", "user.name=Example", "-c", "user.email=dev@example.com", "-c", "protocol.file.allow=always"]
    return run("git", *who, *args, cwd=folder, env=_ENV, text=False, **options).stdout


def put(folder: Path, files: Mapping[str, str | bytes | None]) -> None:
    """None deletes a file."""
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def shell(folder: Path, script: str) -> str:
    """Runs commands as an agent would type them, with an identity that the product does not know."""
    settings = {"user.name": "Example", "user.email": "dev@example.com", "protocol.file.allow": "always"}
    env = _ENV | {"GIT_EDITOR": "true", "GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return run("bash", "-ec", script, cwd=folder, env=env).stdout.strip()


def summary(collected: changes.Collected) -> dict[str, str]:
    """Each changed file as its kind and its counts of lines, such as "Modified +1 -0"."""
    return {file.name: f"{file.kind} +{file.added} -{file.removed}" for file in collected.files}


def versions(collected: changes.Collected) -> list[tuple[object, object]]:
    return [(file.old, file.new) for file in collected.files]


def snapshot(folder: Path) -> dict[str, tuple[str, bytes]]:
    """Every file and link outside .git, with what git would keep of it."""
    found = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        if ".git" in name.parts:
            continue
        if path.is_symlink():
            found[str(name)] = ("link", os.fsencode(path.readlink()))
        elif path.is_file():
            found[str(name)] = ("executable" if path.stat().st_mode & 0o100 else "file", path.read_bytes())
    return found


class LocalVolume:
    def __init__(self, root: Path) -> None:
        self.layout = Layout(root)
        self.layout.work.mkdir(parents=True)
        self.bases: list[Base] = []
        self.target = root.with_name(f"{root.name}-changes")

    def create(self, name: str, files: Mapping[str, str | bytes | None], *options: str) -> Path:
        """A repository that exists only here."""
        folder = self.layout.work / name
        git(self.layout.work, "init", "-q", "-b", "main", *options, name)
        put(folder, files)
        return self.commit(folder)

    def commit(self, folder: Path) -> Path:
        """Make what is in the folder the state that was checked out."""
        git(folder, "add", "-A")
        git(folder, "commit", "-qm", "Start", check=False)
        return self.checked_out(folder, "main")

    def clone(self, repository, name: str = "") -> Path:
        """Straight from the folder of a Gitea's or a Host's repository."""
        source = repository.git("rev-parse", "--absolute-git-dir").decode().strip()
        return self.clone_from(Path(source), name or repository.name, repository.branch)

    def clone_from(self, source: Path, name: str = "api", branch: str = "main") -> Path:
        git(self.layout.work, "clone", "-q", source, name)
        return self.checked_out(self.layout.work / name, branch)

    def copy(self, root: Path) -> "LocalVolume":
        """A new volume with the same checkouts."""
        other = LocalVolume(root)
        for base in self.bases:
            git(other.layout.work, "clone", "-qn", self.layout.work / base.name)
            git(other.layout.work / base.name, "checkout", "-q", base.commit)
            other.checked_out(other.layout.work / base.name, base.branch)
        return other

    def collect(self, *excluded: str) -> changes.Collected:
        return changes.collect(self.layout, self.bases, excluded)

    def record(self, *excluded: str) -> bytes:
        files = self.collect(*excluded).files
        with self.target.open("wb") as stream:
            diff.write({base.name: base.commit for base in self.bases}, files, stream)
        record = self.target.read_bytes()
        assert len(files) == len(diff.read(record).files)
        return record

    def diff(self, *excluded: str) -> diff.Diff:
        return diff.read(self.record(*excluded))

    def checked_out(self, folder: Path, branch: str) -> Path:
        commit = git(folder, "rev-parse", "-q", "--verify", "HEAD", check=False).decode().strip()
        base = Base(name=folder.name, branch=branch, commit=commit)
        self.bases = [*(each for each in self.bases if each.name != base.name), base]
        base_objects.preserve(self.layout, [base])
        return folder


def contents(repository, branch: str = "main") -> dict[str, str]:
    """The text of each file on a branch of a Gitea's or a Host's repository."""
    names = repository.git("ls-tree", "-rz", "--name-only", branch).decode().split("\0")[:-1]
    return {name: repository.git("cat-file", "blob", f"{branch}:{name}").decode() for name in names}


def left_out(collected):
    return [each.message for each in collected.left_out]


def assert_comes_back_and_goes(volume, source, tmp_path):
    """The changes can be put into a new volume, and taken out of this one."""
    collected, fresh = volume.collect(), LocalVolume(tmp_path / "fresh")
    fresh.clone_from(source)
    changes.restore(fresh.layout, fresh.bases, collected.files, collected.made_on)
    again = fresh.collect()
    assert (versions(again), again.made_on) == (versions(collected), collected.made_on)
    shell(fresh.layout.work / "api", "git fsck; git commit -qam Done")
    assert versions(fresh.collect()) == versions(collected)
    changes.take_back(volume.layout, volume.bases, collected.files)
    assert summary(volume.collect()) == {}
