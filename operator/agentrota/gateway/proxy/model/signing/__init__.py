"""Authenticates a request to the model's provider, with a Secret's credential or the gateway's identity.

Each cloud's module imports its vendor's library. It is loaded on first use, in a thread, so that an install
pays only for the clouds that it uses.
"""

import asyncio
from dataclasses import dataclass, field

from fastapi import HTTPException

from agentrota.api.network import Outbound
from agentrota.api.session import Agent
from agentrota.clients.kube.model_credentials import ApiKey, AwsKeys, GoogleKey, ModelCredential
from agentrota.clients.single_flight import SingleFlight
from agentrota.gateway.proxy.model.endpoints import Endpoint
from agentrota.gateway.proxy.model.signing.identity import CloudIdentity, IdentityError
from agentrota.gateway.proxy.model.upstream import UpstreamRequest
from agentrota.integrations.agents.providers import CLOUDS

# The libraries renew a token minutes before it expires.
_TOKEN_CACHE_SECONDS = 30


@dataclass(frozen=True)
class Authorization:
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    secret: str | None = field(default=None, repr=False)
    """The part of the headers that the agent must not see if the provider quotes it."""


class Signer:
    def __init__(self, outbound: Outbound) -> None:
        self._outbound = outbound
        self._identities: dict[str, CloudIdentity] = {}
        self._identity_credentials = SingleFlight(self._identity_credential, keep=_TOKEN_CACHE_SECONDS)
        self._google_tokens = SingleFlight(_google_token, keep=600)

    async def authorize(
        self, agent: Agent, credential: ModelCredential | None, endpoint: Endpoint, request: UpstreamRequest
    ) -> Authorization:
        """Without a credential, a cloud gets the gateway's. The caller checks that the run may use it."""
        found: ModelCredential | str | None = credential
        if found is None and agent.provider and agent.provider in CLOUDS:
            found = await self._identity_credentials.recent(agent.provider)
        if isinstance(found, GoogleKey):
            found = await self._google_tokens.recent(found)
        match found:
            case ApiKey(key):
                return Authorization(_key_header(agent, endpoint, key), key)
            case AwsKeys():
                headers = await asyncio.to_thread(_aws_signature, found, str(agent.region), request)
                # AWS quotes the session token when it refuses a signature.
                return Authorization(headers, found.session_token)
            case str(token):
                return Authorization({"authorization": f"Bearer {token}"}, token)
        return Authorization()

    async def _identity_credential(self, provider: str) -> AwsKeys | str:
        def fetch() -> AwsKeys | str:
            if provider not in self._identities:
                self._identities[provider] = _workload_identity(provider, self._outbound)
            return self._identities[provider]()

        try:
            return await asyncio.to_thread(fetch)
        except IdentityError as error:
            message = f"The gateway's own identity for {provider} cannot be used: {str(error)[:600]}"
            raise HTTPException(502 if error.temporary else 400, message) from None


def _workload_identity(provider: str, outbound: Outbound) -> CloudIdentity:
    if provider == "Bedrock":
        from agentrota.gateway.proxy.model.signing.aws import workload_identity
    elif provider == "Vertex":
        from agentrota.gateway.proxy.model.signing.google import workload_identity
    else:
        from agentrota.gateway.proxy.model.signing.azure import workload_identity
    return workload_identity(outbound)


def _key_header(agent: Agent, endpoint: Endpoint, key: str) -> dict[str, str]:
    if endpoint.api_format == "anthropic" and not endpoint.action:
        return {"x-api-key": key}
    return {"api-key": key} if agent.provider == "Azure" else {"authorization": f"Bearer {key}"}


def _aws_signature(keys: AwsKeys, region: str, request: UpstreamRequest) -> dict[str, str]:
    from agentrota.gateway.proxy.model.signing import aws

    return aws.signature_headers(keys, region, str(request.url), request.body)


async def _google_token(key: GoogleKey) -> str:
    def sign() -> str:
        from agentrota.gateway.proxy.model.signing import google

        return google.self_signed_token(key)

    return await asyncio.to_thread(sign)
