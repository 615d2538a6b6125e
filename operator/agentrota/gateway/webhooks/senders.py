"""Asks the forge what an event does not tell: whether its sender may write, and where its pull request is.

It uses the credential and the address of the Automation's own repository, never an address from the event.
"""

import asyncio
from dataclasses import replace

from fastapi import HTTPException
from pydantic import ValidationError

from agentrota.api import names
from agentrota.api.automation import Repository
from agentrota.api.base import Json
from agentrota.api.remote import Remote
from agentrota.clients import kube
from agentrota.clients.single_flight import SingleFlight
from agentrota.gateway import secrets
from agentrota.gateway.context import GatewayContext
from agentrota.integrations.events import Event, SignedDelivery
from agentrota.integrations.forges import registry
from agentrota.integrations.forges.base import ForgeClient
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.models import Pull
from agentrota.rules.automation.secret_access import is_restricted, repository_use
from agentrota.rules.run import settings

# GitHub and GitLab wait ten seconds for the answer to a delivery.
_SECONDS = 6


class Senders:
    def __init__(self, context: GatewayContext) -> None:
        self._context = context
        # A stranger who comments again and again must not use up the credential's rate limit.
        self._writers = SingleFlight(self._may_write, keep=60)
        self._pulls = SingleFlight(self._pull, keep=60)

    async def confirmed(self, delivery: SignedDelivery, automation: Json) -> SignedDelivery:
        """The delivery with the forge's answers in place of the guesses."""
        return replace(delivery, events=[await self._confirmed(each, automation) for each in delivery.events])

    async def _confirmed(self, event: Event, automation: Json) -> Event:
        if (repository := _repository(automation, event)) is None:
            return _unasked(event, "To have the forge asked, list it in spec.repositories with a secretRef.")
        namespace = automation["metadata"]["namespace"]
        if is_restricted(automation) and (refusal := await self._refusal(namespace, repository)):
            return _unasked(event, refusal)
        place = namespace, repository.model_dump_json()
        try:
            async with asyncio.timeout(_SECONDS):
                if event.fork_guessed and (event.pull_request or event.commit):
                    event = _about(event, await self._pulls.recent(*place, event.pull_request, event.commit))
                if event.stranger_guessed or (event.comment and event.writer is None):
                    event = _from(event, await self._writers.recent(*place, event.actor))
        except (ForgeError, kube.SecretError, HTTPException, TimeoutError) as error:
            cause = f"The forge could not be asked: {str(error) or 'it did not answer in time.'}"
            refused = isinstance(error, kube.SecretError) or (
                isinstance(error, ForgeError) and not error.temporary
            )
            if not refused and (event.stranger_guessed or event.fork_guessed):
                # An outsider could cause this failure, so it must not count as write access.
                return replace(event, stranger=f"{cause} Redeliver the event by {event.actor}.")
            return _unasked(event, cause)
        return event

    async def _refusal(self, namespace: str, repository: Repository) -> str | None:
        use = repository_use(repository, "spec.repositories[]")
        return await kube.refusal_of(self._context.client, namespace, use) if use else None

    async def _may_write(self, namespace: str, repository: str, login: str) -> bool:
        return await (await self._forge(namespace, repository)).has_write_access(login)

    async def _pull(self, namespace: str, repository: str, number: int | None, commit: str) -> Pull | None:
        forge = await self._forge(namespace, repository)
        if number:
            return await forge.get_pull(number)
        return await anext((pull async for pull in forge.open_pulls() if pull.commit == commit), None)

    async def _forge(self, namespace: str, as_json: str) -> ForgeClient:
        repository = Repository.model_validate_json(as_json)
        credential = await secrets.git_credential(self._context, namespace, repository, write=True)
        remote = Remote(
            name=repository.folder,
            url=repository.url,
            forge=repository.forge,
            api_url=repository.api_url,
            credential=credential,
        )
        return await registry.connect(self._context.http(namespace), remote)


def _about(event: Event, pull: Pull | None) -> Event:
    if pull is None:
        return replace(event, fork=False, fork_guessed=False)
    is_ours = (pull.head or "").startswith(names.BRANCH_PREFIX)
    return replace(
        event,
        subject=f"{event.repository}#{pull.number}" if event.commit else event.subject,
        pull_request=pull.number,
        base_branch=pull.base,
        fork=pull.head is None,
        fork_guessed=False,
        ours=event.ours or is_ours,
    )


def _from(event: Event, writes: bool) -> Event:
    # In a private repository only a command needs write access.
    is_stranger = event.stranger_guessed and not writes
    why = f"{event.actor} has no write access to {event.repository}." if is_stranger else ""
    return replace(event, stranger=why, stranger_guessed=False, writer=writes)


def _repository(automation: Json, event: Event) -> Repository | None:
    """The event's repository, if the Automation has a credential for it."""
    try:
        listed = [Repository.model_validate(each) for each in automation["spec"].get("repositories", ())]
    except ValidationError:
        return None
    found = settings.named_repository(listed, event.repository)
    return found if found and found.secret_ref else None


def _unasked(event: Event, why: str) -> Event:
    """Keeps what the payload suggests, because the forge could not be asked."""
    return replace(event, stranger=f"{event.stranger} {why}") if event.stranger else event
