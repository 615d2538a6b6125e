"""What is read from an open pull request: failed CI, reviews and conflicts. Gitea is real."""

import time
from datetime import timedelta

import pytest

from agentrota.api.base import now
from agentrota.api.install import Install
from agentrota.api.pull_requests import FollowUpPolicy
from agentrota.api.remote import GitCredential, Remote
from agentrota.clients.outbound import outbound_client
from agentrota.integrations.forges import rate_limits, registry
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.feedback import FeedbackReader
from tests.support.forge_activity import new_job, new_review
from tests.support.forges import Host
from tests.support.gitea import Gitea

EVERYTHING = FollowUpPolicy(ci=True, reviews=True, conflicts=True)
START = {"a": "1\n", "b": "1\n"}


@pytest.fixture
async def http():
    async with outbound_client(Install()) as client:
        yield client


@pytest.fixture(params=["GitHub", "GitLab"])
def host(request, tmp_path):
    with Host(tmp_path, request.param) as server:
        yield server


async def opened(http, repository, token, kind, draft=False):
    repository.commit({"a": "2\n"}, branch="work")
    remote = Remote(name="api", url=repository.url, forge=kind, credential=GitCredential(password=token))
    forge = await registry.connect(http, remote)
    await forge.create_pull("work", "main", "Title", "", draft=draft)
    return forge


async def feedback(forge, handled=(), since=timedelta(minutes=-5), later=timedelta()):
    reader = FeedbackReader(forge, await forge.get_pull(1), handled, now() + since, now() + later)
    found, errors = await reader.read(EVERYTHING)
    assert errors == []
    return found


async def test_failed_ci_comes_once_all_jobs_have_ended_with_the_end_of_its_log(http, host):
    repository = host.repository(START)
    forge, head = await opened(http, repository, host.token, host.forge), repository.head("work")
    log = "The start\n" + "noise\n" * 50_000 + f"\x1b[31mexpected 3\x1b[0m with {host.token}\n"
    repository.jobs += [new_job(head, "unit", "failed", log), new_job(head, "lint", "running")]
    assert await feedback(forge) == []

    repository.jobs[1]["state"] = "success"
    (found,) = await feedback(forge)
    assert (found.kind, found.text.splitlines()[0][-6:]) == ("CIFailed", ": unit")
    assert found.text.endswith("noise\nexpected 3 with [token]\n")
    assert "The start" not in found.text
    assert await feedback(forge, [found.key]) == []

    newer = repository.commit({"a": "3\n"}, branch="work")
    repository.commit({"a": "4\n"}, branch="work")
    assert await feedback(forge) == []
    repository.jobs.append(new_job(repository.head("work"), "unit", "failed", newer))
    assert [each.kind for each in await feedback(forge, [found.key])] == ["CIFailed"]


async def test_only_a_writers_standing_request_for_changes_counts(http, host):
    repository = host.repository(START)
    forge = await opened(http, repository, host.token, host.forge)
    repository.pulls[0]["reviews"] += [
        new_review("reader", "CHANGES_REQUESTED", ("a", 1, "Add my key.")),
        new_review("second", "CHANGES_REQUESTED", ("a", 1, "Withdrawn.")),
        new_review("second", "APPROVED"),
        new_review("writer", "CHANGES_REQUESTED", ("a", 7, "Use 3.")),
        new_review("writer", "COMMENTED"),
    ]
    (found,) = await feedback(forge)
    assert (found.kind, "On a, line 7:" in found.text, found.text[-6:]) == (
        "ChangesRequested",
        True,
        "Use 3.",
    )
    assert await feedback(forge, [found.key]) == []
    assert await feedback(forge, since=timedelta(minutes=5)) == []


async def test_an_unchanged_pull_request_is_read_with_conditional_requests_alone(http, host):
    repository = host.repository(START)
    forge = await opened(http, repository, host.token, host.forge)
    await feedback(forge)
    host.statuses.clear()
    assert await feedback(forge) == []
    assert host.statuses == [304] * (4 if host.forge == "GitHub" else 3)
    repository.pulls[0]["conflict"] = True
    assert [each.kind for each in await feedback(forge)] == ["Conflict"]


async def test_polling_pauses_near_the_end_of_a_quota_and_after_a_limit(http, host):
    forge, prefix = (
        await opened(http, host.repository(), host.token, host.forge),
        "x-" * (host.forge == "GitHub"),
    )

    async def pause_with(remaining):
        quota = {"limit": 5000, "remaining": remaining, "reset": int(time.time()) + 900}
        host.quota = {f"{prefix}ratelimit-{name}": str(value) for name, value in quota.items()}
        await forge.get_pull(1)
        return round(rate_limits.polling_pause(forge.url, host.token, time.time()), -2)

    assert (await pause_with(500), await pause_with(499)) == (0, 900)
    assert rate_limits.polling_pause(forge.url, "another token", time.time()) == 0
    host.answers.append((429, {}, {"Retry-After": "2000"}))
    with pytest.raises(ForgeError):
        await forge.get_pull(1)
    assert round(rate_limits.polling_pause(forge.url, host.token, time.time()), -2) == 2000


async def test_ci_that_cannot_be_read_does_not_hide_a_review(http, host):
    repository = host.repository(START)
    forge = await opened(http, repository, host.token, host.forge)
    repository.pulls[0]["reviews"].append(new_review("writer", "CHANGES_REQUESTED"))
    reader = FeedbackReader(forge, await forge.get_pull(1), (), now() - timedelta(minutes=5), now())
    host.answers.append((403, {"message": "Resource not accessible"}, {}))
    (found,), (error,) = await reader.read(EVERYTHING)
    assert (found.kind, error[:26]) == ("ChangesRequested", "CI results cannot be read:")


@pytest.mark.parametrize("is_owner", [True, False])
async def test_giteas_statuses_and_reviews(http, gitea, is_owner):
    repository = gitea.repository(START)
    token = gitea.token if is_owner else repository.collaborator("bot")["Authorization"].split()[1]
    forge = await opened(http, repository, token, "Gitea", draft=True)
    assert await feedback(forge) == []
    repository.report_ci("work", "unit", "failure", "3 tests failed")
    repository.report_ci("work", "deploy", "pending")
    repository.ask_for_changes(1, repository.collaborator("reader", "read"), "a", 1, "Add my key.")
    assert await feedback(forge) == []

    repository.ask_for_changes(1, repository.collaborator("writer"), "a", 1, "Use 3.")
    ci, review = await feedback(forge, later=timedelta(minutes=31))
    assert ci.text.endswith("Job: unit\n3 tests failed")
    assert ("Not yet.\n\nOn a, line 1:" in review.text, review.text[-6:]) == (True, "Use 3.")


async def test_a_gitea_draft_is_not_a_conflict_until_the_base_changes_its_files(http, gitea):
    repository = gitea.repository(START)
    forge = await opened(http, repository, gitea.token, "Gitea", draft=True)
    repository.commit({"b": "theirs\n"})
    assert await feedback(forge) == []
    repository.commit({"a": "theirs\n"})
    assert [each.kind for each in await feedback(forge)] == ["Conflict"]


async def test_a_failed_job_of_gitea_actions_comes_with_the_end_of_its_log(http, tmp_path):
    workflow = "name: CI\non: pull_request\njobs: {unit: {runs-on: linux, steps: [{run: make test}]}}\n"
    with Gitea(tmp_path, actions=True) as gitea:
        repository = gitea.repository(START | {".gitea/workflows/ci.yaml": workflow})
        forge = await opened(http, repository, gitea.token, "Gitea")
        repository.fail_next_job(["The start", *["noise"] * 2000, "expected 3"])
        (found,) = await feedback(forge)
    assert "Job: CI / unit (pull_request)" in found.text
    assert found.text.endswith("expected 3\n") and "The start" not in found.text
