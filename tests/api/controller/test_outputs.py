"""Proposals, files, inputs and subjects through the whole product. Gitea sends its own events."""

import json

import pytest
from playwright.sync_api import expect

from tests.support import deliveries
from tests.support.browser import accessibility_problems, press
from tests.support.chats import Chats
from tests.support.console import console_of
from tests.support.deciding import OBEDIENT, START, decide, follow_up
from tests.support.gateway import cached
from tests.support.team import shell
from tests.support.waiting import eventually
from tests.support.worktrees import git


@pytest.fixture
def repository(team):
    return team.gitea.repository(START)


def listen(team, repository, name, agent, *rules, **spec):
    if not team.kube.list("Automation", team.namespace):
        team.kube.secret("signing", team.namespace, token=deliveries.SECRET)
        repository.send_events_to(
            f"{team.release.public_url}/events/{team.namespace}/gitea", deliveries.SECRET
        )
    rules = [{"secretRef": {"name": "signing"}, "cooldown": "0", **each} for each in rules]
    team.automation(name, agent, repository, triggers={"events": rules}, **spec)
    count = len(team.kube.list("Automation", team.namespace))
    eventually(lambda: len(cached(team.kube, "automations", team.namespace)) == count)


def nth_run(team, automation, number):
    return eventually(lambda: team.runs(automation)[number - 1], what=f"run {number} of {automation}")


def states(team, run):
    return {each["name"]: each["state"] for each in team.status(run).get("outputs", ())}


def shown(repository, branch="feature"):
    status = repository.api("GET", f"/commits/{repository.head(branch)}/status")["statuses"]
    assert status
    return status[0]["status"], status[0]["description"]


def comments(repository, number=1):
    return [each["body"].splitlines()[-1] for each in repository.api("GET", f"/issues/{number}/comments")]


def by_hand(team, automation, *flags):
    return team.cli("run", automation, *flags).stdout.strip()


def test_a_pull_request_is_reviewed_and_a_writer_asks_again_with_a_command(team, repository):
    work = """
        case "$(cat)" in *"and crash"*) exit 1;; *"only the tests"*) said=Again;; *) said=First;; esac
        agentrota-session comment "$said for $AGENTROTA_NUMBER, @reader"
        agentrota-session review Summary --line a:1 'Why two?'
    """
    outputs = {"review": {"approval": "Automatic"}, "comment": {"approval": "Automatic"}, "status": {}}
    command = {"types": ["gitea.comment.created"], "when": {"command": "/review"}}
    listen(
        team,
        repository,
        "review",
        shell(work),
        {"types": ["gitea.pull_request.opened"]},
        command,
        outputs=outputs,
    )
    listen(team, repository, "echo", shell("true"), {"types": ["gitea.comment.created", "gitea.ci.passed"]})
    writer, reader = repository.collaborator("writer"), repository.collaborator("reader", "read")
    repository.open_pull({"a": "2\n"}, headers=writer)

    first = nth_run(team, "review", 1)
    eventually(lambda: shown(repository) == ("success", "The run has finished"))
    assert states(team, first) == {"comment-1": "Posted", "review-1": "Posted"}
    (review,) = repository.api("GET", "/pulls/1/reviews")
    assert (review["state"], review["comments_count"]) == ("COMMENT", 1)
    assert team.status(first)["outputs"][1]["url"] == review["html_url"]
    assert repository.api("GET", "/notifications", headers=reader) == []

    repository.api("POST", "/issues/1/comments", {"body": "/reviewer"}, headers=writer)
    repository.api("POST", "/issues/1/comments", {"body": "/review"}, headers=reader)
    assert "write access" in team.reaches(nth_run(team, "review", 2), "Skipped", "Stranger")["message"]
    repository.api("POST", "/issues/1/comments", {"body": "/Review\r\nonly the tests"}, headers=writer)
    eventually(lambda: comments(repository)[0] == "Again for 1, @\u2060reader")
    eventually(lambda: shown(repository)[0] == "success")
    repository.api("POST", "/issues/1/comments", {"body": "/review and crash"}, headers=writer)
    eventually(lambda: shown(repository) == ("failure", "The run did not finish: AgentFailed"))

    assert len(comments(repository)) == 5
    # Only the four comments by people started a run.
    triggers = [
        team.kube.get("AutomationRun", run, team.namespace)["spec"]["trigger"] for run in team.runs("echo")
    ]
    assert sorted(each["data"]["event_actor"] for each in triggers) == [
        "reader",
        "writer",
        "writer",
        "writer",
    ]


def test_triage_labels_at_once_and_its_issues_are_decided_one_by_one_and_start_no_run(team, repository):
    for name in ("bug", "triage"):
        repository.api("POST", "/labels", {"name": name, "color": "#ffffff"})
    work = "s=agentrota-session; $s labels bug; $s issue One 1; $s issue Two 2; $s comment Thanks"
    outputs = {
        "labels": {"allow": ["bug"], "approval": "Automatic"},
        "issue": {"max": 2, "labels": ["triage"]},
        "comment": {},
    }
    rule = {"types": ["gitea.issue.opened", "gitea.issue.labeled"]}
    listen(team, repository, "triage", shell(work), rule, outputs=outputs, changes={"mode": "Ignore"})
    writer = repository.collaborator("writer")
    repository.api("POST", "/issues", {"title": "It breaks"}, headers=writer)
    run = nth_run(team, "triage", 1)
    team.reaches(nth_run(team, "triage", 2), "Skipped", "OwnLabel")

    assert f"Comment on {repository.path}#1" in team.cli("inbox").stdout
    diff = team.cli("diff", run)
    assert "issue-2  Issue in" in diff.stdout and team.status(run)["reviewDigest"] in diff.stderr
    assert (
        "these do: issue-1, issue-2, comment-1"
        in team.cli("apply", run, "--proposal", "x", check=False).stderr
    )
    assert "Posted issue-2: http" in team.cli("apply", run, "--proposal", "issue-2", "--yes").stdout
    team.cli("discard", run, "--proposal", "issue", "--yes")
    assert comments(repository) == []
    team.cli("apply", run, "--yes")
    assert states(team, run) == {
        "labels-1": "Posted",
        "issue-1": "Discarded",
        "issue-2": "Posted",
        "comment-1": "Posted",
    }
    assert "No proposal waits" in team.cli("apply", run, "--yes", check=False).stderr
    eventually(lambda: team.status(run)["progress"]["settled"])

    # What a person does with the filed issue starts a run. Its filing did not.
    repository.api("POST", "/issues/2/labels", {"labels": ["bug"]}, headers=writer)
    third = team.kube.get("AutomationRun", nth_run(team, "triage", 3), team.namespace)["spec"]["trigger"]
    assert (third["subject"], third["data"]["event_actor"]) == (f"{repository.path}#2", "writer")


def test_our_label_beside_a_persons_starts_no_run(team, repository):
    for name in ("bug", "triage"):
        repository.api("POST", "/labels", {"name": name, "color": "#ffffff"})
    rule = {"types": ["gitea.issue.labeled"], "when": {"labels": ["triage"]}}
    outputs = {"labels": {"allow": ["bug"], "approval": "Automatic"}}
    listen(team, repository, "triage", shell("agentrota-session labels bug"), rule, outputs=outputs)
    repository.api("POST", "/issues", {"title": "It breaks"})
    repository.api(
        "POST", "/issues/1/labels", {"labels": ["triage"]}, headers=repository.collaborator("writer")
    )
    team.reaches(nth_run(team, "triage", 2), "Skipped", "OwnLabel")


def test_an_earlier_runs_comment_does_not_overwrite_a_later_ones(team, repository):
    repository.api("POST", "/issues", {"title": "It breaks"})
    spec = {"prompt": "do:agentrota-session comment {{inputs.text}}", "inputs": [{"name": "text"}]}
    team.automation("say", OBEDIENT, repository, outputs={"comment": {}}, **spec)
    runs = {}
    for text in ("Old", "New"):
        runs[text] = by_hand(team, "say", "--subject", "1", "-i", f"text={text}")
        team.reaches(runs[text], "Succeeded")

    team.cli("apply", runs["New"], "--yes")
    assert f"the later run {runs['New']}" in team.cli("apply", runs["Old"], "--yes", check=False).stderr
    assert comments(repository) == ["New"]


def test_the_end_of_a_pull_request_on_gitea_starts_a_run(team, repository):
    repository.open_pull({"a": "2\n"})
    for end in ("closed", "merged"):
        listen(
            team,
            repository,
            end,
            shell('echo "$AGENTROTA_REPOSITORY"'),
            {"types": [f"gitea.pull_request.{end}"]},
        )
    for state in ("closed", "open"):
        repository.api("PATCH", "/pulls/1", {"state": state})
    assert team.reaches(nth_run(team, "closed", 1), "Succeeded")["summary"] == repository.path
    eventually(lambda: repository.api("GET", "/pulls/1")["mergeable"])
    repository.api("POST", "/pulls/1/merge", {"Do": "merge"})
    team.reaches(nth_run(team, "merged", 1), "Succeeded")
    assert len(team.runs("closed")) == 1


def test_a_draft_that_is_ready_and_its_approval_on_gitea_each_start_a_run(team, repository):
    repository.open_pull({"a": "2\n"})
    repository.api("PATCH", "/pulls/1", {"title": "WIP: A change"})
    for name, kind in (("ready", "pull_request.ready_for_review"), ("approved", "review.approved")):
        listen(team, repository, name, shell('echo "$AGENTROTA_NUMBER"'), {"types": [f"gitea.{kind}"]})
    for title in ("WIP: Another title", "A change"):
        repository.api("PATCH", "/pulls/1", {"title": title})
    writer = repository.collaborator("writer")
    repository.ask_for_changes(1, writer, "a", 1, "Why two?")
    repository.api("POST", "/pulls/1/reviews", {"event": "APPROVED"}, headers=writer)
    for name in ("ready", "approved"):
        assert team.reaches(nth_run(team, name, 1), "Succeeded")["summary"] == "1"
        assert len(team.runs(name)) == 1


def test_a_command_on_github_needs_the_write_access_that_its_api_reports(team, host):
    repository = host.repository(START)
    team.kube.secret("signing", team.namespace, token=deliveries.SECRET)
    rule = {"types": ["github.comment.created"], "secretRef": {"name": "signing"}, "cooldown": "0"}
    triggers = {"events": [rule | {"when": {"command": "/review"}}]}
    team.automation("review", shell("grep -om1 'only the tests'"), repository, triggers=triggers)
    eventually(lambda: cached(team.kube, "automations", team.namespace))

    def comment(login, association):
        values = {
            "repository.full_name": repository.path,
            "sender.login": login,
            "comment.user.login": login,
            "comment.author_association": association,
            "comment.body": "/review only the tests",
        }
        sent = deliveries.github("issue_comment", deliveries.example("issue_comment", "created", values))
        path = f"/events/{team.namespace}/github"
        team.release.gateway.public.post(path, headers=sent.headers, content=sent.body).raise_for_status()

    # The association says that one who may only read is a member, and hides a private member who may write.
    comment("reader", "MEMBER")
    assert "write access" in team.reaches(nth_run(team, "review", 1), "Skipped", "Stranger")["message"]
    comment("writer", "NONE")
    eventually(
        lambda: [run for run in team.runs("review") if team.status(run).get("summary") == "only the tests"]
    )


def test_failed_ci_on_gitea_finds_its_pull_request(team, repository):
    repository.open_pull({"a": "2\n"})
    listen(team, repository, "fix", shell('echo "$AGENTROTA_SUBJECT"'), {"types": ["gitea.ci.failed"]})
    repository.report_ci("feature", "unit", "failure")
    assert team.reaches(nth_run(team, "fix", 1), "Succeeded")["summary"] == f"{repository.path}#1"


def test_a_pull_request_that_a_reader_pushes_without_a_branch_counts_as_a_fork(team, repository, tmp_path):
    types = ["gitea.pull_request.opened", "gitea.pull_request.updated"]
    listen(team, repository, "own", shell("true"), {"types": types})
    listen(team, repository, "all", shell("true"), {"types": types, "when": {"forks": True}})
    token = repository.collaborator("reader", "read")["Authorization"].split()[1]
    git(tmp_path, "clone", "-q", repository.url.replace("//", f"//reader:{token}@"), "clone")
    for number in (1, 2):
        git(tmp_path / "clone", "commit", "-q", "--allow-empty", "-m", "Mine")
        git(tmp_path / "clone", "push", "-q", "origin", "HEAD:refs/for/main/topic")
        team.reaches(nth_run(team, "all", number), "Succeeded")
    assert team.runs("own") == []


def test_the_digest_covers_the_proposals_and_a_comment_waits_for_its_files(team, repository, control_plane):
    repository.api("POST", "/issues", {"title": "Fix a"})
    script = "echo 2 > a; agentrota-session comment Fixed"
    team.automation("fix", OBEDIENT, repository, prompt=f"do:{script}", outputs={"comment": {}})
    run = by_hand(team, "fix", "--subject", f"{repository.url.removesuffix('.git')}/issues/1")
    reviewed = team.reaches(run, "Succeeded")["reviewDigest"]
    assert "covers only the diff" in decide(team, run, action="Apply", all=True)["message"]

    follow_up(team, run, "agentrota-session comment Something else")
    assert (
        "a later turn changed it" in team.cli("apply", run, "--digest", reviewed, "--yes", check=False).stderr
    )

    repository.commit({"a": "theirs\n"})
    assert "Conflict" in team.cli("apply", run, "--yes", check=False).stderr
    assert (comments(repository), states(team, run)) == ([], {"comment-1": "Pending"})
    team.cli("apply", run, "--overwrite", "--files-only", "--yes")
    assert (repository.read("a"), comments(repository)) == (b"2\n", [])

    team.kube.patch(
        "Secret",
        "git",
        team.namespace,
        {"stringData": {"password": team.gitea.new_token("write:repository")}},
    )
    assert "write:issue" in team.cli("apply", run, "--yes", check=False).stderr
    assert "comment-1: " in team.cli("inbox").stdout
    team.kube.patch("Secret", "git", team.namespace, {"stringData": team.gitea.https_secret()})
    with control_plane.operator_away():
        team.cli("apply", run, "--yes", "--wait", "0")
    eventually(lambda: comments(repository) == ["Something else"])


def test_a_post_whose_answer_is_lost_as_the_operator_dies_is_not_repeated(team, host, control_plane):
    repository = host.repository(START)
    repository.commit({"a": "2\n"}, branch="feature")
    pull = repository.add_pull("feature")
    work = "agentrota-session review Summary --line a:1 Why; agentrota-session issue One 1"
    team.automation("review", shell(work), repository, outputs={"review": {}, "issue": {}})
    team.reaches(run := by_hand(team, "review", "--subject", "1"), "Succeeded")

    host.lose_api_answers = 2
    team.cli("apply", run, "--yes", "--wait", "0")
    eventually(lambda: pull["reviews"])
    control_plane.operator.stop(9)
    control_plane.restart_operator()

    eventually(lambda: set(states(team, run).values()) == {"Posted"})
    assert (len(pull["reviews"]), len(pull["line_posts"]), len(repository.issues)) == (1, 1, 1)


def test_unfinished_work_is_not_posted_by_itself_and_a_later_run_replaces_it(team, repository):
    repository.open_pull({"a": "2\n"})
    spec = {
        "prompt": "do:agentrota-session comment {{inputs.text}}; {{inputs.then}}",
        "inputs": [
            {"name": "text", "required": True},
            {"name": "then", "default": "true", "choices": ["true", "false"]},
        ],
        "outputs": {"comment": {"approval": "Automatic"}, "status": {}},
        "changes": {"whenPending": "Replace"},
    }
    team.automation("say", OBEDIENT, repository, **spec)
    failed = team.cli(
        "run", "say", "--subject", "#1", "-i", "text=Half", "-i", "THEN=False", check=False
    ).stdout.strip()
    team.reaches(failed, "Failed", "AgentFailed")
    assert "has not finished" in team.cli("diff", failed).stderr and comments(repository) == []

    by_hand(team, "say", "--subject", "1", "--input", "text=Whole")
    eventually(lambda: states(team, failed) == {"comment-1": "Discarded"})
    eventually(lambda: shown(repository)[0] == "success")
    assert comments(repository) == ["Whole"]
    again = team.kube.get(
        "AutomationRun", team.cli("retry", failed, check=False).stdout.strip(), team.namespace
    )
    assert (again["spec"]["inputs"]["text"], again["spec"]["trigger"]["subject"]) == (
        "Half",
        f"{repository.path}#1",
    )


def test_an_undecided_proposal_skips_the_next_run_as_undecided_files_do(team, repository):
    repository.open_pull({"a": "2\n"})
    spec = {"outputs": {"comment": {}}, "changes": {"whenPending": "Skip"}}
    team.automation("say", shell("agentrota-session comment Hello"), repository, **spec)
    team.reaches(first := by_hand(team, "say", "--subject", "1"), "Succeeded")

    team.cli("run", "say", "--subject", "1", check=False)
    (skipped,) = set(team.runs("say")) - {first}
    assert first in team.reaches(skipped, "Skipped", "ChangesPending")["message"]

    team.cli("discard", first, "--yes")
    team.reaches(by_hand(team, "say", "--subject", "1"), "Succeeded")


def test_wrong_inputs_and_subjects_are_refused_with_the_cause(team, repository):
    inputs = [{"name": "env", "required": True, "choices": ["staging"]}, {"name": "note"}]
    session = {"env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "model", "key": "token"}}}]}
    team.automation("deploy", shell("true"), repository, inputs=inputs, session=session)
    for flags, cause in {
        "": '"env" is required. Give one of: staging',
        "-i env=prod": 'cannot be "prod"',
        "-i env=staging -i nte=x": 'no input "nte" (the Automation has: env, note)',
        "-i env=staging -i note=print-the-key": "only someone who may read Secrets",
        "-i env=staging --subject acme/other#1": "not one of spec.repositories",
        "-i env=staging --subject 99": "#99 cannot be read",
    }.items():
        done = team.cli("run", "deploy", *flags.split(), check=False)
        assert done.returncode and cause in done.stderr, flags
    assert '"env" is required' in team.reaches(team.start("deploy"), "Failed", "InvalidInput")["message"]

    spec = {
        "automationRef": {"name": "deploy"},
        "inputs": {"env": "staging", "note": "x"},
        "secretAccess": "Full",
    }
    manifest = {"kind": "AutomationRun", "metadata": {"generateName": "deploy-"}, "spec": spec}
    with pytest.raises(Exception, match="may not read Secrets"):
        team.person("manager").create(manifest, team.namespace)
    team.reaches(team.kube.create(manifest, team.namespace)["metadata"]["name"], "Succeeded")


def test_attached_files_outlive_the_volume_and_are_linked_from_a_message(team, tmp_path):
    script = "echo a > r.csv; head -c 3M /dev/zero > z; for f in *; do agentrota-session attach $f; done"
    with Chats() as chats:
        chat = chats.add("slack")
        team.kube.secret("chat", team.namespace, token=chat.secret)
        run = team.start(
            team.automation("report", OBEDIENT, prompt=f"do:{script}", delivery=[chat.channel()])
        )
        assert f"/{run}/files/r.csv" in json.dumps(eventually(lambda: chat.messages))
    eventually(lambda: not team.below(run, "PersistentVolumeClaim"))
    follow_up(team, run, "printf 'c,d' > r.csv; agentrota-session attach r.csv")

    team.cli("download", run, "--to", folder := tmp_path / "new" / "out", by=team.person("viewer"))
    assert {each.name: each.read_bytes() for each in folder.iterdir()} == {
        "r.csv": b"c,d",
        "z": bytes(3 << 20),
    }
    assert "already has r.csv" in team.cli("download", "report", "--to", folder, check=False).stderr


def test_in_the_console(team, repository, tmp_path):
    repository.open_pull({"a": "2\n"})
    work = """
        s=agentrota-session; echo "$AGENTROTA_INPUT_TONE" > b; echo '<script>alert(1)</script>' > ~/p
        $s attach ~/p --name page.html
        $s comment '<b>Bold</b>'; $s review Summary --line a:1 'Why two?'; $s issue One 1
    """
    inputs = [{"name": "tone", "required": True, "choices": ["kind", "curt"]}]
    team.automation(
        "review", shell(work), repository, inputs=inputs, outputs={"comment": {}, "review": {}, "issue": {}}
    )
    with console_of(team.person("manager", "approver"), tmp_path) as page:
        page.get_by_role("link", name="Automations", exact=True).click()
        page.get_by_role("button", name="Run now").click()
        page.get_by_label("tone").select_option("curt")
        page.get_by_label("Issue or pull request").fill("1")
        page.get_by_role("dialog").get_by_role("button", name="Run now").click()

        page.get_by_role("link", name="page.html", exact=True).click()
        expect(page.locator("pre")).to_have_text("<script>alert(1)</script>")
        assert accessibility_problems(page) == []
        got = page.request.get(f"{page.url}/download")
        assert (got.headers["content-type"], got.headers["content-disposition"][:10]) == (
            "application/octet-stream",
            "attachment",
        )
        page.go_back()
        page.get_by_role("link", name="Review the proposals").click()
        expect(page.get_by_role("region", name="review-1")).to_contain_text("a:1")
        expect(page.get_by_role("region", name="comment-1")).to_contain_text("<b>Bold</b>")
        assert accessibility_problems(page) == []

        other_tab = page.context.new_page()
        other_tab.goto(page.url)
        press(page, "Discard issue-1", "Discard")
        press(other_tab, "Apply all", "Apply")
        expect(other_tab.get_by_role("main")).to_contain_text('No proposal "issue-1" waits')

        page.get_by_role("button", name="Apply all").click()
        page.get_by_role("dialog").get_by_label("Also post comment-1").uncheck()
        page.get_by_role("dialog").get_by_role("button", name="Apply").click()
        expect(page.get_by_role("region", name="review-1")).to_contain_text("Posted")
        assert (repository.read("b"), comments(repository)) == (b"curt\n", [])
        press(page, "Post the proposals", "Post")
        expect(page.get_by_role("region", name="comment-1")).to_contain_text("Posted")
