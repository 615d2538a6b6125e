"""session.cache, and shallow and sparse checkouts, through real pods' processes, the gateway and Gitea."""

import json

from tests.support.deciding import OBEDIENT, follow_up

FILES = {"lock": "1\n", "api/a": "1\n", "web/b": "1\n", ".gitignore": "modules\n"}
# What it installs differs each time, which shows whether it ran.
SESSION = {"setup": "mkdir modules; echo $RANDOM$RANDOM > modules/id", "cache": {"keyFiles": ["lock"]}}
REPORT = {"type": "Command", "command": ["sh", "-c", "cat modules/id api/a; echo spoiled > modules/id"]}


def run_once(team, automation):
    status = team.reaches(team.start(automation), "Succeeded")
    (warm,) = (each for each in status["conditions"] if each["type"] == "WarmStart")
    return (*status["summary"].split(), warm["status"] == "True" or warm["message"])


def snapshots(team):
    listed = json.loads(team.cli("cache", "list", "-o", "json").stdout)["snapshots"]
    return sorted((each["automation"], each["content"].partition("-")[0]) for each in listed)


def test_a_run_starts_from_what_setup_left_and_never_from_what_an_agent_or_another_automation_did(team):
    repository = team.gitea.repository(FILES)
    for name in ("job", "other"):
        team.automation(name, REPORT, repository, session=SESSION)
    installed, _, cause = run_once(team, "job")
    assert "Setup ran: the cache has no snapshot that fits." in cause

    repository.commit({"api/a": "2\n"})
    assert run_once(team, "job") == (installed, "2", True)
    assert run_once(team, "other")[0] != installed
    assert len(snapshots(team)) == 4

    team.cli("cache", "clear", "other")
    assert snapshots(team) == [("job", "repository"), ("job", "setup")]
    assert team.cli("cache", "clear", "job", by=team.person("viewer"), check=False).returncode == 1

    team.kube.patch("Secret", "git", team.namespace, {"stringData": {"password": "revoked"}})
    team.reaches(team.start("job"), "Failed", "CheckoutFailed")


def test_a_cold_start_is_reported_before_the_script_runs(team):
    session = {"setup": "exit 1", "cache": {}}
    run = team.start(team.automation("job", REPORT, team.gitea.repository(FILES), session=session))
    conditions = team.reaches(run, "Failed", "CheckoutFailed")["conditions"]
    assert [each["status"] for each in conditions if each["type"] == "WarmStart"] == ["False"]


def test_a_shallow_and_sparse_checkout_is_reviewed_and_applied_like_any_other(team):
    repository = team.gitea.repository(FILES)
    repository.commit({"api/a": "2\n"})
    entry = {"url": repository.url, "secretRef": {"name": "git"}, "depth": 1, "paths": ["./api/"]}
    script = "test ! -e web; test $(git rev-list --count HEAD) = 1; echo 3 > api/a; git commit -qam Edit"
    run = team.start(team.automation("job", OBEDIENT, prompt=f"do:{script}", repositories=[entry]))
    assert team.changes(run, "PendingReview")["fileCount"] == 1

    follow_up(team, run, "mkdir docs; echo new > docs/c")
    repository.commit({"web/b": "theirs\n"})
    team.cli("apply", run, "--yes")

    assert [repository.read(path) for path in ("api/a", "docs/c", "web/b")] == [b"3\n", b"new\n", b"theirs\n"]
