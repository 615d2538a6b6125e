"""Reads the credentials that a run's settings name.

Each function raises SecretError, with the cause and the fix.
"""

import contextlib
from collections.abc import Awaitable, Callable, Iterator, Mapping

from agentrota.api.automation import Repository
from agentrota.api.install import Install
from agentrota.api.pull_requests import SigningKeyRef
from agentrota.api.remote import GitCredential
from agentrota.api.session import Agent, ToolServer
from agentrota.clients import kube
from agentrota.clients.kube.model_credentials import (
    MODEL_SECRET_FIELD,
    ModelCredential,
    parse_model_credential,
)
from agentrota.gateway.context import GatewayContext
from agentrota.gateway.web import later
from agentrota.integrations.forges import credentials, signing
from agentrota.integrations.forges.errors import ForgeError
from agentrota.rules.automation.model_identity import identity_refusal


@contextlib.contextmanager
def _named(secret: str) -> Iterator[None]:
    try:
        yield
    except ForgeError as error:
        message = f'Secret "{secret}": {error}'
        raise later(503, message) if error.temporary else kube.SecretError(message) from None


def server_field(server: ToolServer) -> str:
    return f"spec.agent.mcpServers[{server.name}]"


async def model_credential(
    install: Install,
    namespace: str,
    agent: Agent,
    read: Callable[[str, str, str], Awaitable[Mapping[str, bytes]]],
) -> ModelCredential | None:
    """None if there is no Secret, and the run may go without. `read` is `read_secret` with its client."""
    if refusal := identity_refusal(agent, namespace, install.model_identity):
        raise kube.SecretError(refusal)
    if (ref := agent.secret_ref) is None:
        return None
    return parse_model_credential(await read(namespace, ref.name, MODEL_SECRET_FIELD), ref, agent.provider)


async def tool_token(context: GatewayContext, namespace: str, server: ToolServer) -> str | None:
    if (ref := server.secret_ref) is None:
        return None
    data = await kube.read_secret(context.client, namespace, ref.name, f"{server_field(server)}.secretRef")
    with _named(ref.name):
        return await credentials.token(context.http(namespace), data, ref.key)


async def signing_key(context: GatewayContext, namespace: str, ref: SigningKeyRef | None) -> str | None:
    if ref is None:
        return None
    data = await kube.read_secret(context.client, namespace, ref.name, "spec.changes.commit.signingKeyRef")
    with _named(ref.name):
        return signing.signing_key(data, ref.key)


async def git_credential(
    context: GatewayContext, namespace: str, repository: Repository, *, write: bool
) -> GitCredential | None:
    if (ref := repository.secret_ref) is None:
        return None
    field = f"spec.repositories[{repository.folder}].secretRef"
    data = await kube.read_secret(context.client, namespace, ref.name, field)
    with _named(ref.name):
        return await credentials.git(context.http(namespace), data, repository.url, repository.api_url, write)
