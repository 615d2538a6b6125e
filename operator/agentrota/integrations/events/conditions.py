"""Decides whether a delivery starts a run of an Automation, and builds that run's trigger."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from agentrota.api.run_trigger import Trigger
from agentrota.api.text import clip
from agentrota.api.triggers import EventConditions, EventTrigger
from agentrota.integrations.events.event import Event, SignedDelivery

# With the short values, this stays within a trigger's 32 KiB.
_METADATA_BYTES = 26 * 1024
_DETAIL_BYTES = 12 * 1024


def trigger_for(delivery: SignedDelivery, rules: Iterable[EventTrigger]) -> Trigger | None:
    """The first rule that matches decides, so one delivery starts at most one run of an Automation.

    If a rule would match but for the sender's access, the trigger only records that. It holds none of the
    sender's text, and neither starts a cooldown nor counts as the delivery's run.
    """
    refused = None
    for rule, event in _candidates(delivery, rules):
        if _mismatch(rule.when, event):
            continue
        trigger = _trigger(delivery.id, event, rule)
        if not (why := _stranger(rule.when, event)):
            return trigger
        refused = Trigger(type="Event", subject=trigger.subject, url=trigger.url, stranger=why)
    return refused


def _stranger(when: EventConditions, event: Event) -> str | None:
    """Why the sender may not start a run. A command needs write access in a private repository too."""
    if when.strangers:
        return None
    if when.command and not event.writer:
        why = event.stranger or f"{event.actor} is not known to have write access to {event.repository}."
        return f"{clip(why, 900)} A command needs that, unless when.strangers is set."
    if event.stranger and not when.actors:
        return f"{clip(event.stranger, 900)} To let them start runs, set when.actors or when.strangers."
    return None


def _after_command(command: str, comment: str) -> str | None:
    """The rest of a comment that starts with the command, as whole words."""
    words = r"\s+".join(map(re.escape, command.split()))
    found = re.match(rf"\s*{words}(?:\s+|$)", comment, re.IGNORECASE)
    return comment[found.end() :].strip() if found else None


def why_not(delivery: SignedDelivery, rules: Iterable[EventTrigger]) -> str:
    """What kept each rule for this type of event from matching. Empty if there is no such rule."""
    found = (_mismatch(rule.when, event) for rule, event in _candidates(delivery, rules))
    return " ".join(dict.fromkeys(filter(None, found)))


def depends_on_guesses(delivery: SignedDelivery, rules: Sequence[EventTrigger]) -> bool:
    """Whether it could matter what the forge's API says about the sender or the pull request."""

    def starts(*, doubt: bool) -> bool:
        events = [
            replace(
                event,
                fork=doubt if event.fork_guessed else event.fork,
                stranger=("Unknown." if doubt else "") if event.stranger_guessed else event.stranger,
                writer=not doubt if event.writer is None else event.writer,
            )
            for event in delivery.events
        ]
        trigger = trigger_for(replace(delivery, events=events), rules)
        return trigger is not None and not trigger.stranger

    lacks_pull_request = any(event.commit for event in delivery.events)
    return starts(doubt=False) and (lacks_pull_request or not starts(doubt=True))


def _candidates(delivery: SignedDelivery, rules: Iterable[EventTrigger]) -> list[tuple[EventTrigger, Event]]:
    return [(rule, event) for rule in rules for event in delivery.events if event.type in rule.types]


def _mismatch(when: EventConditions, event: Event) -> str | None:
    actors = (event.actor, *event.aliases)
    wanted = {
        "repositories": (when.repositories, (event.repository,)),
        "projects": (when.projects, event.projects),
        "actors": (when.actors, actors),
        "labels": (when.labels, event.labels),
        "priorities": (when.priorities, event.priorities),
    }
    if when.command and _after_command(when.command, event.comment) is None:
        return "The comment does not start with when.command."
    # A person may give a command on a run's pull request. A run's own post never starts with one.
    if event.ours and not when.command:
        return "It is about a run's own branch, commit or comment."
    for field, (listed, actual) in wanted.items():
        if listed and not _any_of(listed, actual):
            return f"It matches none of when.{field}."
    if _any_of(when.ignore_actors, actors):
        return "Its sender is in when.ignoreActors."
    if event.fork and not when.forks:
        return f"It {'may be' if event.fork_guessed else 'is'} about a fork, and when.forks is not set."
    if event.draft and not when.drafts:
        return "It is about a draft, and when.drafts is not set."
    # An agent that comments through an app would otherwise answer itself for ever.
    if event.bot_comment and not when.actors:
        return "It is a comment by a bot that when.actors does not name."
    return None


def _any_of(listed: Iterable[str], actual: Iterable[str]) -> bool:
    return not set(map(_folded, listed)).isdisjoint(map(_folded, actual))


def _folded(name: str) -> str:
    return name.strip().casefold().removeprefix("@")


def _trigger(identity: str, event: Event, rule: EventTrigger) -> Trigger:
    rest = (
        clip(_after_command(rule.when.command, event.comment) or "", _DETAIL_BYTES)
        if rule.when.command
        else ""
    )
    trigger = describe(event, _METADATA_BYTES - len(rest.encode()))
    added = (
        [clip(each, 256) for each in event.labels if each][:100] if event.type.endswith(".labeled") else None
    )
    return trigger.but(
        id=clip(identity, 256),
        cooldown=rule.cooldown,
        added_labels=added or None,
        data=trigger.data | ({"body": rest} if rest else {}),
    )


def describe(event: Event, metadata_bytes: int = _METADATA_BYTES) -> Trigger:
    """A trigger that says what the event is about."""
    details = {
        name: clip(value, _DETAIL_BYTES) if isinstance(value, str) else value
        for name, value in event.details.items()
        if value
    }
    url = clip(event.url, 2048)
    return Trigger(
        type="Event",
        subject=clip(event.subject, 256) or None,
        url=url if url.startswith(("https://", "http://")) else None,
        repository=clip(event.repository, 256) or None,
        pull_request=event.pull_request,
        base_branch=clip(event.base_branch, 256) or None,
        pushed_commit=clip(event.pushed_commit, 256) or None,
        data={
            "event_type": event.type,
            "event_source": event.type.partition(".")[0],
            "event_title": clip(event.title, 2048),
            "event_actor": clip(event.actor, 256),
            "event_url": url,
            "event_metadata": clip(json.dumps(details, indent=2, ensure_ascii=False), metadata_bytes),
        },
    )
