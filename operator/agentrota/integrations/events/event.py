"""The interface of an event source, and the events that its signed deliveries contain."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from agentrota.api.triggers import EventType
from agentrota.integrations.events.authentication import DeliveryAuthentication
from agentrota.integrations.events.marks import has_trailer, is_post


class DeliveryError(ValueError):
    """A correctly signed delivery that cannot be used. The message never quotes its body."""


@dataclass(frozen=True, kw_only=True)
class Event:
    type: EventType | Literal["manual"]
    subject: str
    title: str
    url: str
    actor: str
    aliases: tuple[str, ...] = ()  # the actor's other names, such as an email address
    repository: str = ""
    projects: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    priorities: tuple[str, ...] = ()  # each way to name the one that it has
    pull_request: int | None = None
    base_branch: str = ""
    pushed_commit: str = ""  # if the event is a push to the pull request
    fork: bool = False
    fork_guessed: bool = False  # only the forge's API can tell
    commit: str = ""  # of a CI event that does not say which pull request has it
    stranger: str = ""  # why its sender does not count as having write access to a public repository
    stranger_guessed: bool = False
    writer: bool | None = None  # whether its sender has write access, if the forge has said so
    draft: bool = False
    ours: bool = False  # about a branch, commit or post that a run made
    comment: str = ""
    bot_comment: bool = False
    details: Mapping[str, object] = field(default_factory=dict)

    def with_access(self, writer: bool | None, *, private: bool) -> "Event":
        """`writer` is None if the payload does not say whether the sender has write access."""
        if writer or private:
            return replace(self, writer=writer)
        why = f"The event does not show that {self.actor} may write to {self.repository}."
        return replace(self, writer=writer, stranger=why, stranger_guessed=writer is None)

    def with_labels(self, *added: str) -> "Event":
        """Only the labels that were just added count, or each later one would start the work again."""
        return replace(self, labels=added, details={"label": ", ".join(added), **self.details})

    def with_comment(self, text: str, url: str, *, path: str, line: int | None, by_bot: bool) -> "Event":
        return replace(
            self,
            url=url,
            ours=self.ours or has_trailer(text) or is_post(text),
            comment=text,
            bot_comment=by_bot,
            details={"comment": text, "path": path, "line": line, **self.details},
        )


@dataclass(frozen=True)
class SignedDelivery:
    id: str  # from the signed body alone, and the same when it is sent again
    events: list[Event]
    former_id: str | None = None  # what version 0.1.0 named its runs by


@dataclass(frozen=True)
class Source:
    name: str
    authentication: DeliveryAuthentication
    read: Callable[[Mapping[str, str], bytes, datetime], SignedDelivery]  # header names are in lower case
    answer_within: float | None = None  # seconds, for a service that gives up soon and never tries again

    def is_signed(self, headers: Mapping[str, str], body: bytes, secret: str) -> bool:
        proof = headers.get(self.authentication.header, "").strip()
        return bool(secret) and self.authentication.verify(proof, body, secret)
