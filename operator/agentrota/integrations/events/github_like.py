"""The parts of a webhook's payload that are the same on GitHub and on Gitea."""

from dataclasses import replace
from datetime import timedelta

from agentrota.api import names
from agentrota.api.triggers import EventType
from agentrota.integrations.events.event import Event
from agentrota.integrations.events.marks import has_trailer, is_post
from agentrota.integrations.events.payload import Payload

# The labels of a new issue come as events of their own, at once.
_WITH_ITS_CREATION = timedelta(seconds=10)


def about(kind: EventType, payload: Payload, item: Payload) -> Event:
    repository = payload.text("repository.full_name")
    return Event(
        type=kind,
        subject=f"{repository}#{item.text('number')}",
        title=item.text("title"),
        url=item.text("html_url"),
        actor=payload.text("sender.login"),
        repository=repository,
        labels=item.names("labels"),
        draft=bool(item["draft"]),
        ours=has_trailer(item.text("body")),
        details={
            "repository": repository,
            "number": item.number("number"),
            "author": item.text("user.login"),
            "labels": item.names("labels"),
            "body": item.text("body"),
        },
    )


def issue(kind: EventType, payload: Payload) -> Event:
    """Filing an issue starts no run. What people do with it afterwards does."""
    item = payload["issue"]
    event, created, updated = about(kind, payload, item), item.time("created_at"), item.time("updated_at")
    is_new = kind.endswith(".opened") or bool(created and updated and updated - created < _WITH_ITS_CREATION)
    filed = is_post(item.text("body")) and is_new and event.actor == item.text("user.login")
    return replace(event, ours=event.ours or filed)


def pull_request(kind: EventType, payload: Payload) -> Event:
    pull = payload["pull_request"]
    event = about(kind, payload, pull)
    base, head = pull.text("base.ref"), pull.text("head.ref")
    # A fork that was deleted has no repository.
    fork = pull.text("head.repo.full_name").lower() != event.repository.lower() or has_no_branch(pull)
    return replace(
        event,
        pull_request=pull.number("number"),
        base_branch=base,
        pushed_commit=pull.text("head.sha") if kind.endswith(".updated") else "",
        fork=fork,
        # With another branchPrefix, only the mark in its body tells.
        ours=head.startswith(names.BRANCH_PREFIX) or (event.ours and not fork),
        details={"base": base, "head": head, "commit": pull.text("head.sha"), **event.details},
    )


def has_no_branch(pull: Payload) -> bool:
    """On Gitea, any reader can push a pull request to refs/for/BRANCH. That is like a fork."""
    was_deleted = pull.text("state") != "open" and bool(pull["head.label"])
    return pull.text("head.ref").startswith("refs/pull/") and not was_deleted


def with_comment(payload: Payload, event: Event) -> Event:
    comment = payload["comment"]
    return event.with_comment(
        comment.text("body"),
        comment.text("html_url"),
        path=comment.text("path"),
        line=comment.number("line"),
        by_bot=payload.text("sender.type") == "Bot",
    )
