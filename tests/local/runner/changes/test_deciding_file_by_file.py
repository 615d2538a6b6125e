"""What a person decides is what happens to each file, by the bytes on the branches."""

import pytest

from agentrota.rules.run import review, review_text
from tests.support.review import ReviewedRun
from tests.support.worktrees import contents, git

START = {"a": "1\n", "b": "1\n", "c": "1\n"}
POEM = "".join(f"line {number}\n" for number in range(1, 31))


def with_line(number, text, poem=POEM):
    return poem.replace(f"line {number}\n", f"{text}\n")


@pytest.fixture
def api(github):
    return github.repository(START | {"poem": POEM})


@pytest.fixture
def web(github):
    return github.repository(START)


@pytest.fixture
def begin(tmp_path):
    return lambda *repositories, **options: ReviewedRun(tmp_path, *repositories, **options)


def test_one_merged_and_one_closed_pull_request_decide_the_run(begin, api, web):
    run = begin(api, web, mode="PullRequest").turn({"api/a": "2\n", "web/a": "2\n"})
    api.merge(1)
    web.pulls[0]["state"] = "closed"
    run.read_pull_requests()
    assert run.states() == {"api/a": "Applied", "web/a": "Rejected"}
    assert (review_text.counts(run.changes), run.changes.undecided) == ("1 applied, 1 rejected", False)
    assert (run.apply().state, contents(web)) == ("Refused", START)


@pytest.mark.parametrize("committed", [False, True])
def test_discarded_files_leave_the_worktree_and_the_agent_is_told(begin, api, committed):
    def commit(folder):
        git(folder, "add", "-A")
        git(folder, "commit", "-qm", "Work")

    run = begin(api).turn(
        {"unwanted.txt": "x\n", "a": "2\n", "b": None}, result="Question", act=commit if committed else None
    )
    run.discard()
    run.turn({"c": "2\n"})
    assert run.states() == {"c": "Pending"}
    assert '"a", "b", "unwanted.txt" were rejected' in run.prompt
    run.apply()
    assert contents(api) == START | {"poem": POEM, "c": "2\n"}


def test_a_discarded_file_is_pending_again_only_if_the_agent_makes_it_again(begin, api):
    run = begin(api).turn({"a": "2\n"}, result="Question")
    run.discard()
    assert run.turn(result="Question").states() == {"a": "Rejected"}
    assert run.turn({"a": "2\n"}, result="Question").states() == {"a": "Pending"}
    assert run.turn().states() == {"a": "Pending"}


def test_discarding_changes_that_were_too_large_gives_the_next_turn_a_new_worktree(begin, api):
    def too_much(folder):
        with (folder / "big").open("wb") as file:
            file.truncate(101 << 20)

    run = begin(api).turn({"a": "2\n"}, result="Question").turn(act=too_much, result="Question")
    assert (run.changes.state, run.discard().state) == ("TooLarge", "Done")
    assert run.turn({"b": "2\n"}).states() == {"b": "Pending"}


@pytest.mark.parametrize("loses_volume", [False, True])
def test_the_next_diff_starts_from_what_was_applied(begin, api, loses_volume):
    run = begin(api).turn({"a": "2\n", "b": "2\n", "c": "2\n", "new": "2\n", "poem": with_line(1, "first")})
    run.apply("a", "b", "new", "poem")
    run.volume = None if loses_volume else run.volume
    run.turn({"b": "1\n", "new": None, "poem": with_line(30, "last", with_line(1, "first"))})
    assert [(file.name, file.kind, file.added, file.removed) for file in run.files()] == [
        ("b", "Modified", 1, 1),
        ("c", "Modified", 1, 1),
        ("new", "Deleted", 0, 1),
        ("poem", "Modified", 1, 1),
    ]
    assert (run.apply().state, review_text.counts(run.changes)) == ("Done", "4 applied")
    assert contents(api) == {
        "a": "2\n",
        "b": "1\n",
        "c": "2\n",
        "poem": with_line(30, "last", with_line(1, "first")),
    }


def test_undoing_an_applied_rename_is_one_change(begin, api):
    run = begin(api).turn({"poem": None, "verse": POEM}, result="Question")
    run.apply()
    run.turn({"poem": POEM, "verse": None})
    assert [(file.old_name, file.name) for file in run.files()] == [("verse", "poem")]


def test_a_push_before_a_refused_one_is_counted_and_named(begin, api, web):
    run = begin(api, web).turn({"api/a": "2\n", "api/b": "2\n", "web/a": "2\n"})
    web.git("config", "receive.hideRefs", "refs/heads/main")
    result = run.apply()
    assert (result.state, run.changes.state, run.changes.commit) == ("Refused", "PartlyApplied", api.head())
    assert f"Pushed {api.head()[:12]} to main of api" in result.message
    assert run.states() == {"api/a": "Applied", "api/b": "Applied", "web/a": "Pending"}


def test_the_rest_can_be_decided_while_some_files_are_in_a_pull_request(begin, api, web):
    run = begin(api, web).turn({"api/a": "2\n", "api/b": "2\n", "web/a": "2\n", "web/b": "2\n"})
    run.apply("api/a", pull_request=True)
    assert (run.changes.awaits_person, run.apply("web/a").state) == (True, "Done")
    assert "is in a pull request" in run.apply("api/a").message
    run.apply("api/b", pull_request=True)
    run.discard()
    assert review_text.counts(run.changes) == "1 applied, 2 in a pull request, 1 discarded"
    api.merge(1)
    run.read_pull_requests()
    assert review_text.counts(run.changes) == "3 applied, 1 discarded"
    assert (contents(api)["a"], contents(api)["b"], contents(web)) == ("2\n", "2\n", START | {"a": "2\n"})


def test_a_follow_up_does_not_propose_what_a_person_kept_out(begin, api):
    run = begin(api).turn({"a": "2\n", "b": "2\n"})
    run.apply("a", pull_request=True)
    run.turn({"c": "2\n"}).turn({"c": "3\n"})
    assert run.states() == {"a": "Proposed", "b": "Pending", "c": "Pending"}


def test_in_mode_pull_request_too_what_a_person_kept_out_stays_out(begin, api):
    run = begin(api, mode="PullRequest").turn({"a": "2\n", "b": "2\n"}, result="Question")
    run.apply("a", pull_request=True)
    run.turn({"c": "2\n"})
    assert run.states() == {"a": "Proposed", "b": "Pending", "c": "Pending"}


@pytest.mark.parametrize("merged", [False, True])
def test_an_undo_is_counted_until_it_is_in_the_pull_request(begin, api, merged):
    run = begin(api, mode="PullRequest").turn({"a": "2\n", "b": "2\n"}).turn({"b": START["b"]}, settle=False)
    if merged:
        api.merge(1)
    run.settle()
    assert [each.undone_count for each in run.changes.pull_requests] == [1 if merged else None]


def test_discarding_a_newer_version_leaves_the_one_in_the_pull_request(begin, api):
    run = begin(api, mode="PullRequest").turn({"a": "2\n"}).turn({"a": "3\n"}, result="Question")
    run.discard()
    run.turn({"b": "2\n"})
    api.merge(1)
    assert (contents(api)["a"], contents(api)["b"]) == ("2\n", "2\n")


def test_a_pull_request_that_was_closed_unseen_is_not_opened_again(begin, api):
    run = begin(api, mode="PullRequest").turn({"a": "2\n"}).turn({"b": "2\n"}, settle=False)
    api.pulls[0]["state"] = "closed"
    run.settle()
    assert (run.states(), len(api.pulls)) == ({"a": "Rejected", "b": "Pending"}, 1)


def test_a_pull_request_that_was_merged_unseen_is_followed_by_one_for_the_rest(begin, api):
    run = begin(api, mode="PullRequest").turn({"a": "2\n"}).turn({"b": "2\n"}, settle=False)
    api.merge(1)
    run.settle()
    assert (run.states(), len(api.pulls)) == ({"a": "Applied", "b": "Proposed"}, 2)


@pytest.mark.parametrize("then", ["discard", "apply", "expire"])
def test_a_branch_without_its_pull_request_is_named_and_later_removed(begin, api, github, then):
    run = begin(api).turn({"a": "2\n"})
    github.answers += [(200, {"id": 1}, {}), (401, {"message": "Bad credentials"}, {})]
    assert run.apply(pull_request=True).state == "Refused"
    assert [each.branch for each in run.changes.branches] == [run.status.branch]
    assert run.status.branch in api.branches()
    {"discard": run.discard, "apply": run.apply, "expire": lambda: run.wait(days=8)}[then]()
    assert (api.branches(), run.changes.branches) == (["main"], None)
    assert run.changes.state == {"discard": "Discarded", "apply": "Applied", "expire": "Expired"}[then]


def test_a_branch_that_a_person_has_pushed_to_is_not_removed(begin, api, github):
    run = begin(api).turn({"a": "2\n"})
    github.answers += [(200, {"id": 1}, {}), (401, {"message": "Bad credentials"}, {})]
    run.apply(pull_request=True)
    theirs = api.commit({"b": "theirs\n"}, branch=run.status.branch)
    assert ("someone has pushed to it" in run.discard().message, api.head(run.status.branch)) == (
        True,
        theirs,
    )


def go_down(run, repository, *, taking_the_push):
    """The server loses a push's answer, and refuses the credential from then on."""
    token = repository.host.token

    def fail():
        repository.host.token = "another"
        if not taking_the_push:
            repository.git("config", "receive.hideRefs", "refs/heads")

    repository.before_push.append(fail)
    repository.lose_push_answers = 1
    return lambda: setattr(repository.host, "token", token)


@pytest.mark.parametrize(
    ("landed", "state", "discard"), [(True, "Applied", "Refused"), (False, "Discarded", "Done")]
)
def test_a_push_with_no_answer_is_unconfirmed_until_the_branch_can_be_read(
    begin, api, landed, state, discard
):
    run = begin(api).turn({"a": "2\n"})
    come_back = go_down(run, api, taking_the_push=landed)
    try:
        run.apply()
        assert run.discard() is None
        run.wait(hours=1)
        assert (run.changes.state, review.holds_back_turn(run.run)) == ("PushUnconfirmed", True)
        assert "may have landed" in run.changes.message
    finally:
        come_back()
    run.wait(hours=1)
    assert (run.changes.state, run.status.decisions[1].state) == (state, discard)
    assert contents(api)["a"] == ("2\n" if landed else "1\n")


def test_a_push_that_is_never_confirmed_says_so_when_it_expires(begin, api):
    run = begin(api).turn({"a": "2\n"})
    come_back = go_down(run, api, taking_the_push=True)
    try:
        run.apply()
        run.wait(days=8)
        run.wait(days=1)
    finally:
        come_back()
    assert (run.changes.state, "may have landed" in run.changes.message) == ("Expired", True)


def test_a_failed_turns_changes_are_marked_unfinished_until_a_turn_finishes(begin, api):
    run = begin(api).turn({"a": "2\n"}, result="AgentFailed")
    assert review_text.warnings(run.changes) == [review_text.UNFINISHED]
    assert review_text.warnings(run.turn().changes) == []


def test_a_conflict_shows_what_arrived_and_a_merge_keeps_both(begin, api):
    run = begin(api).turn({"poem": with_line(1, "ours")})
    theirs = api.commit({"poem": with_line(23, "theirs")}, "Mend line 23")
    assert "apply with --merge" in run.apply().message
    (conflict,) = run.report.conflicts.files
    assert (conflict.change, conflict.mergeable) == ("Modified", True)
    assert [(each.id, each.subject) for each in conflict.commits] == [(theirs, "Mend line 23")]
    assert [line for line in conflict.arrived if line[0] in "+-"] == ["-line 23", "+theirs"]
    assert "-theirs" in conflict.overwritten

    later = api.commit({"poem": with_line(15, "more", with_line(23, "theirs"))})
    assert "Changed once more" in run.apply(merge=theirs).message
    assert (run.report.conflicts.files[0].changed_again, api.head()) == (True, later)
    assert run.apply(merge=later).state == "Done"
    assert contents(api)["poem"] == with_line(1, "ours", with_line(15, "more", with_line(23, "theirs")))


def test_overlapping_lines_and_deleted_files_stay_a_conflict_and_the_agent_can_redo_them(begin, api):
    run = begin(api).turn({"poem": with_line(1, "ours"), "a": "2\n", "b": "2\n", "c": "2\n"})
    run.apply("c")
    theirs = api.commit({"poem": with_line(1, "theirs"), "a": None})
    run.apply()
    assert "--rebase" in run.apply(merge=theirs).message
    assert [(each.name, each.change, each.mergeable) for each in run.report.conflicts.files] == [
        ("a", "Deleted", False),
        ("poem", "Modified", False),
    ]
    assert api.head() == theirs

    def resolve(folder):
        assert (
            (folder / "poem").read_text().startswith("<<<<<<< branch\ntheirs\n=======\nours\n>>>>>>> agent\n")
        )
        (folder / "poem").write_text(with_line(1, "both"))

    assert run.turn(act=resolve, rebase=True).states() == {"b": "Pending", "poem": "Pending"}
    assert "conflict markers" in run.prompt
    assert run.turn({"c": "1\n"}).apply().state == "Done"
    assert contents(api) == {"poem": with_line(1, "both"), "b": "2\n", "c": "1\n"}


def test_a_renamed_file_is_merged_with_an_edit_at_its_old_path(begin, api):
    run = begin(api).turn({"poem": None, "verse": with_line(1, "ours")})
    theirs = api.commit({"poem": with_line(23, "theirs")})
    run.apply()
    assert run.apply(merge=theirs).state == "Done"
    assert contents(api) == START | {"verse": with_line(1, "ours", with_line(23, "theirs"))}


@pytest.mark.parametrize("pull_request", [False, True])
def test_a_renamed_branch_is_named_in_the_decision(begin, api, pull_request):
    run = begin(api).turn({"a": "2\n"})
    api.git("branch", "-m", "main", "trunk")
    assert "--branch` (it has: trunk)" in run.apply(pull_request=pull_request).message
    assert run.apply(branch="trunk", pull_request=pull_request).state == "Done"
    assert contents(api, run.status.branch if pull_request else "trunk")["a"] == "2\n"
    assert ("main" in api.branches(), run.changes.files[0].branch) == (False, "trunk")


@pytest.mark.parametrize("pull_request", [False, True])
def test_an_unchanged_file_applies_after_a_force_push_has_removed_the_base(begin, api, pull_request):
    api.commit({"leaked": "x"})
    run = begin(api).turn({"a": "2\n"})
    api.git("update-ref", "refs/heads/main", "main~")
    api.git("gc", "-q", "--prune=now")
    assert run.apply(pull_request=pull_request).state == "Done"
    assert contents(api, run.status.branch if pull_request else "main") == START | {"poem": POEM, "a": "2\n"}


def test_a_follow_up_records_a_lost_diff_again(begin, api):
    run = begin(api).turn({"a": "2\n"})
    for path in run.folder.glob("records/**/changes.*"):
        path.unlink()
    assert "records it again" in run.apply().message
    assert (run.turn().apply().state, contents(api)["a"]) == ("Done", "2\n")
