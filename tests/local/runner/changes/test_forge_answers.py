"""The pull request API when a host has moved a repository, limits us or refuses a request."""

import pytest

from agentrota.api.install import Install
from agentrota.api.remote import GitCredential, Remote
from agentrota.clients.outbound import outbound_client
from agentrota.integrations.forges import credentials, registry
from agentrota.integrations.forges.errors import ForgeError
from tests.support.forges import Host


@pytest.fixture
async def http():
    async with outbound_client(Install()) as client:
        yield client


def remote_for(repository, server, **fields):
    repository.commit({"a": "1\n"}, branch="work")
    credential = GitCredential(**server.https_secret())
    return Remote(name="api", url=repository.url, branch="main", credential=credential, **fields)


async def open_update_and_list(http, remote):
    host = await registry.connect(http, remote)
    created = await host.create_pull("work", "main", "Title", "Body")
    await host.update_pull(created.number, "Title", "More")
    assert [pull.body async for pull in host.open_pulls("main")] == ["More"]
    reader = await registry.connect_for_reading(http, remote)
    assert (await reader.get_pull(created.number)).state == "Open"
    return host


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("forge", ["GitHub", "GitLab", "Gitea"])
async def test_a_renamed_repository_is_followed_and_the_move_is_reported(request, http, forge, named):
    server = request.getfixturevalue(forge.lower())
    repository = server.repository()
    remote, name = remote_for(repository, server, forge=forge if named else None), f"{repository.name}-new"
    if forge == "Gitea":
        repository.api("PATCH", "", {"name": name})
    else:
        repository.rename(name)

    found = await open_update_and_list(http, remote)

    assert f'Repository "api" has moved to {remote.url.removesuffix(".git")}-new. Update' in found.moved_note


async def test_an_app_gets_a_token_for_the_new_name_of_a_renamed_repository(github, http):
    repository = github.repository()
    url, secret = repository.url, {key: value.encode() for key, value in github.app_secret().items()}
    repository.rename(f"{repository.name}-new")

    credential = await credentials.git(http, secret, url, write=True)

    assert github.minted[credential.password] == {"repositories": [repository.name]}


async def test_the_token_does_not_follow_a_move_to_another_host(github, gitlab, http):
    remote = remote_for(github.repository(), github)
    github.answers.append((301, {}, {"Location": f"{gitlab.api_url}/projects/1"}))
    gitlab.answers.append((200, {"id": 1}, {}))

    with pytest.raises(ForgeError, match=f"has moved to {gitlab.api_url}/projects/1. Correct"):
        await registry.connect(http, remote)

    assert gitlab.answers.pop()


async def test_gitlab_under_a_path_takes_a_merge_request(tmp_path, http):
    with Host(tmp_path, "GitLab", root="/gitlab") as host:
        found = await open_update_and_list(http, remote_for(host.repository(), host, api_url=host.api_url))

    assert found.moved_note == ""


@pytest.mark.parametrize(
    ("forge", "words"),
    [
        ("github", 'answered 422 ("Validation Failed; head: invalid").'),
        ("gitlab", 'answered 400 ("source_branch: does not exist").'),
    ],
)
async def test_a_refused_field_is_named_and_the_token_is_not_blamed(request, http, forge, words):
    server = request.getfixturevalue(forge)
    host = await registry.connect(http, remote_for(server.repository(), server))

    with pytest.raises(ForgeError) as failure:
        await host.create_pull("missing", "main", "Title", "")

    assert str(failure.value).endswith(words)


async def test_a_secondary_rate_limit_waits_a_minute_and_not_for_the_hourly_reset(tmp_path, http):
    with Host(tmp_path) as github, pytest.raises(ForgeError) as failure:
        github.secondary_limits = 1
        await open_update_and_list(http, remote_for(github.repository(), github))

    assert (failure.value.temporary, failure.value.wait) == (True, 60)


async def test_a_null_in_the_list_of_pull_requests_is_worth_another_try(github, http):
    host = await registry.connect(http, remote_for(github.repository(), github))
    github.answers.append((200, [None], {}))

    with pytest.raises(ForgeError) as failure:
        await anext(host.open_pulls("main"))

    assert failure.value.temporary
