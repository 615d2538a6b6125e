"""Turns a page of a run's steps into a conversation: who said what, and when.

A record has one prompt for each turn, which ends with the messages that people sent. They are taken out of it
and shown as spec.messages has them, with their sender and time.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from agentrota.actions import ConversationPart
from agentrota.api.conversation import Entry
from agentrota.api.phases import CLOSED
from agentrota.api.run import Run
from agentrota.console.transcript import Step
from agentrota.integrations.agents.conversation import printable
from agentrota.rules.run import turn_inputs

# Stored records have these words, so they must be recognized even if prompts change.
_BEFORE_MESSAGE = "A person on the team wrote to you:\n\n"
_OUTCOME = re.compile(r"([A-Z][a-z]+(?:[A-Z][a-z]+)*): ")
# A long step is shortened, so it is compared with the result by its start.
_SAME_START = 2000
_INTERRUPTED = "The turn ended before the agent had finished."


@dataclass(frozen=True)
class Post:
    kind: Literal["message", "prompt", "text", "tool", "output", "note", "log"]
    text: str
    name: str | None = None
    """A message's sender, a tool's name or a log's title."""
    time: datetime | None = None
    failed: bool = False
    index: int | None = None
    """A message's place in spec.messages."""
    state: str | None = None
    """Of a message that no agent has had."""


def posts(run: Run, steps: Sequence[Step], *, is_last_page: bool) -> list[Post]:
    shown: set[int] = set()
    found: list[Post] = []
    for step in steps:
        if isinstance(step, ConversationPart):
            found.append(Post("log", step.log, "Log" if step.step.startswith("turn") else "Preparation"))
        elif step.kind == "prompt":
            found += _from_prompt(run, step, shown)
        elif step.kind == "note":
            found += _from_note(run, step)
        else:
            found.append(Post(step.kind, step.text, step.name, step.time, step.failed))
    if is_last_page:
        # Earlier messages are in the records, unless those cannot be read.
        first = run.status.progress.turn.first_message if steps else 0
        unread = set(range(first, len(run.spec.messages))) - shown
        found += [replace(_message(run, index), state=_state(run, index)) for index in sorted(unread)]
    return found


def with_result(run: Run, posts: list[Post], result: str | None) -> dict[str, object]:
    """The template's `posts` and `result`. Only a turn that succeeded has a result, and it is shown once."""
    status = run.status
    succeeded = status.phase == "Succeeded" or status.reason == "Idle"
    if not (result and succeeded) or (posts and posts[-1].state not in (None, "Withdrawn")):
        return {"posts": posts, "result": None}
    last = next((post for post in reversed(posts) if post.kind != "message"), None)
    if last and last.kind == "text" and last.text.strip()[:_SAME_START] == result.strip()[:_SAME_START]:
        return {"posts": [post for post in posts if post is not last], "result": replace(last, text=result)}
    return {"posts": posts, "result": Post("text", result, time=status.completion_time)}


def is_command(run: Run) -> bool:
    return run.status.settings is not None and run.status.settings.agent.type == "Command"


def _message(run: Run, index: int) -> Post:
    message = run.spec.messages[index]
    return Post("message", message.text, message.by, message.time, index=index)


def _state(run: Run, index: int) -> str | None:
    if index in (run.spec.withdrawn_messages or ()):
        return "Withdrawn"
    if index < run.status.progress.turn.first_message:
        return None
    if index not in turn_inputs.withdrawable(run):
        return "Sent"
    will_start = run.status.phase not in CLOSED or turn_inputs.has_unread(run)
    return "Waiting for the agent" if will_start else "Not read yet: it goes along with the next message"


def _from_prompt(run: Run, prompt: Entry, shown: set[int]) -> Iterator[Post]:
    """A prompt may repeat messages, after an interruption or for a command. Each is shown once."""
    handed_over = run.spec.standing_messages(0, run.status.progress.turn.messages_read)
    texts = {index: _comparable(_BEFORE_MESSAGE + message.text) for index, message in handed_over.items()}
    rest = _comparable(prompt.text)
    ending: list[str] = []
    while last := max((text for text in texts.values() if rest.endswith(text)), key=len, default=None):
        ending.insert(0, last)
        rest = rest.removesuffix(last).rstrip()
    if rest:
        yield Post("prompt", rest, time=prompt.time)
    # A command remembers nothing, so each of its prompts starts again from the first message.
    taken = set() if is_command(run) else set(shown)
    for text in ending:
        index = next((index for index in texts if texts[index] == text and index not in taken), None)
        if index is not None:
            taken.add(index)
            if index not in shown:
                yield from _with_withdrawn_before(run, index, shown)


def _with_withdrawn_before(run: Run, index: int, shown: set[int]) -> Iterator[Post]:
    """No prompt has a withdrawn message, so it is shown just before the next one that an agent had."""
    first = index
    while first - 1 in (run.spec.withdrawn_messages or ()):
        first -= 1
    shown.update(range(first, index + 1))
    yield from (replace(_message(run, each), state="Withdrawn") for each in range(first, index))
    yield _message(run, index)


def _comparable(text: str) -> str:
    return printable(text).strip()


def _from_note(run: Run, note: Entry) -> Iterator[Post]:
    """A turn's last note is its outcome, after the outcome's name in the API."""
    outcome = _OUTCOME.match(note.text)
    text = note.text[outcome.end() :] if outcome else note.text
    if outcome and outcome[1] == "Interrupted":
        text = _INTERRUPTED
    # The page ends with the run's present question or message.
    if text not in (run.status.question, run.status.message):
        yield Post("text" if outcome and outcome[1] == "Question" else "note", text, time=note.time)
