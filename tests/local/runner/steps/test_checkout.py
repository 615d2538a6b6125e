import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from agentrota.api.remote import Base
from agentrota.diff.files import lfs_pointer
from agentrota.runner.diffs import changes
from agentrota.runner.turn import instructions
from tests.support.model import Model
from tests.support.pods import BRANCH, remote
from tests.support.processes import free_port


def git(gitea, pods, *arguments, name="api"):
    return gitea.git(*arguments, cwd=pods.layout.work / name).decode().strip()


def everything_left(pods):
    return b"".join(path.read_bytes() for path in pods.folder.rglob("*") if path.is_file())


def add_submodule(repository, other, url, path="vendor/lib"):
    with repository.editing() as clone:
        repository.gitea.git("submodule", "add", other.url, path, cwd=clone)
        repository.gitea.git("config", "-f", ".gitmodules", f"submodule.{path}.url", url, cwd=clone)


def test_a_private_repository_is_cloned_onto_the_runs_own_branch(pods, gitea, example):
    pod = pods.checkout(remote(example), setup="true")

    assert pod.process.returncode == 0
    assert pod.outcome.bases == [Base(name="api", branch="main", commit=example.head())]
    assert git(gitea, pods, "status", "--short", "--branch") == f"## {BRANCH}"
    assert git(gitea, pods, "diff", "origin/main...HEAD") == ""
    assert gitea.token.encode() not in everything_left(pods)


def test_several_repositories_by_token_and_by_a_key_saved_on_windows(pods, gitea, example):
    secret = gitea.ssh_secret()
    saved = secret | {"identity": secret["identity"].strip().replace("\n", "\r\n")}

    pod = pods.checkout(remote(example), remote(example, "web", url=example.ssh_url, credential=saved))

    assert [base.name for base in pod.outcome.bases] == ["api", "web"]
    assert pods.turn(sh="cat */README.md").result == "# Example\n" * 2
    assert secret["identity"].splitlines()[2].encode() not in everything_left(pods)


def test_a_branch_an_earlier_commit_and_a_pull_requests_head(pods, gitea):
    repository = gitea.repository({"a.txt": "first"})
    first = repository.commit({"a.txt": "released"}, branch="release/1")
    repository.commit({"a.txt": "moved on"}, branch="release/1")
    proposed = repository.commit({"a.txt": "proposed"}, branch="feature")
    number = repository.api("POST", "/pulls", {"head": "feature", "base": "main", "title": "A"})["number"]

    pod = pods.checkout(remote(repository, branch="release/1", commit=first, pull_request=number))

    base = Base(name="api", branch="release/1", commit=first)
    assert pod.outcome.bases == [base.but(pull_request_commit=proposed, merge_base=repository.head())]
    assert (pods.layout.work / "api/a.txt").read_text() == "released"
    assert git(gitea, pods, "rev-parse", f"origin/pull/{number}") == proposed


def test_submodules_and_large_files_arrive_and_are_no_change(pods, gitea):
    library, repository = gitea.repository({}), gitea.repository({})
    library.commit({"inner.bin": b"\0inner" * 100}, lfs="*.bin")
    repository.commit({"outer.bin": b"\0outer" * 100}, lfs="*.bin")
    add_submodule(repository, library, f"git@{gitea.host}:acme/{library.name}.git")

    by_key = remote(library, "lib", url=library.ssh_url, credential=gitea.ssh_secret())

    assert pods.checkout(remote(repository), by_key).outcome.message == ""

    assert (pods.layout.work / "api/outer.bin").read_bytes() == b"\0outer" * 100
    assert (pods.layout.work / "api/vendor/lib/inner.bin").read_bytes() == b"\0inner" * 100
    assert (pods.layout.work / "lib/inner.bin").read_bytes() == b"\0inner" * 100
    assert gitea.token.encode() not in everything_left(pods)
    turn = pods.turn(sh="cd api && touch outer.bin && git status --short")
    assert (turn.outcome.result, turn.result, turn.outcome.file_count) == ("Done", "", 0)


def test_a_submodule_on_another_server_is_not_offered_the_credential(pods, gitea, example):
    repository = gitea.repository()
    # Any server that answers 401 and keeps its requests will do.
    with Model() as elsewhere:
        add_submodule(repository, example, f"{elsewhere.url}/lib.git")

        outcome = pods.checkout(remote(repository)).outcome

    assert elsewhere.requests
    assert not any("authorization" in request.headers for request in elsewhere.requests)
    assert outcome.result == "Done"
    assert "gets the credential only if it is on the same host" in outcome.message


def with_broken_submodules(gitea):
    """One is fine, one's server lacks its commit, and one is not in .gitmodules."""
    library, repository = gitea.repository(), gitea.repository()
    for path in ("a/lost", "b/fine"):
        add_submodule(repository, library, library.url, path)
    with repository.editing() as clone:
        for path in ("a/lost", "unlisted"):
            (clone / path).mkdir(parents=True, exist_ok=True)
            gitea.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{path}", cwd=clone)
    return repository


def test_a_submodule_that_cannot_be_fetched_is_a_warning_to_the_person_and_the_agent(pods, gitea):
    repository = with_broken_submodules(gitea)

    outcome = pods.checkout(remote(repository)).outcome

    lost, unlisted = outcome.message.splitlines()
    assert lost.startswith('Submodule a/lost of repository "api" was not fetched. The server does not have')
    assert unlisted.startswith('Submodule unlisted of repository "api" was not fetched. .gitmodules')
    assert (pods.layout.work / "api/b/fine/README.md").exists()
    told = instructions.gather("", pods.layout, outcome.bases)
    assert "a/lost" in told
    assert "git said" not in told
    turn = pods.turn(sh="git status --short")
    assert (turn.outcome.result, turn.result) == ("Done", "")
    assert changes.collect(pods.layout, outcome.bases, []) == changes.Collected([], [], [])


def test_submodules_can_be_required_or_skipped(pods, gitea):
    repository = with_broken_submodules(gitea)

    required = pods.checkout(remote(repository, submodules="Require")).outcome
    skipped = pods.checkout(remote(repository, submodules="Skip")).outcome

    assert required.result == "CheckoutFailed"
    assert required.message.startswith('Submodule a/lost of repository "api"')
    assert (skipped.result, skipped.message) == ("Done", "")
    assert not (pods.layout.work / "api/b/fine/README.md").exists()


@pytest.mark.parametrize(
    ("policy", "result", "fetched"),
    [(None, "Done", True), ("Require", "CheckoutFailed", True), ("Skip", "Done", False)],
)
def test_a_large_file_that_the_server_lacks(pods, gitea, policy, result, fetched):
    repository = gitea.repository()
    repository.commit({"fine.bin": b"\0fine" * 100}, lfs="*.bin")
    with repository.editing() as clone:
        (clone / "lost.bin").write_bytes(lfs_pointer("1" * 64, 5))
        gitea.git("config", "lfs.allowincompletepush", "true", cwd=clone)

    outcome = pods.checkout(remote(repository, lfs=policy)).outcome

    assert outcome.result == result
    assert ((pods.layout.work / "api/fine.bin").read_bytes() == b"\0fine" * 100) == fetched
    words = 'Git LFS files of repository "api" were not fetched: lost.bin. The server does not have'
    assert outcome.message.startswith(words) == fetched


def test_a_user_name_in_the_url_is_used_only_if_the_secret_has_none(pods, gitea, example):
    url = example.url.replace("://", "://someone@")
    public = gitea.repository()
    public.api("PATCH", "", {"private": False})

    outcome = pods.checkout(
        remote(example, url=url),
        remote(example, "token", url=url, credential={"password": gitea.token}),
        remote(public, "public", url=public.url.replace("://", "://someone@"), credential=None),
    ).outcome

    assert (outcome.result, outcome.message) == ("Done", "")


def test_a_server_that_fails_once_is_asked_again(pods, gitea):
    asked, public = [], gitea.repository()
    public.api("PATCH", "", {"private": False})

    class BadGateway(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(502 if len(asked) == 1 else 302)
            self.send_header("Location", public.url + self.path.removeprefix("/api.git"))
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), BadGateway) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            pod = pods.checkout(remote(public, url=f"http://127.0.0.1:{server.server_port}/api.git"))
        finally:
            server.shutdown()

    assert (pod.outcome.result, len(asked)) == ("Done", 2)


def test_an_empty_repository_can_get_its_first_file(pods, gitea):
    assert pods.checkout(remote(gitea.repository({}))).outcome.bases == [
        Base(name="api", branch="main", commit="")
    ]
    assert pods.turn(sh="echo new > a.txt").outcome.file_count == 1


def test_a_repeat_starts_from_nothing(pods, example):
    pods.checkout(
        remote(example), setup="mkdir -p ~/cache/a && touch ~/cache/a/b left && chmod -R a-w ~/cache"
    )
    assert pods.setup().process.returncode == 0

    assert pods.checkout(remote(example)).outcome.result == "Done"

    assert not (pods.layout.work / "api/left").exists()
    assert not (pods.layout.home / "cache").exists()


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        (
            lambda r: {"url": r.url.replace(r.name, "typo")},
            "It does not exist, or the credential cannot see it",
        ),
        (lambda r: {"credential": None}, "check its url and secretRef"),
        (lambda r: {"credential": {"password": "expired-token"}}, "The credential was refused"),
        (lambda r: {"branch": "master"}, 'There is no branch "master". Set its branch (it has: main)'),
        (lambda r: {"commit": "1" * 40}, "does not have that branch or commit"),
        (lambda r: {"pull_request": 7}, "refs/pull/7/head"),
        (lambda r: {"url": f"http://127.0.0.1:{free_port()}/a.git"}, "cannot be reached"),
        (lambda r: {"url": r.ssh_url, "credential": {"identity": "x"}}, "Put it in known_hosts"),
    ],
)
def test_a_failure_names_the_cause_and_the_cure(pods, example, problem, words):
    pod = pods.checkout(remote(example, **problem(example)))

    assert (pod.process.returncode, pod.outcome.result) == (1, "CheckoutFailed")
    assert pod.outcome.message.startswith('Repository "api" cannot be checked out from ')
    assert words in pod.outcome.message


def test_a_missing_secret_is_reported_in_the_gateways_words(pods):
    pods.refusals["/assignment"] = 422, {"detail": 'Secret "git" does not exist. Create it.'}

    outcome = pods.checkout().outcome

    assert (outcome.result, outcome.message) == ("CheckoutFailed", 'Secret "git" does not exist. Create it.')
