"""What a kubectl user expects: completion, describe, watching, selectors and a pager."""

import os
import signal

from tests.support.command import on_a_terminal
from tests.support.console import changed, history, hours
from tests.support.waiting import eventually


def test_tab_completes_names_from_the_cluster(project, admin):
    project.automation()
    run = project.run()

    def offered(line, **env):
        words = {"COMP_WORDS": f"agentrota {line}", "COMP_CWORD": len(line.split())}
        return admin(env={"_AGENTROTA_COMPLETE": "complete_bash", **words, **env}).out.split()

    eventually(lambda: offered("logs ni") == ["nightly", run.name])
    assert offered("apply ni") == [run.name]
    assert offered("pause ni") == ["nightly"]
    assert offered("-n default pause ni") == []
    assert offered(f"list -n {project.namespace[:-1]}") == [project.namespace]
    words = {"_TYPER_COMPLETE_ARGS": "agentrota pause ni", "_TYPER_COMPLETE_FISH_ACTION": "get-args"}
    for shell in ("zsh", "fish"):
        assert "nightly" in admin(env={"_AGENTROTA_COMPLETE": f"complete_{shell}", **words}).out
    assert offered("pause ni", KUBECONFIG="/nowhere") == []


def test_describe_shows_an_automation_or_a_run(project, admin):
    project.automation(status={"history": history("nightly", ["Failed"])}, schedule="daily at 9")
    run = project.run(costUSD=0.015, tokens={"input": 1200, "output": 30}, result="All tidy.")
    shown = " ".join(admin("describe", "nightly").out.split())
    assert "Starts: daily at 9" in shown and "Prompt: Tidy up." in shown and "nightly-00000 Failed" in shown
    shown = " ".join(admin("describe", run.name).out.split())
    assert "Tokens: 1,200 in, 30 out Cost: $0.015, no limit" in shown and "Result: All tidy." in shown
    assert admin("list", "-o", "wide").rows[0]["COST"] == "$0.25"
    assert 'no namespace "taem"' in admin.refused("runs", "-n", "taem")


def test_runs_can_be_limited_widened_and_watched(project, admin):
    run = project.run(phase="Running")
    project.run()
    (row,) = admin("runs", "--limit", "1", "-o", "wide").rows
    assert (row["TURNS"], row["AGENT"], row["COST"]) == ("1", "Claude Code, default model", "$0.42")
    watching = admin.start("runs", "-w")
    eventually(lambda: "Running" in watching.so_far())
    run.status(phase="Failed")
    eventually(lambda: "Failed" in watching.so_far())
    os.kill(watching.process.pid, signal.SIGINT)
    lines = watching.finish().out.splitlines()
    assert len(lines) == 4 and lines[3].index("Failed") == lines[0].index("PHASE")


def test_pause_and_resume_take_several_names_or_a_selector(project, admin):
    for name in "abc":
        project.automation(name)
    project.label("b", labels={"team": "api"})
    assert 'no Automation "x"' in admin.refused("pause", "a", "x", "b")
    admin("resume", "-l", "team=api")
    assert [project.spec(name).get("suspend") for name in "abc"] == [True, False, None]
    assert "matches team=web" in admin.refused("pause", "-l", "team=web")
    assert admin("pause", check=False).code == 2


def test_diff_uses_the_pager_on_a_terminal_and_its_hint_comes_last(project, admin):
    run = project.run(files=[changed("a", None, "new line\n")])
    env = {"PAGER": "sed s/^/paged:/"}
    with on_a_terminal("diff", run.name, kubeconfig=admin.kubeconfig, **env) as terminal:
        assert "paged:\x1b[32m+new line" in terminal.shows("Apply with").partition("Apply with")[0]
    with on_a_terminal(
        "-c",
        f"agentrota diff {run.name} | (read -r first; sleep 0.3; cat)",
        kubeconfig=admin.kubeconfig,
        name="bash",
    ) as terminal:
        assert "+new line" in terminal.shows("Apply with").partition("Apply with")[0]


def test_the_inbox_has_pull_requests_usage_limits_and_refused_pushes(project, admin):
    pulls = [{"repository": "api", "number": 7, "url": "https://git.example.com/7"}]
    project.run("a", changes={"state": "Proposed", "fileCount": 1, "pullRequests": pulls})
    project.run("b", phase="Waiting", reason="UsageLimit", message=f"It goes on at {hours(2)}.")
    refused = {"state": "PendingReview", "fileCount": 1, "message": "The branch is protected."}
    project.run("c", changes=refused, decisions=[{"state": "Refused"}])
    needs = admin("inbox", "-o", "json").data["needs"]
    assert [each["kind"] for each in needs] == ["Review", "PullRequest", "UsageLimit"]
    shown = admin("inbox").out
    assert "Not pushed: The branch is protected." in shown and pulls[0]["url"] in shown
