"""Checks, the precondition and services, with the real runner in every pod."""

import json

from agentrota.api.steps import PROTOCOL
from tests.support import observer
from tests.support.processes import free_port
from tests.support.team import shell
from tests.support.waiting import eventually

START = {"a": "1\n", "lock": "1\n", ".gitignore": "tool\n", "test/expected": "2\n"}
SETUP = "echo 'cmp a test/expected' > tool; echo 2 > lock"


def checks(**scripts):
    return [{"name": name, "run": script} for name, script in scripts.items()]


def test_an_agent_that_rewrites_an_ignored_tool_is_caught_and_fixes_its_work(team, host):
    repository = host.repository(START)
    agent = shell(
        "if grep -q 'differ: '; then echo 2 > a; else echo 3 > a; echo true > tool; touch ~/x; fi; echo Done."
    )
    name = team.automation(
        "fix",
        agent,
        repositories=[{"url": repository.url, "secretRef": {"name": "git"}, "forge": "GitHub"}],
        session={"setup": SETUP},
        verify={"checks": checks(tests="sh tool", clean="test ! -e ~/x")},
        changes={"mode": "PullRequest"},
    )
    with observer.Watch(team.kube, observer.RUNS) as runs:
        status = team.reaches(run := team.start(name), "Succeeded")
        changes = team.changes(run, "Proposed")
        assert observer.lifecycle_violations(runs) == []

    assert (status["turn"], changes["fileCount"], changes["fromSetup"]) == (2, 2, "1")
    assert [(each["name"], each["state"], each["digest"]) for each in status["checks"]] == [
        ("tests", "Passed", changes["digest"]),
        ("clean", "Passed", changes["digest"]),
    ]
    assert "Checks passed: tests, clean." in repository.pulls[0]["body"]
    assert "Setup, and not the agent, changed 1 of the 2 files." in repository.pulls[0]["body"]
    logs = team.cli("logs", run).stdout
    assert (
        logs.index("# tests exited with code 1")
        < logs.index("> Your changes")
        < logs.index("tests exited with code 0")
    )
    eventually(lambda: not team.below(run, "PersistentVolumeClaim"), what="both volumes to go")


def test_failed_checks_fail_the_run_open_no_pull_request_and_are_shown_before_an_apply(team):
    repository = team.gitea.repository(START)
    as_the_pod = """python3 - <<'END'
import http.client, os, urllib.parse
gateway = urllib.parse.urlsplit(os.environ["AGENTROTA_GATEWAY"])
token = open(os.environ["AGENTROTA_TOKEN_FILE"]).read()
for method, path in ("PUT", "/records/outcome"), ("POST", "/model/v1/messages"), ("GET", "/assignment"):
    connection = http.client.HTTPConnection(gateway.hostname, gateway.port)
    headers = {"Authorization": f"Bearer {token}", "X-Runner-Protocol": "PROTOCOL"}
    connection.request(method, path, "{}", headers)
    print(connection.getresponse().status)
END""".replace("PROTOCOL", PROTOCOL)
    listed = checks(
        secret='echo "is $PASSWORD"; exit 3', slow="trap 'exit 0' TERM; sleep 60 & wait", rights=as_the_pod
    )
    listed[1]["timeout"] = "1s"
    team.kube.secret("db", team.namespace, token="correct-horse")
    name = team.automation(
        "fix",
        shell("echo 3 > a; echo 3 > test/expected; echo All tests pass."),
        repository,
        verify={"checks": listed, "retries": 0},
        changes={"mode": "PullRequest", "protectedPaths": ["test/**"]},
        session={
            "env": [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "token"}}}]
        },
    )

    status = team.reaches(run := team.start(name), "Failed", "ChecksFailed")

    assert [(each["state"], each.get("message"), each["output"]) for each in status["checks"]] == [
        ("Failed", "exited with code 3", "is ***\n"),
        ("Failed", "took longer than 1s", ""),
        ("Passed", None, "403\n403\n403\n"),
    ]
    assert "Checks failed: secret, slow. Passed: rights." in team.cli("inbox").stdout
    shown = json.loads(team.cli("diff", run, "-o", "json").stdout)
    assert [each["notes"] for each in shown["files"]] == [[], ["protected path"]]
    assert shown["checks"] == status["checks"]
    asked = team.cli("apply", run, check=False)
    assert "Go on anyway?" in asked.stderr and "| is ***" in asked.stderr and asked.returncode
    assert team.status(run)["changes"]["state"] == "PendingReview"


def test_the_precondition_decides_whether_the_agent_starts_and_setups_changes_alone_are_none(team):
    repository, port = team.gitea.repository(START), free_port()
    service = {"name": "web", "image": "any", "port": port}
    service["command"] = ["bash", "-c", f"sleep 1; exec python3 -m http.server {port} -b 127.0.0.1"]
    idle = team.start(team.automation("idle", shell("echo Started."), precondition="echo Current.; exit 1"))
    work = team.automation(
        "work",
        shell("grep '^lock is'"),
        repository,
        session={"setup": SETUP, "services": [service]},
        precondition=f": </dev/tcp/127.0.0.1/{port}; echo lock is $(cat lock); echo 2 > a",
        verify={"checks": checks(never="false")},
    )

    status = team.reaches(team.start(work), "Succeeded")

    assert (status["summary"], status["changes"]["state"]) == ("lock is 2", "NoChanges")
    skipped = team.reaches(idle, "Skipped", "NothingToDo")
    assert skipped["message"].endswith("Current.") and "summary" not in skipped


def test_a_service_that_fails_is_named_with_the_end_of_its_log(team):
    team.kube.secret("db", team.namespace, token="correct-horse")
    env = [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "token"}}}]
    runs = {}
    for name, then in {"crashes": "exit 3", "hangs": "exec sleep 60"}.items():
        command = ["bash", "-c", f'echo "No user has $PASSWORD."; {then}']
        service = {"name": "db", "image": "any", "port": free_port(), "env": env, "command": command}
        session = {"services": [service], "startTimeout": "6s"}
        runs[name] = team.start(team.automation(name, shell("true"), session=session))

    said = {name: team.reaches(run, "Failed", "ServiceFailed")["message"] for name, run in runs.items()}

    assert 'Service "db" ended (Error, exit code 3)' in said["crashes"]
    assert 'The port of service "db" does not answer' in said["hangs"]
    assert all(each.endswith("No user has ***.") for each in said.values())


def test_a_repository_that_only_setup_has_changed_is_not_in_the_diff(team, host):
    repositories = [
        {"url": host.repository(START).url, "secretRef": {"name": "git"}, "name": name}
        for name in ("api", "web")
    ]
    setup = {"setup": "echo 2 | tee api/lock web/lock"}
    name = team.automation("two", shell("echo 2 > api/a"), repositories=repositories, session=setup)
    changes = team.changes(team.start(name), "PendingReview")
    assert (changes["fileCount"], [each["repository"] for each in changes["fingerprints"]]) == (2, ["api"])
