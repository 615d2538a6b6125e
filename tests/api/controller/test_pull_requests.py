"""One pull request, seen through: whenPending, follow-up and target: Subject, with a real Gitea."""

import pytest

from tests.support import deliveries, observer
from tests.support.chats import Chats
from tests.support.deciding import START, start
from tests.support.gateway import cached
from tests.support.processes import run as run_program
from tests.support.team import shell
from tests.support.tripwire import Tripwire
from tests.support.waiting import eventually
from tests.support.worktrees import contents

pytestmark = pytest.mark.slow


def again(team, automation, script):
    team.kube.patch("Automation", automation, team.namespace, {"spec": {"prompt": f"do:{script}"}})
    return team.start(automation)


def test_a_weekly_run_keeps_one_signed_pull_request_and_never_repeats_a_closed_one(team, tmp_path):
    run_program("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key")
    team.kube.secret("signing", team.namespace, identity=(tmp_path / "key").read_text())
    repository = team.gitea.repository({"a": "1\n2\n3\n", "b": "1\n"})
    changes = {
        "mode": "PullRequest",
        "whenPending": "Replace",
        "commit": {"signingKeyRef": {"name": "signing"}},
        "pullRequest": {"branchPrefix": "main/", "titlePrefix": "fix:", "labels": ["unknown"]},
    }
    first = start(team, "weekly", repository, "echo 2 > b", changes=changes)
    assert "label unknown" in team.changes(first, "Proposed")["pullRequests"][0]["warning"]

    script = "sed -i s/3/three/ a; agentrota-session describe 'Spell it' 'In words.'"
    second = again(team, "weekly", script)
    team.changes(second, "Proposed")
    assert team.changes(first, "Discarded")["replacedBy"] == second
    (pull,) = repository.pull_requests()
    assert (pull["title"], pull["head"]["ref"], pull["body"][-9:]) == (
        "fix: Spell it",
        f"main-{first}",
        "In words.",
    )
    assert contents(repository, pull["head"]["ref"]) == {"a": "1\n2\nthree\n", "b": "1\n"}
    assert b"BEGIN SSH SIGNATURE" in repository.git("cat-file", "commit", pull["head"]["ref"])

    repository.api("PATCH", "/pulls/1", {"state": "closed"})
    eventually(lambda: team.changes(second, "Discarded")["rejectedDiffs"])
    repository.commit({"a": "0\n1\n2\n3\n"})
    third = again(team, "weekly", script)
    assert "not proposed again" in team.changes(third, "Discarded")["message"]
    assert len(repository.pull_requests()) == 1


def test_changes_under_review_are_replaced_only_by_a_success_or_make_the_next_run_skip(team, host):
    repository = host.repository(START)
    first = start(team, "daily", repository, "echo 2 > a", changes={"whenPending": "Replace"})
    team.changes(first, "PendingReview")
    failed = again(team, "daily", "echo 3 > a; exit 1")
    team.reaches(failed, "Failed")
    assert team.status(first)["changes"]["state"] == "PendingReview"
    last = again(team, "daily", "echo 4 > a")
    for run in (first, failed):
        assert team.changes(run, "Discarded")["message"] == f"Replaced by the run {last}."

    team.kube.patch("Automation", "daily", team.namespace, {"spec": {"changes": {"whenPending": "Skip"}}})
    skipped = team.start("daily")
    assert last in team.reaches(skipped, "Skipped", "ChangesPending")["message"]
    assert team.below(skipped, "Job") == []
    team.cli("apply", last, "--yes", "-m", "fix: Four")
    assert repository.git("log", "-1", "--format=%s") == b"fix: Four\n"


def test_ci_a_review_and_a_conflict_are_each_followed_up_once_until_the_limit(team, control_plane):
    agent = shell(
        'case "$(cat)" in *"conflicts with"*) grep -q "<<<<" a; echo resolved > a;; '
        '*"Use three"*) echo 3 > b;; '
        '*"unit is red"*) echo fixed > b;; *) echo 2 > a;; esac'
    )
    repository, follow_up = team.gitea.repository(START), {"ci": True, "reviews": True, "conflicts": True}
    changes = {"mode": "PullRequest", "pullRequest": {"followUp": follow_up | {"maxRounds": 3}}}
    with Chats() as chats:
        chat = chats.add("slack")
        team.kube.secret("chat", team.namespace, token=chat.secret)
        run = team.start(
            team.automation("tend", agent, repository, changes=changes, delivery=[chat.channel()])
        )
        team.changes(run, "Proposed")
        branch = repository.pull_requests()[0]["head"]["ref"]

        def arrives(path, text):
            eventually(lambda: repository.read(path, branch) == text, timeout=120)
            team.changes(run, "Proposed")

        repository.report_ci(branch, "unit", "failure", "unit is red")
        arrives("b", b"fixed\n")
        repository.ask_for_changes(1, repository.collaborator("writer"), "b", 1, "Use three")
        arrives("b", b"3\n")
        control_plane.restart_operator()
        repository.commit({"a": "theirs\n"})
        arrives("a", b"resolved\n")
        assert repository.git("rev-list", f"{branch}..main") == b""

        repository.report_ci(branch, "unit", "failure", "unit is red")
        assert (
            "maxRounds" in eventually(lambda: [each for each in chat.messages if "needs a person" in each])[0]
        )
    assert "Follow-up has stopped" in team.cli("inbox").stdout
    stored = team.kube.get("AutomationRun", run, team.namespace)
    assert (stored["status"]["turn"], stored["spec"].get("messages")) == (4, None)
    assert [each["notice"] for each in stored["status"]["deliveries"]].count("Attention") == 1


def crash_at_every_write(control_plane, until):
    """Kills the operator just before, and then just after, each write of a run's status."""
    with control_plane.operator_away(), Tripwire(control_plane.apiserver) as wire:
        # Each new leader marks the runs that wait for a session, and that is no progress.
        write = r'^PATCH \S+/automationruns/\S+/status\b(?!.*\{"status": \{"progress": \{"leader")'
        for crashes in range(100):
            if not control_plane.crash_at(wire, write, crashes % 2, until):
                return crashes
    raise AssertionError("The operator keeps writing and gets nowhere.")


@pytest.mark.timeout(900)
def test_no_crash_repeats_a_follow_up_or_leaves_two_pull_requests(team, control_plane):
    agent = shell('case "$(cat)" in *"unit is red"*) echo mended >> b;; *) echo $RANDOM$$ > a;; esac')
    repository = team.gitea.repository(START)
    changes = {"mode": "PullRequest", "whenPending": "Replace", "pullRequest": {"followUp": {"ci": True}}}
    first = team.start(team.automation("tend", agent, repository, changes=changes))
    team.changes(first, "Proposed")
    branch = repository.pull_requests()[0]["head"]["ref"]

    def state(run):
        return team.status(run).get("changes", {}).get("state")

    def is_mended():
        return b"mended" in repository.read("b", branch) and state(first) == "Proposed"

    with observer.Watch(team.kube, observer.RUNS) as runs, observer.Watch(team.kube, observer.JOBS) as jobs:
        repository.report_ci(branch, "unit", "failure", "unit is red")
        assert crash_at_every_write(control_plane, is_mended) > 4
        assert (repository.read("b", branch).count(b"mended"), team.status(first)["turn"]) == (1, 2)

        second = team.start("tend")
        assert crash_at_every_write(control_plane, lambda: state(first) == "Discarded") > 4
        team.changes(second, "Proposed")
        assert (observer.lifecycle_violations(runs), observer.repeated_turns(jobs)) == ([], [])
    assert team.status(first)["changes"]["replacedBy"] == second
    assert len(repository.pull_requests()) == 1


def test_a_fix_for_a_persons_pull_request_lands_on_its_branch_and_starts_no_run(team, host):
    repository = host.repository(START | {"AGENTS.md": "The team's rules.\n"})
    repository.commit({"a": "broken\n", "AGENTS.md": "The author's rules.\n"}, branch="feature")
    repository.add_pull("feature")
    repository.add_pull("feature", fork=True)
    agent = shell('grep -q broken a; echo fixed > a; cat "$AGENTROTA_INSTRUCTIONS"')
    team.kube.secret("signing", team.namespace, token=deliveries.SECRET)
    types = ["github.pull_request.opened", "github.pull_request.updated"]
    rules = [{"types": types, "secretRef": {"name": "signing"}, "cooldown": "0"}]
    team.automation("fix", agent, repository, changes={"target": "Subject"}, triggers={"events": rules})
    eventually(lambda: cached(team.kube, "automations", team.namespace))

    def event(number, action="opened"):
        values = {
            "repository.full_name": repository.path,
            "pull_request.head.repo.full_name": repository.path,
            "pull_request.head.sha": repository.head("feature"),
            "pull_request.number": number,
        }
        sent = deliveries.github("pull_request", deliveries.example("pull_request", action, values))
        path = f"/events/{team.namespace}/github"
        answer = team.release.gateway.public.post(path, headers=sent.headers, content=sent.body).json()
        return answer["runs"][0] if answer["runs"] else answer["ignored"][0]["run"]

    run, from_fork = event(1), event(2)
    assert team.reaches(run, "Succeeded")["summary"].endswith("The team's rules.")
    assert "comes from a fork" in team.reaches(from_fork, "Failed")["message"]
    team.reaches(team.start("fix"), "Skipped", "NoPullRequest")

    repository.commit({"c": "theirs\n"}, branch="feature")
    assert "has moved" in team.cli("apply", run, "--yes", check=False).stderr
    team.cli("apply", run, "--merge", "--yes")
    assert (contents(repository, "feature")["a"], contents(repository)["a"]) == ("fixed\n", "1\n")
    team.reaches(event(1, "synchronize"), "Skipped", "OwnCommit")


def test_a_follow_up_that_fails_its_checks_stays_out_of_the_pull_request(team):
    agent = shell('case "$(cat)" in *"unit is red"*) echo bad > a;; *) echo 2 > a;; esac')
    repository, verify = (
        team.gitea.repository(START),
        {"checks": [{"name": "a", "run": "grep 2 a"}], "retries": 0},
    )
    changes = {"mode": "PullRequest", "pullRequest": {"followUp": {"ci": True}}}
    run = team.start(team.automation("checked", agent, repository, changes=changes, verify=verify))
    team.changes(run, "Proposed")
    branch = repository.pull_requests()[0]["head"]["ref"]
    repository.report_ci(branch, "unit", "failure", "unit is red")
    assert team.reaches(run, "Failed", "ChecksFailed", turn=2)["changes"]["state"] == "PendingReview"
    assert repository.read("a", branch) == b"2\n"


def test_a_follow_up_that_changes_a_protected_path_waits_for_a_person(team):
    agent = shell('case "$(cat)" in *"unit is red"*) echo skipped > b;; *) echo 2 > a;; esac')
    repository = team.gitea.repository(START)
    changes = {"mode": "PullRequest", "protectedPaths": ["b"], "pullRequest": {"followUp": {"ci": True}}}
    run = team.start(team.automation("guarded", agent, repository, changes=changes))
    team.changes(run, "Proposed")
    branch = repository.pull_requests()[0]["head"]["ref"]
    repository.report_ci(branch, "unit", "failure", "unit is red")
    team.reaches(run, "Succeeded", turn=2)
    team.changes(run, "PendingReview")
    assert repository.read("b", branch) == b"1\n"
    hint = team.cli("diff", run).stderr.rpartition("Apply with: agentrota ")[2]
    assert "go around it" in team.cli("apply", run, check=False).stderr
    team.cli(*hint.split(), "--yes")
    assert (repository.read("b", branch), len(repository.pull_requests())) == (b"skipped\n", 1)
    assert repository.read("b") == b"1\n"
