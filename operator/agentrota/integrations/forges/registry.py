"""The supported forges, and which of them serves a repository.

To add one, write a subclass of `ForgeClient`, list it here, and add its name to `api.remote.Forge`.
"""

import httpx
from cachetools import TTLCache

from agentrota.api.remote import Forge, Remote
from agentrota.integrations.forges.address import Address
from agentrota.integrations.forges.base import ForgeClient
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.gitea import GiteaClient
from agentrota.integrations.forges.github import GitHubClient
from agentrota.integrations.forges.gitlab import GitLabClient

FORGES: dict[Forge, type[ForgeClient]] = {
    client.name: client for client in (GitHubClient, GitLabClient, GiteaClient)
}

# By repository URL, the forge that was found by asking the server.
_detected: TTLCache[str, type[ForgeClient]] = TTLCache(maxsize=4096, ttl=3600)


def forge_of(remote: Remote) -> type[ForgeClient] | None:
    """The forge that the repository's settings or host name indicate, if they do. It makes no request."""
    if remote.forge:
        return FORGES[remote.forge]
    api, host = (remote.api_url or "").rstrip("/"), Address.parse(remote.url).host
    by_api = (forge for forge in FORGES.values() if api.endswith(forge.api_path))
    by_host = (forge for forge in FORGES.values() if any(hint in host for hint in forge.host_hints))
    return next(by_api, None) or next(by_host, None) or _detected.get(remote.url)


async def connect(http: httpx.AsyncClient, remote: Remote) -> ForgeClient:
    """A client for the repository's present URL. GitLab refuses a change that is sent to an old one."""
    if forge := forge_of(remote):
        return await forge.for_remote(http, remote).follow_move(remote)
    return await _detect(http, remote)


async def connect_for_reading(http: httpx.AsyncClient, remote: Remote) -> ForgeClient:
    """Like `connect`, with one request less: a read follows a move by itself. This suits polling."""
    forge = forge_of(remote)
    return forge.for_remote(http, remote) if forge else await _detect(http, remote)


async def _detect(http: httpx.AsyncClient, remote: Remote) -> ForgeClient:
    """Asks the server for the repository in each forge's way, until it answers."""
    moved = None
    for forge in FORGES.values():
        try:
            client = await forge.for_remote(http, remote).follow_move(remote)
        except ForgeError as error:
            if error.temporary or not error.status:
                raise
            if error.status in (301, 308):
                moved = error
        else:
            _detected[remote.url] = forge
            return client
    raise moved or ForgeError(
        f'Repository "{remote.name}": {Address.parse(remote.url).origin} does not serve it as GitHub, '
        "Gitea or GitLab. Set the repository's forge and apiURL, and check the token's rights."
    )
