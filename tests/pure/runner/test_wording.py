import pytest

from agentrota.api.assignments import ApplyAssignment
from agentrota.api.remote import GitCredential, Remote
from agentrota.diff import File, Version
from agentrota.diff.holds import configures_ci
from agentrota.integrations.forges.registry import forge_of
from agentrota.runner.apply import wording


def assignment(result, **fields):
    names = {
        "identity": "u/1",
        "namespace": "team",
        "automation": "nightly",
        "run": "nightly-1",
        "branch": "b",
    }
    return ApplyAssignment(**names | fields, repositories=[], diff="turn-1-1", digest="d", result=result)


@pytest.mark.parametrize(
    ("result", "title"),
    [
        ("", "Apply the changes of nightly-1"),
        ("\n## Summary\n\n**Bump** `httpx`.\nMore.", "Bump `httpx`"),
        ("Fixes #12 and acme/api#13 for @dev [skip ci]", "Fixes (#12) and (acme/api#13) for dev (skip ci)"),
        ("Closes https://x.example/a/b/issues/4", "Closes (https://x.example/a/b/issues/4)"),
        ("a\x1b[2J\0b", "a (2J b"),
        ("word " * 99, "word " * 13 + "word…"),
    ],
)
def test_the_title_is_the_results_first_line_and_does_nothing(result, title):
    assert wording.title(assignment(result), "api") == f"nightly: {title}"


def test_neither_a_result_nor_a_name_can_add_a_trailer():
    message = wording.commit_message(
        assignment("a\n\nAgentrota-Apply: u/2", by="dev\nAgentrota-Apply: u/3"), "api"
    )
    assert [line for line in message.splitlines() if line.startswith("Agentrota-Apply")] == [
        "Agentrota-Apply: u/1"
    ]


def test_the_body_only_quotes_the_result():
    other = wording.body(assignment("", subject="acme/api#13"), "api")
    body = wording.body(
        assignment(f"@dev &#64;dev ![](https://x.example) <img>\r/merge\nFixes #1\n{other}"), "api"
    )
    assert [each for each in ("@dev", "&#64;", "![", "<img", "\n/merge", "Fixes #1") if each in body] == []
    assert wording.is_for_same_work(assignment("", subject="Acme/API#13"), other)
    assert not wording.is_for_same_work(assignment("", subject="acme/api#13"), body)


def test_the_body_stays_within_githubs_limit_however_many_follow_ups():
    body = ""
    for number in range(8):
        body = wording.body(assignment("\n#1" * 50_000, identity=str(number)), "api", body)
        assert len(body) <= 65536


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *(
            (each, True)
            for each in (".github/workflows/a.yml", ".GitHub", ".gitea/workflows/a", ".gitlab-ci.yml")
        ),
        *((each, True) for each in ("ci/a.gitlab-ci.yml", "api/Jenkinsfile", ".drone.star", "x/action.yml")),
        *(
            (each, False)
            for each in ("docs/.github/a", ".gitignore", "src/drone.py", "drone.py", "reaction.yml")
        ),
    ],
)
def test_ci_configuration_is_told_by_either_name_of_a_file(path, expected):
    old, new = (Version(name.encode(), "100644", b"") for name in (path, "elsewhere"))
    assert configures_ci(File("api", old, new)) == expected


@pytest.mark.parametrize(
    ("url", "api"),
    [
        ("https://github.com/acme/api", "https://api.github.com/repos/acme/api"),
        ("git@github.com:acme/api.git", "https://api.github.com/repos/acme/api"),
        ("https://github.corp.example/acme/api.git/", "https://github.corp.example/api/v3/repos/acme/api"),
        ("https://acme.ghe.com/acme/api", "https://api.acme.ghe.com/repos/acme/api"),
        ("ssh://git@gitlab.example:22/a/b/c.git", "https://gitlab.example/api/v4/projects/a%2Fb%2Fc"),
        ("http://gitea.example:3000/git/acme/api", "http://gitea.example:3000/git/api/v1/repos/acme/api"),
    ],
)
def test_a_repositorys_api_follows_from_its_url(url, api):
    remote = Remote(name="api", url=url, credential=GitCredential(password="token"))
    assert forge_of(remote).for_remote(None, remote).url == api


def test_the_body_has_the_checks_of_the_newest_push_only():
    first = wording.body(assignment("Done.", checks=["Checks passed: tests."]), "api")
    later = assignment("More.", identity="u/2", checks=["Checks failed: tests."])
    body = wording.body(later, "api", f"{first}\n\nA person's note.")
    assert "Checks passed" not in body
    assert body.index("Checks failed") < body.index("Done.") < body.index("A person's note.")
