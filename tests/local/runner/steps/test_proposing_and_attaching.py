"""The tools of spec.outputs and attach_file, in the real runner."""

import pytest

from agentrota.api.assignments import OutputRights
from agentrota.api.outputs import Attachment
from agentrota.api.steps import SECRETS_VARIABLE
from tests.support.model import call, say, script
from tests.support.pods import remote
from tests.support.waiting import eventually

RIGHTS = OutputRights(
    kinds=["comment", "review", "issue", "labels"], labels=["bug", "Question"], max_issues=2
)
TWENTY = "".join(f"{number}\n" for number in range(1, 21))


@pytest.fixture(scope="module")
def with_pull(gitea):
    repository = gitea.repository({"a b": TWENTY, "old": TWENTY + "old\n", "untouched": "1\n"})
    repository.open_pull({"a b": TWENTY.replace("10\n", "ten\nmore\n"), "old": None, "new": TWENTY + "new\n"})
    for number in range(3):
        repository.commit({"untouched": f"{number}\n"})
    return repository


def files_of(pod):
    record = pod.records.get("attachments", b"")
    return {each.name: record[each.offset :][: each.size] for each in pod.outcome.attachments}


@pytest.mark.parametrize("depth", [None, 1])
def test_a_line_outside_the_diff_is_refused_whatever_the_agent_did_with_git(pods, with_pull, depth):
    pods.checkout(remote(with_pull, pull_request=1, depth=depth))
    commands = """
        rm -rf .git; r="agentrota-session review"
        $r No --line 'a b:2' x --line untouched:1 x --removed-line 'a b:11' x 2>&1
        $r Yes --line './a b:10' Added --line 'a b:12' Same --removed-line 'a b:10' Gone \
            --line api/new:21 Moved
    """
    pod = pods.turn(sh=commands, outputs=RIGHTS, record_changes=False)

    said = pod.result.splitlines()
    assert "which has these lines: 7-14." in said[1] and "removed lines: 10." in said[3]
    assert said[2] == 'The pull request does not change "untouched". Its files include: a b, new.'
    (review,) = pod.outcome.proposals
    assert [(each.path, each.old_path, each.old_line, each.line, each.code) for each in review.comments] == [
        ("a b", None, None, 10, "ten"),
        ("a b", None, 11, 12, "11"),
        ("new", "old", None, 21, "new"),
        ("a b", None, 10, None, "10"),
    ]
    assert pods.bases[0].pull_request_commit == with_pull.head("feature")


def test_limits_are_refused_at_once_and_secrets_are_masked(pods, example):
    pods.variables |= {SECRETS_VARIABLE: "KEY", "KEY": "s3cr3t-Value-42"}
    pods.checkout(remote(example))
    commands = """
        s=agentrota-session
        $s issue earlier again; $s issue Second one; $s issue Third one 2>&1; $s issue ' SECOND' two
        $s labels wontfix 2>&1; $s labels question BUG; $s review Text 2>&1
        $s comment First; printf -- "- $KEY $(printf %s "$KEY" | base64)" | $s comment -
    """
    rights = RIGHTS.but(kinds=["comment", "issue", "labels"], refusals={"review": "No pull request."})
    pod = pods.turn(sh=commands, outputs=rights.but(earlier_issues=["Earlier"]))

    too_many, *refusals = pod.result.splitlines()
    assert too_many.startswith("This run may file 2")
    assert refusals == ["Give a list of labels from these: bug, Question.", "No pull request."]
    assert [each.body or each.labels for each in pod.outcome.proposals] == [
        "again",
        "two",
        ["Question", "bug"],
        "- *** ***",
    ]


def test_neither_a_call_for_help_nor_a_filed_issue_becomes_a_proposal(pods, with_pull):
    pods.checkout(remote(with_pull, pull_request=1))
    commands = """
        s=agentrota-session
        $s issue FILED more 2>&1; $s comment --help; echo Piped | $s review Summary --line 'a b:10' -
    """
    pod = pods.turn(sh=commands, outputs=RIGHTS.but(earlier_issues=["Filed"], filed_issues=["Filed"]))

    assert (
        pod.result.startswith("This run has filed that issue")
        and "usage: agentrota-session comment" in pod.result
    )
    assert [each.comments[0].body for each in pod.outcome.proposals] == ["Piped"]


@pytest.mark.parametrize("agent", ["ClaudeCode", "Codex"])
def test_a_real_agent_reviews_and_attaches(pods, model, with_pull, agent):
    pods.checkout(remote(with_pull, pull_request=1))
    comments = [{"path": "a b", "line": 10, "body": "A word?"}]
    steps = call("session", "propose_review", summary="One thing.", comments=comments)
    told = script(steps, call("session", "attach_file", path="untouched"), say("Done."))

    pod = pods.turn(told, agent=agent, outputs=RIGHTS.but(kinds=["review"]))

    assert [each.comments[0].body for each in pod.outcome.proposals] == ["A word?"]
    assert files_of(pod) == {"untouched": b"2\n"}
    assert not model.seen("propose_issue")


def test_a_file_is_copied_when_it_is_attached_and_never_holds_a_secret(pods, example):
    pods.checkout(remote(example))
    commands = r"""
        a="agentrota-session attach"; mkdir sub; cd sub
        printf 'old' > R.csv; $a R.csv; printf '\0new' > r.csv; $a r.csv; echo later > r.csv
        : > empty; $a empty --name 'übrig 1'; echo x > r.csv.new; $a r.csv.new
        echo "$AGENTROTA_TOKEN" > t; ln -s /proc/self/environ link; mkfifo pipe; truncate -s 51M big
        for each in t link pipe . big 'empty --name ../x' 'empty --name .bashrc'; do $a $each 2>&1; done
        echo "$AGENTROTA_TOKEN" > ../../../steps/tools-0/files/planted
    """
    pod = pods.turn(sh=commands, record_changes=False)

    causes = ["value of a Secret", "is outside", "not a file", "not a file", "50 MiB", "no dot", "no dot"]
    assert [cause in line for cause, line in zip(causes, pod.result.splitlines(), strict=True)] == [True] * 7
    assert files_of(pod) == {"r.csv": b"\0new", "r.csv.new": b"x\n", "übrig 1": b""}

    earlier = [Attachment(name=str(number), size=1) for number in range(50)]
    later = pods.turn(
        sh="agentrota-session attach README.md 2>&1; true", attachments=earlier, record_changes=False
    )
    assert (later.result, files_of(later)) == ("A run can attach 50 files. Pack several into one.\n", {})

    nearly_full = [Attachment(name=str(number), size=(50 << 20) - (number == 0)) for number in range(4)]
    commands = "printf a > one; printf b > two; for each in one two; do agentrota-session attach $each; done"
    last = pods.turn(sh=f"{commands} 2>&1; true", attachments=nearly_full, record_changes=False)
    assert "200 MiB together" in last.result and files_of(last) == {"one": b"a"}


def test_what_a_pod_that_died_had_proposed_is_reported_by_the_next_and_only_once(pods, example):
    pods.checkout(remote(example))
    commands = "agentrota-session comment Kept; agentrota-session attach README.md; echo Ready; sleep 100"
    dying = pods.start_turn(sh=commands, outputs=RIGHTS)
    eventually(lambda: "Ready" in dying.log)
    dying.process.kill()
    dying.wait()

    salvage, following = (
        pods.turn(salvage=True, outputs=RIGHTS, sh="false"),
        pods.turn(sh="true", outputs=RIGHTS),
    )

    assert ([each.body for each in salvage.outcome.proposals], list(files_of(salvage))) == (
        ["Kept"],
        ["README.md"],
    )
    assert (following.outcome.proposals, files_of(following)) == ([], {})
