"""Setup's snapshot over a newer checkout gives what running the script there gives, or is not used."""

import stat
from dataclasses import dataclass, field
from itertools import count

import pytest

from agentrota.api.cache import CacheAssignment
from agentrota.api.remote import Remote
from agentrota.clients.git import Git
from agentrota.runner.cache.archives import Archives, CacheMiss
from agentrota.runner.cache.repositories import clone_from_snapshot, store_snapshot
from agentrota.runner.cache.setup import SetupSnapshot
from agentrota.runner.pod import environment
from agentrota.runner.pod.layout import Layout
from tests.support.worktrees import shell

ORIGIN = """
git init -q -b main .; mkdir src old; echo 1 > lock; echo 1 > src/a; echo 1 > generated; echo 1 > old/x
git add .; git commit -qm First
"""


@dataclass
class StoredFiles:
    """The two calls that snapshots make of the gateway's client."""

    files: dict[str, bytes] = field(default_factory=dict)
    patience: float = 0

    def stream(self, path, pipe):
        pipe.write(self.files.get(path, b""))
        return path in self.files

    def put(self, path, content):
        self.files[path] = content.read_bytes()


class Runs:
    def __init__(self, folder):
        self.folder, self.origin, self.stored, self._numbers = (
            folder,
            folder / "origin",
            StoredFiles(),
            count(),
        )
        self.origin.mkdir()
        shell(self.origin, ORIGIN)

    def volume(self):
        layout = Layout(self.folder / f"volume-{next(self._numbers)}")
        layout.root.mkdir()
        environment.create_folders(layout)
        return layout, Archives(self.stored, layout)

    def check_out(self, key_files=("lock",), variables=()):
        layout, archives = self.volume()
        shell(layout.work, f"git clone -q {self.origin} api")
        cache = CacheAssignment(key_files=list(key_files), variables=list(variables))
        return layout, SetupSnapshot(archives, layout, cache, ["api"], [])

    def set_up(self, script, **cache):
        layout, snapshot = self.check_out(**cache)
        snapshot.watch()
        shell(layout.work / "api", f"HOME={layout.home}; {script}")
        snapshot.store()
        return layout

    def commit(self, script):
        shell(self.origin, f"{script}; git add -A; git commit -qm Next")


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path)


def files_of(layout):
    def described(path):
        mode = path.lstat().st_mode
        return mode, path.readlink() if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()

    return {
        path.relative_to(layout.root): described(path)
        for path in layout.root.rglob("*")
        if ".git" not in path.parts or path.name == "config" or "hooks" in path.parts
    }


def test_a_restored_setup_on_a_newer_commit_is_what_the_script_would_have_made(runs):
    script = r"""
    mkdir -p modules/a ~/.local/bin ~/go/read-only empty; echo x > modules/a/index
    ln -s /usr/bin/env ~/.local/bin/tool
    echo x > ~/go/read-only/f; chmod -R a-w ~/go/read-only; echo x > src/built; chmod +x src/built
    echo 2 > generated; rm -r old; echo x > ./-C; echo x > "$(printf 'odd\nname\377')"; echo x > ../beside
    git config core.hooksPath .husky; echo x > .git/hooks/pre-commit; git status -s
    """.strip()
    runs.set_up(script)
    runs.commit("echo 2 > src/a; echo 1 > src/b")

    layout, snapshot = runs.check_out()
    snapshot.restore()

    assert files_of(layout) == files_of(runs.set_up(script))
    assert (layout.work / "api/src/a").read_text() == "2\n"


@pytest.mark.parametrize(
    ("script", "commit", "cause"),
    [
        ("mkdir modules", "echo 2 > lock", "no snapshot that fits"),
        ("echo 2 > generated", "echo 3 > generated", "a tracked file"),
        ("echo 2 > new", "echo 3 > new", "a tracked file"),
        ("echo 2 > new", "mkdir new; echo 3 > new/x", "a tracked file"),
        ("rm -r old", "echo 3 > old/y", "a tracked file"),
        ("echo 2 > src/built", "rm -r src; ln -s /tmp src", "a tracked file"),
    ],
)
def test_a_commit_that_setup_depends_on_or_collides_with_makes_it_run_again(runs, script, commit, cause):
    runs.set_up(script)
    runs.commit(commit)
    layout, snapshot = runs.check_out()
    before = files_of(layout)

    with pytest.raises(CacheMiss, match=cause):
        snapshot.restore()

    assert files_of(layout) == before


def test_the_value_of_a_variable_is_part_of_the_key(runs, monkeypatch):
    monkeypatch.setenv("FLAVOUR", "one")
    runs.set_up("mkdir modules", variables=["FLAVOUR"])
    runs.check_out(variables=["FLAVOUR"])[1].restore()
    monkeypatch.setenv("FLAVOUR", "two")

    with pytest.raises(CacheMiss, match="no snapshot that fits"):
        runs.check_out(variables=["FLAVOUR"])[1].restore()


@pytest.mark.parametrize("pattern", ["./src/a", "src/", "src", "**/a", " src/* "])
def test_key_files_as_people_write_them(runs, pattern):
    runs.set_up("mkdir modules", key_files=[pattern])
    runs.commit("echo 2 > lock")
    runs.check_out([pattern])[1].restore()
    runs.commit("echo 2 > src/a")

    with pytest.raises(CacheMiss, match="no snapshot that fits"):
        runs.check_out([pattern])[1].restore()


def test_a_misspelled_key_file_never_gives_a_stale_snapshot(runs):
    with pytest.raises(CacheMiss, match=r'"lokc" in session\.cache\.keyFiles matches no tracked file'):
        runs.check_out(["lock", "lokc"])


@pytest.mark.parametrize(
    "script", ["git commit -q --allow-empty -m A", "git sparse-checkout set src", "git rm -q --cached lock"]
)
def test_a_setup_that_changes_gits_own_state_is_not_kept(runs, script):
    with pytest.raises(CacheMiss, match="it changes git's"):
        runs.set_up(script)

    assert runs.stored.files == {}


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:9000] + b"XX" + b[9002:], lambda b: b""])
def test_a_damaged_snapshot_changes_nothing(runs, damage):
    runs.set_up("head -c 50000 /dev/urandom > module")
    runs.stored.files |= {path: damage(content) for path, content in runs.stored.files.items()}
    layout, snapshot = runs.check_out()
    before = files_of(layout)

    with pytest.raises(CacheMiss, match="cannot be unpacked"):
        snapshot.restore()

    assert files_of(layout) == before


def clone(runs, *, warm):
    layout, archives = runs.volume()
    remote, worktree = Remote(name="api", url=f"file://{runs.origin}"), layout.work / "api"

    def run_clone(*options):
        Git(layout.work).run("clone", "-q", *options, remote.url, "api")

    if warm:
        clone_from_snapshot(archives, remote, worktree, run_clone)
    else:
        run_clone()
        store_snapshot(archives, remote, worktree)
    assert list(layout.steps.iterdir()) == []
    return Git(worktree)


def test_a_clone_from_a_snapshot_downloads_only_what_is_new_and_has_the_refs_of_a_cold_one(runs):
    runs.commit("git branch doomed; git tag v1; head -c 300000 /dev/urandom > large")
    first = {pack.name for pack in clone(runs, warm=False).folder.glob(".git/objects/pack/*.pack")}
    runs.commit("git branch -qD doomed; git tag -d v1; git branch new; echo 2 > src/a")

    warm = clone(runs, warm=True)

    downloaded = [pack for pack in warm.folder.glob(".git/objects/pack/*.pack") if pack.name not in first]
    assert 0 < sum(pack.stat().st_size for pack in downloaded) < 5000
    assert warm.text("for-each-ref") == clone(runs, warm=False).text("for-each-ref")
    warm.run("fsck", "--full")


def test_after_a_force_push_the_snapshot_is_not_used(runs):
    runs.commit("echo leaked > password")
    clone(runs, warm=False)
    runs.commit("git reset -q --hard HEAD~; echo 2 > src/a")

    with pytest.raises(CacheMiss, match="has been rewritten"):
        clone(runs, warm=True)
