"""An agent that uses git as people do: the diff has its own changes, and the rest of its work is named."""

import json
import os
import sys

import pytest

from agentrota.runner.diffs import changes, outside
from agentrota.runner.pod import environment
from tests.support.processes import run
from tests.support.worktrees import (
    FIX,
    FIXED,
    LocalVolume,
    assert_comes_back_and_goes,
    left_out,
    put,
    shell,
    snapshot,
    summary,
)

# main is one commit ahead of the pull request, and two ahead of the release.
ORIGIN = """
git init -q -b main .
mkdir api web dist
seq 1 30 > api/calc; seq 31 60 > web/page; echo 'lib 1' > deps; echo hello > README; echo 'A=' > app.env
seq 100 120 > dist/app.js; echo dist/ > .gitignore; echo '*.ps1 working-tree-encoding=UTF-16' > .gitattributes
git add -f .; git commit -qm First
git checkout -qb release; seq 200 210 > backport; git add .; git commit -qm Backport; git checkout -q main
git checkout -q --detach; echo 1.0 > version; git add .; git commit -qm 1.0; git tag -am 1.0 v1
git checkout -q main
echo 'lib 2' > deps; seq 300 310 > second; git add .; git commit -qm Second
git checkout -qb pull/14; sed -i 's/^5$/five/' api/calc; seq 400 410 > proposed; git add .; git commit -qm A
seq 410 420 > web/also; git add .; git commit -qm B
git checkout -qb clash main; sed -i 's/^25$/theirs/; s/^2$/two/' api/calc; seq 600 610 > clashing
git add .; git commit -qm Clash; git checkout -q main
seq 500 510 > newest; sed -i 's/^25$/ours/' api/calc; git add .; git commit -qm Third
git checkout -qb ahead; seq 700 710 > later; git add .; git commit -qm Later; git checkout -q main
"""


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("origin")
    shell(folder, ORIGIN)
    return folder


@pytest.fixture
def volume(tmp_path):
    return LocalVolume(tmp_path / "volume")


@pytest.fixture
def api(volume, origin):
    return volume.clone_from(origin)


def made_on(collected):
    return [each.ref for each in collected.made_on]


@pytest.mark.parametrize(
    "script",
    [
        "git checkout -q origin/pull/14",
        "git checkout -q HEAD~2",
        "git sparse-checkout set api",
        "git worktree add -q .worktrees/fix origin/release",
        "git branch backup; git tag mine; git stash",
        f"{FIX}; git commit -qam Fix; git reset -q --hard HEAD~",
        f"git checkout -qb try; {FIX}; git commit -qam Fix; git checkout -q main; git branch -qD try",
        f"{FIX}; git stash -q; git stash drop -q",
    ],
)
def test_looking_around_and_undoing_leave_nothing(volume, api, script):
    shell(api, script)
    assert volume.collect() == changes.Collected([], [], [])


@pytest.mark.parametrize(
    ("script", "commits"),
    [
        (f"git checkout -q origin/pull/14; {FIX}", ["origin/pull/14"]),
        (f"git checkout -q release; {FIX}; git commit -qam Fix", ["origin/release"]),
        (f"git checkout -q v1; {FIX}; git commit -qam Fix; git tag v2", ["v1"]),
        (f"git reset -q --hard origin/release; {FIX}", ["origin/release"]),
        (f"git checkout -q release; {FIX}; git remote remove origin", ["origin/release"]),
        (f"git checkout -q release; {FIX}; rm -rf .git", ["origin/release"]),
        (
            f"git checkout -q release; {FIX}; rm -rf .git; git init -q; git add .; git commit -qm A",
            ["origin/release"],
        ),
        (f"git checkout -q release; {FIX}; git commit -qa --amend -m A", ["origin/release"]),
        (f"git checkout -q release; {FIX}; git reset -q --soft main; git commit -qam A", ["origin/release"]),
        (f"{FIX}; git commit -qam Fix; git rebase -q --onto origin/release origin/main", ["origin/release"]),
        (f"{FIX}; git commit -qam Fix; git rebase -q origin/ahead", ["origin/ahead"]),
        (f"{FIX}; git reset -q HEAD~2", []),
        (f"{FIX}; git reset -q --soft HEAD~; git commit -qam A; git reset -q --soft HEAD~2", []),
        (f"{FIX}; git commit -qa --amend -m A", []),
        (f"{FIX}; git commit -qam Fix; git push -q . HEAD:refs/remotes/origin/mine", []),
        (f"git sparse-checkout set api; {FIX}", []),
        (f"git sparse-checkout set --sparse-index api; {FIX}; git commit -qam Fix", []),
        (f"{FIX}; git commit -qam Fix; git sparse-checkout set --no-cone /api", []),
        (f"git update-index --split-index --skip-worktree README deps; rm deps; {FIX}", []),
        (f"git checkout -qb backup; {FIX}; git commit -qam Fix; git checkout -q main; {FIX}", []),
        (f"{FIX}; git stash -q; git stash apply -q", []),
        (f"git worktree add -q ../fix; (cd ../fix; {FIX}; git commit -qam Fix); git merge -q fix", []),
        (
            f"git switch -qd; {FIX}; git commit -qam A; git switch -q -; git cherry-pick HEAD@{{1}}",
            [],
        ),
    ],
)
def test_only_the_agents_line_is_recorded_with_what_it_was_made_on(
    volume, api, origin, tmp_path, script, commits
):
    shell(api, script)
    collected = volume.collect()
    assert (summary(collected), made_on(collected), left_out(collected)) == (FIXED, commits, [])
    assert_comes_back_and_goes(volume, origin, tmp_path)


@pytest.mark.parametrize("start", ["origin/pull/14", "v1"])
def test_a_volume_of_the_last_release_has_no_list_of_commits(volume, api, start):
    (volume.layout.base / "api/origins.json").unlink()
    shell(api, f"git checkout -q {start}; {FIX}; git commit -qam Fix; git tag mine")
    collected = volume.collect()
    assert (summary(collected), made_on(collected)) == (FIXED, [start])


@pytest.mark.parametrize(
    "fetch",
    [
        "git pull -q ../../../moved main",
        "git remote add other ../../../moved; git fetch -q other; git checkout -q other/main",
        "git fetch -q ../../../moved main; git checkout -q FETCH_HEAD; git fetch -q origin",
        "git fetch -q ../../../moved main:new; git checkout -q new; git fetch -q origin",
        "cd ..; rm -rf api; git clone -q --depth=1 file://$PWD/../../moved api; cd api",
    ],
)
def test_commits_that_were_fetched_are_other_peoples(volume, api, origin, tmp_path, fetch):
    shell(
        tmp_path, f"git clone -q {origin} moved; cd moved; git commit -qm A --allow-empty; git rm -q second"
    )
    newest = shell(tmp_path / "moved", "git commit -qm B; git rev-parse HEAD")
    shell(api, f"{fetch}; {FIX}; git commit -qam Fix")
    collected = volume.collect()
    assert (summary(collected), [each.commit for each in collected.made_on]) == (FIXED, [newest])
    # The new volume does not have that commit.
    assert_comes_back_and_goes(volume, origin, tmp_path)


@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ("git rm -q newest; git commit -q --amend -m A", {"newest": "Deleted +0 -11"}),
        (
            "git reset -q --hard HEAD~; git reset -q --hard origin/main; git revert HEAD",
            {"api/calc": "Modified +1 -1", "newest": "Deleted +0 -11"},
        ),
        ("git update-index --chmod=+x deps; git commit -qm A", {"deps": "Modified +0 -0"}),
        # A file's times move in steps of up to 10 ms.
        (f"chmod +x deps; git commit -qam A; sleep 0.02; chmod -x deps; {FIX}", FIXED),
        ("git cherry-pick origin/release", {"backport": "Added +11 -0"}),
        ("git mv dist/app.js dist/main.js; git commit -qm Move", {"dist/main.js": "Renamed +0 -0"}),
        ("echo a > dist/staged; git add -f dist/staged; echo b > dist/other", {"dist/staged": "Added +1 -0"}),
        ("git rm -q --cached dist/app.js README", {"dist/app.js": "Deleted +0 -21"}),
        ("git sparse-checkout set api; git rm -q --sparse web/page", {"web/page": "Deleted +0 -30"}),
    ],
)
def test_what_the_agent_did_with_git_is_its_change(volume, api, origin, tmp_path, script, changed):
    shell(api, script)
    collected = volume.collect()
    assert (summary(collected), made_on(collected), left_out(collected)) == (changed, [], [])
    assert_comes_back_and_goes(volume, origin, tmp_path)


@pytest.mark.parametrize(
    ("script", "commits"),
    [
        ("git merge -q origin/pull/14", ["origin/main", "origin/pull/14"]),
        ("git merge -q --no-commit origin/pull/14", ["origin/main", "origin/pull/14"]),
        ("git checkout -q pull/14; git rebase -q main", ["origin/main", "origin/pull/14"]),
        ("git checkout -q origin/pull/14; git rebase -q main", ["origin/main", "origin/pull/14"]),
        ("git branch -q p origin/pull/14; git rebase -q main p", ["origin/main", "origin/pull/14"]),
        ("git merge -q origin/ahead", ["origin/ahead"]),
        ("git merge -q --no-ff origin/ahead", ["origin/ahead"]),
    ],
)
def test_a_merged_branch_is_named_and_is_not_in_the_diff(volume, api, origin, tmp_path, script, commits):
    shell(api, f"{script}; {FIX}")
    collected = volume.collect()
    assert (summary(collected), made_on(collected)) == (FIXED, commits)
    (message,) = left_out(collected)
    assert message.startswith(f"The agent merged or rebased {commits[-1]}.")
    assert_comes_back_and_goes(volume, origin, tmp_path)


@pytest.mark.parametrize("start", ["git merge origin/clash", "git checkout -q clash; git rebase main"])
def test_a_conflict_is_named_until_it_is_resolved_and_then_only_the_resolution_counts(volume, api, start):
    shell(api, f"{start} || true; {FIX}")
    collected = volume.collect()
    assert summary(collected) == FIXED
    assert "Files with unresolved conflicts are not recorded: api/calc." in left_out(collected)
    shell(api, "sed -i '/^[<=>]/d; /^theirs/d; s/^ours/both/' api/calc")
    assert summary(volume.collect()) == FIXED | {"api/calc": "Modified +1 -1"}


COMMIT = "echo mul >> api/calc; git commit -qam Mul"


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (
            f"git checkout -qb fix/calc; {COMMIT}; git checkout -q main",
            "on the branch fix/calc is not in the diff: api/calc.",
        ),
        (f"{COMMIT}; git checkout -q origin/main", "on the branch main "),
        (f"{COMMIT}; git tag kept; git reset -q --hard HEAD~", "at the tag kept "),
        (f"git checkout -q --detach; {COMMIT}; git checkout -q main", "which is on no branch, is not"),
        ("echo mul >> api/calc; git stash -q", "Work in stash@{0} is not in the diff: api/calc."),
        ("echo a > new; git stash -qu", "Work in stash@{0} is not in the diff: new."),
        (
            "git worktree add -q .worktrees/fix; echo a > .worktrees/fix/new",
            ".worktrees/fix (branch fix) is not in the diff: new.",
        ),
        (f"git worktree add -q ../fix; cd ../fix; {COMMIT}", "second worktree ../fix (branch fix) "),
        (f"git worktree add -q ../fix; (cd ../fix; {COMMIT}); rm -r ../fix", "on the branch fix "),
        ("git clone -q . copy", "The folder copy is a clone"),
        ("echo a > ../report.md", "outside the repositories are not recorded: ../report.md."),
        ("echo a > ../../report.md", "outside the repositories are not recorded: ../../report.md."),
        (
            "echo a > b.ps1",
            "cannot convert as .gitattributes asks (working-tree-encoding) are not recorded: b.ps1.",
        ),
        ("ln -s README .gitmodules", "Files that git refuses to add are not recorded: .gitmodules."),
        ("mkdir .GIT; echo a > .GIT/a", "no commit can hold are not recorded: .GIT/a."),
        ("git reset -q --hard HEAD~", "with git reset. The diff does not undo the commits after it."),
    ],
)
def test_work_that_is_not_in_the_diff_is_named_once(volume, api, script, words):
    shell(api, script)
    shell(api, FIX)
    collected = volume.collect()
    assert summary(collected) == FIXED
    (message,) = left_out(collected)
    assert words in message


def test_other_peoples_files_that_two_resets_left_behind_are_named(volume, api):
    shell(api, f"git checkout -q pull/14; git reset -q main; git reset -q --hard; {FIX}")
    collected = volume.collect()
    assert summary(collected) == FIXED
    assert left_out(collected)[0].startswith("After a git reset, some files are as in another commit.")


def test_a_fix_that_another_branch_also_has_is_still_the_agents(volume, api):
    shell(api, "git reset -q --hard origin/release; echo lib 2 > deps; git stash -q; git stash pop -q")
    assert summary(volume.collect()) == {"deps": "Modified +1 -1"}


@pytest.mark.parametrize("patterns", ["api", "--no-cone /api /README"])
@pytest.mark.parametrize(
    "damage", ["rm -rf .git", "rm .git/index", "rm -rf .git; git init -q; git add .; git commit -qm A"]
)
def test_what_a_sparse_checkout_left_out_is_not_deleted_when_the_index_is_lost(volume, api, patterns, damage):
    shell(api, f"git sparse-checkout set {patterns}; {FIX}; {damage}")
    collected = volume.collect()
    (message,) = left_out(collected)
    assert summary(collected) == FIXED
    assert "are not recorded as deleted" in message


def test_a_commit_from_the_agents_other_clone_is_its_own(volume, api):
    environment.create_folders(volume.layout)
    as_agent = f"GIT_CONFIG_COUNT=0 GIT_CONFIG_GLOBAL={volume.layout.home}/.gitconfig"
    shell(volume.layout.home, f"git clone -q {api} copy; cd copy; {FIX}; {as_agent} git commit -qam Fix")
    shell(api, "git pull -q ../../home/copy")
    collected = volume.collect()
    assert (summary(collected), made_on(collected), left_out(collected)) == (FIXED, [], [])


def test_large_files_keep_their_content_in_a_sparse_checkout_and_when_taken_back(volume):
    api = volume.create("api", {".gitattributes": "*.bin filter=lfs\n"})
    shell(api, "git lfs install --local; mkdir data; echo old > data/a.bin")
    volume.commit(api)
    shell(api, "echo new > data/a.bin; git commit -qam A; git sparse-checkout set other")
    (file,) = volume.collect().files
    assert (file.new.content, file.new.lfs) == (b"new\n", True)
    changes.take_back(volume.layout, volume.bases, [file])
    assert ((api / "data/a.bin").read_text(), volume.collect().files) == ("old\n", [])


def test_what_is_named_is_bounded(volume, api):
    name = "$(printf 'a%.0s' {1..200})"
    shell(
        api,
        f"{COMMIT}; for n in {{1..25}}; do git branch $n/{name}/{name}/{name}; done; git reset --hard @~",
    )
    messages = left_out(volume.collect())
    assert (len(messages), messages[-1]) == (20, "More work is left out than can be listed here.")
    assert all(each.endswith("api/calc.") for each in messages[:-1])


def test_what_setup_and_tools_put_beside_the_repositories_is_not_work(volume, api):
    put(volume.layout.work, {"sdk/tool": "a", "sdk/notes": "a"})
    outside.note_setup(volume.layout, ["api"])
    tools = [".venv/pyvenv.cfg", ".venv/lib/a", "node_modules/a", "sdk/__pycache__/a", "target/CACHEDIR.TAG"]
    put(volume.layout.work, dict.fromkeys(tools, "a"))
    assert volume.collect().left_out == []
    put(volume.layout.work, {"sdk/notes": "edited"})
    assert left_out(volume.collect()) == ["Files outside the repositories are not recorded: ../sdk/notes."]


@pytest.mark.parametrize(
    ("script", "is_named"),
    [
        ("true", False),
        ("git commit -qam A", False),
        ("git checkout -q .", False),
        ("sed -i s/A/B/ app.env", True),
    ],
)
def test_an_edit_to_a_tracked_session_file_is_named_and_never_recorded(
    volume, api, tmp_path, script, is_named
):
    put(tmp_path, {"secret": "A=hidden\n"})
    shell(api, f"ln -sf {tmp_path}/secret app.env; {script}; {FIX}")
    collected = volume.collect("app.env")
    assert summary(collected) == FIXED
    assert [each.endswith("never recorded: app.env.") for each in left_out(collected)] == [True] * is_named


def test_files_and_folders_without_permissions_are_recorded_and_left_as_they_were(volume, api):
    shell(
        api, "mkdir -p locked/inner; echo a > locked/inner/a; echo b > b; echo c > dist/c; echo d >> web/page"
    )
    closed = [api / each for each in ("locked/inner", "locked", "b", ".gitignore", "web", "deps", ".git")]
    for path in closed:
        path.chmod(0)
    program = (
        "import json, pathlib, sys; from agentrota.runner.diffs import changes;"
        "from agentrota.runner.pod import layout;"
        "from agentrota.api.remote import Base;"
        "base = Base.model_validate_json(sys.argv[2]);"
        "found = changes.collect(layout.Layout(pathlib.Path(sys.argv[1])), [base], []);"
        "print(json.dumps([each.name for each in found.files] + [each.message for each in found.left_out]))"
    )
    # Permissions do not hold for root until it gives up these capabilities.
    as_user = [] if os.getuid() else ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    done = run(*as_user, sys.executable, "-c", program, volume.layout.root, volume.bases[0].model_dump_json())
    assert json.loads(done.stdout) == ["b", "locked/inner/a", "web/page"]
    assert {path.stat().st_mode & 0o777 for path in closed[1:]} == {0}


@pytest.mark.parametrize("make", ["mkfifo", "ln -s /dev/zero", "ln -s $PWD/../../../pipe"])
def test_a_pipe_or_a_link_in_place_of_what_git_reads_blocks_nothing(volume, api, make):
    read_by_git = "web/.gitignore web/.gitattributes new/.gitignore new/.git/HEAD new/.git/config"
    in_git = "HEAD index config packed-refs shallow commondir info/exclude logs/HEAD refs/heads/main"
    objects = "objects/info/alternates objects/pack/pack-1.idx objects/pack/multi-pack-index"
    shell(
        api,
        f"{FIX}; echo a >> web/page; git init -q new; echo a > new/a; mkfifo ../../../pipe",
    )
    shell(api, f"for f in {read_by_git} .gitmodules; do rm -f $f; {make} $f; done")
    before = snapshot(api)
    expected = {"README", "new/a", "web/page"}
    assert {name for name in summary(volume.collect()) if "/.git" not in name} == expected
    loose = "$(cd .git; echo objects/??/* | cut -d' ' -f1-9)"
    shell(api, f"for f in {in_git} {objects} {loose}; do rm -f .git/$f; {make} .git/$f; done")
    collected = volume.collect()
    assert {name for name in summary(collected) if "/.git" not in name} == expected
    assert snapshot(api) == before
    assert os.path.lexists(api / "web/.gitignore")
    changes.take_back(volume.layout, volume.bases, collected.files)
    assert summary(volume.collect()) == {}


def test_a_damaged_object_costs_only_the_history(volume, api):
    commit = shell(api, f"{FIX}; git commit -qam Fix; git rev-parse HEAD:README")
    shell(api, f"f=.git/objects/{commit[:2]}/{commit[2:]}; rm -f $f; echo rubbish > $f")
    collected = volume.collect()
    assert summary(collected) == FIXED
    assert ".git is damaged" in left_out(collected)[0]
