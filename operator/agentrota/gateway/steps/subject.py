"""Asks the forge for the branch of the pull request that a run with changes.target: Subject works on."""

from fastapi import HTTPException

from agentrota.api.automation import Repository
from agentrota.api.remote import Remote
from agentrota.gateway import secrets
from agentrota.gateway.context import GatewayContext
from agentrota.gateway.web import later
from agentrota.integrations.forges import registry
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.models import Pull


async def open_pull(context: GatewayContext, namespace: str, repository: Repository, remote: Remote) -> Pull:
    """Refuses the step unless the pull request is open and its branch is in the repository itself."""
    assert remote.pull_request
    # A checkout's own token may be able to read nothing but code. This one does not leave the gateway.
    credential = await secrets.git_credential(context, namespace, repository, write=True)
    try:
        forge = await registry.connect_for_reading(context.http(namespace), remote.but(credential=credential))
        pull = await forge.get_pull(remote.pull_request)
    except ForgeError as error:
        raise (later(503, str(error)) if error.temporary else HTTPException(422, str(error))) from None
    if pull.head is None:
        raise HTTPException(
            422,
            f"{pull.url} comes from a fork, and changes.target: Subject does not work on forks.",
        )
    if pull.state != "Open":
        raise HTTPException(422, f"{pull.url} is {pull.state.lower()}, so its branch takes no more changes.")
    return pull
