import asyncio
from ipaddress import ip_network

import pytest

from agentrota.api.install import Install
from agentrota.api.remote import GitCredential, Remote
from agentrota.integrations.forges import heads
from agentrota.integrations.forges.errors import ForgeError

START = {"a": "1\n", "b": "1\n", "c": "1\n"}


def remote_of(repository, server, **fields):
    return Remote(name="api", url=repository.url, credential=GitCredential(**server.https_secret()), **fields)


async def moved(repository, before, automation="team/nightly", server=None):
    remote = remote_of(repository, server or repository.host)
    return await heads.movement(remote, Install(), before, await heads.head(remote, Install()), automation)


async def test_several_commits_are_one_movement(gitea):
    repository = gitea.repository(START)
    before = repository.head()
    repository.commit({"a": None, "docs/ü b.md": "1\n", "b": "2\n"})
    after = repository.commit({"b": "1\n", "c": "2\n"})
    movement = await moved(repository, before, server=gitea)
    assert (movement.after, movement.paths, movement.compared) == (after, ["a", "c", "docs/ü b.md"], True)


async def test_only_the_automations_own_changes_are_left_out(github, start):
    repository = github.repository(START)
    before = repository.head()
    start(repository).turn({"a": "2\n", "b": "2\n"}).apply()
    repository.commit({"b": "3\n"})
    assert (await moved(repository, before)).paths == ["b"]
    assert (await moved(repository, before, "team/night")).paths == ["a", "b"]


@pytest.mark.parametrize("options", [[], ["--squash"]])
async def test_the_automations_merged_pull_request_is_its_own(github, start, options):
    repository = github.repository(START)
    await asyncio.to_thread(start(repository).turn({"a": "2\n"}).propose)
    before = repository.commit({"b": "2\n"})
    repository.merge(1, *options)
    assert (await moved(repository, before)).paths == []


async def test_a_force_push_is_compared_while_the_old_commit_lasts(github, start):
    repository = github.repository(START)
    before = start(repository).turn({"a": "2\n"}).apply().commit
    repository.git("update-ref", "refs/heads/main", "main~")
    repository.commit({"b": "2\n"})
    assert (await moved(repository, before)).paths == ["a", "b"]
    repository.git("gc", "-q", "--prune=now")
    movement = await moved(repository, before)
    assert (movement.paths, movement.compared) == (["a", "b", "c"], False)


async def test_a_branch_that_cannot_be_read_says_why(github):
    repository = github.repository(START)
    repository.git("branch", "old/release", "main")
    remote = remote_of(repository, github)
    assert await heads.head(remote.but(branch="old/release"), Install()) == repository.head()
    with pytest.raises(ForgeError, match='no branch "release"'):
        await heads.head(remote.but(branch="release"), Install())
    with pytest.raises(ForgeError, match="credential was refused"):
        await heads.head(remote.but(credential=GitCredential(password="wrong")), Install())
    with pytest.raises(ForgeError, match="blockedRanges"):
        await heads.head(remote, Install(blocked_ranges=[ip_network("127.0.0.0/8")]))
