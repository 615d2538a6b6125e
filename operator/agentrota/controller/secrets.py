"""Whether the Secrets that a spec names exist and hold what they must."""

from collections.abc import Mapping
from functools import partial

import httpx

from agentrota.api.automation import AutomationSpec, Repository
from agentrota.api.install import ModelIdentity
from agentrota.api.remote import Remote
from agentrota.clients.kube import Client, read_secret, secret_misuse
from agentrota.clients.single_flight import SingleFlight
from agentrota.integrations.forges import credentials
from agentrota.integrations.secret_checks import secret_problem
from agentrota.rules.automation.model_identity import identity_refusal
from agentrota.rules.automation.secret_access import secret_uses
from agentrota.rules.run.settings import Problem

Data = Mapping[str, bytes]


class Secrets:
    def __init__(self, client: Client, http: httpx.AsyncClient, identity: ModelIdentity) -> None:
        self._identity = identity
        self._client, self._http = client, http
        self._recent = SingleFlight(self.read, keep=20)

    async def read(self, namespace: str, name: str, field: str) -> Data:
        return await read_secret(self._client, namespace, name, field)

    async def read_recent(self, namespace: str, name: str, field: str) -> Data:
        return await self._recent.recent(namespace, name, field)

    async def misuse(self, namespace: str, spec: AutomationSpec) -> str | None:
        """Why a restricted Automation may not use its Secrets. Until it may, none of them is used at all."""
        return await secret_misuse(self._client, namespace, spec)

    async def problem(self, namespace: str, spec: AutomationSpec, *, session_only: bool) -> Problem | None:
        if misuse := await self.misuse(namespace, spec):
            return Problem("SecretNotAllowed", misuse)
        if refusal := identity_refusal(spec.agent, namespace, self._identity):
            return Problem("IdentityNotAllowed", refusal)
        for use in secret_uses(spec):
            if session_only and not use.needed_to_start:
                continue
            # A problem in a cached Secret may have been fixed since, so it is read again.
            if await secret_problem(use, partial(self.read_recent, namespace)) and (
                message := await secret_problem(use, partial(self.read, namespace))
            ):
                return Problem("InvalidSecret", message)
        return None

    async def remote(self, namespace: str, repository: Repository, *, write: bool = False) -> Remote:
        """Raises SecretError and ForgeError."""
        credential = None
        if repository.secret_ref:
            data = await self.read(namespace, repository.secret_ref.name, "spec.repositories[].secretRef")
            credential = await credentials.git(self._http, data, repository.url, repository.api_url, write)
        return Remote(
            name=repository.folder,
            url=repository.url,
            branch=repository.branch,
            forge=repository.forge,
            api_url=repository.api_url,
            credential=credential,
        )
