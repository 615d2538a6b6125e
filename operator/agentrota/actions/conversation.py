"""Reads a run's conversation: from its records, or from its pod's log while a step has no record yet."""

import asyncio
import codecs
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from http import HTTPStatus

from agentrota.actions.entries import Entries
from agentrota.actions.errors import ActionError, action, explaining
from agentrota.actions.pod_logs import PodLogs, StepPod
from agentrota.actions.records import Records, through_api_server
from agentrota.actions.run import reread
from agentrota.api.conversation import Entry
from agentrota.api.names import step_name
from agentrota.api.phases import CLOSED
from agentrota.api.run import Run
from agentrota.clients.kube import ApiError, Client

_POLL_SECONDS = 0.5
_LONGEST_LINE = 1 << 20
_BROKEN = Entry(kind="note", text="The live log broke off. Here is the whole turn, from its record.")


@dataclass(frozen=True)
class ConversationPart:
    """The conversation entries or the log of one step, such as turn-2-1."""

    step: str
    entries: Entries = field(default_factory=Entries)
    log: str = ""
    """Its pod's log, as plain text, if there are no entries."""


def _steps(run: Run) -> list[str]:
    progress = run.status.progress
    active = None if progress.applying else progress.active_step.key
    # A turn's checks come after its attempts, and the precondition before the first turn.
    ended = sorted([*progress.turn.ended, *progress.checks.ended], key=_turn_of)
    return list(dict.fromkeys(filter(None, [*ended, active])))


def _turn_of(step: str) -> int:
    return 0 if step_name(step) == "precondition" else int(step.split("-")[1])


@action
async def conversation(client: Client, run: Run, records: Records | None = None) -> list[ConversationPart]:
    """Returns every turn so far, including the one that is running."""
    return [part async for part in each_part(client, run, records)]


async def each_part(
    client: Client, run: Run, records: Records | None = None, *, log_tail: int | None = None
) -> AsyncIterator[ConversationPart]:
    """Yields the conversation one record at a time. A log is cut to its last `log_tail` characters."""
    with explaining():
        for step in _steps(run):
            part = await _part(client, run, step, records, log_tail)
            if part.entries or part.log:
                yield part
            del part


@action
async def result(client: Client, run: Run, records: Records | None = None) -> str | None:
    """Returns the agent's full result. status.summary holds only its start.

    After a follow-up that failed or was stopped, an earlier turn's result would pass for its own.
    """
    status = run.status
    steps = status.progress.turn.ended
    own_only = status.turn > 1 and status.phase in ("Failed", "Stopped")
    if own_only:
        steps = [step for step in steps if step.startswith(f"turn-{status.turn}-")]
    for step in reversed(steps):
        if record := await (records or through_api_server(client))(run, step, "result"):
            return record.decode(errors="replace")
    return None if own_only else status.summary


@dataclass
class _Reading:
    """How far a step's log has been shown."""

    characters: int = 0
    broken: bool = False


async def follow(client: Client, run: Run, *, skip_ended: bool = False) -> AsyncIterator[ConversationPart]:
    """Streams each step's output until the run has finished or is waiting."""
    done = {*run.status.progress.turn.ended, *run.status.progress.checks.ended} if skip_ended else set()
    readings: defaultdict[str, _Reading] = defaultdict(_Reading)
    logs = through_api_server(client).logs
    with explaining():
        while True:
            for step in (step for step in _steps(run) if step not in done):
                reading, ended = readings[step], step != run.status.progress.active_step.key
                if not ended or reading.broken:
                    pod = await _pod(logs, run, step)
                    async for text in _log(logs, run, step, pod, reading, follow=True):
                        yield ConversationPart(step, log=text)
                if reading.characters and not reading.broken and (ended or (pod and pod.ended)):
                    done.add(step)
                elif ended:
                    if reading.characters:
                        yield ConversationPart(step, Entries(_BROKEN.model_dump_json().encode()))
                    yield await _part(client, run, step, None)
                    done.add(step)
            if rests(run):
                return
            await asyncio.sleep(_POLL_SECONDS)
            run = await reread(client, run)


def rests(run: Run) -> bool:
    """Whether the run has finished or is waiting, and the operator has seen its latest spec."""
    status = run.status
    return status.phase in {*CLOSED, "Waiting"} and status.observed_generation >= run.metadata.generation


async def _part(
    client: Client, run: Run, step: str, records: Records | None, log_tail: int | None = None
) -> ConversationPart:
    is_turn = step in run.status.progress.turn.ended
    if is_turn or step in run.status.progress.checks.ended:
        try:
            read = records or through_api_server(client)
            if record := await read(run, step, "conversation" if is_turn else "output"):
                if not is_turn:
                    return ConversationPart(step, log=record[-(log_tail or 0) :].decode(errors="replace"))
                return ConversationPart(step, Entries(record))
        except ActionError as error:
            if error.status != HTTPStatus.GONE:
                raise
            # The run's other turns can still be read.
            return ConversationPart(step, log=f"{error.message}\n")
    pieces: list[str] = []
    logs = (records or through_api_server(client)).logs
    async for text in _log(logs, run, step, await _pod(logs, run, step), _Reading(), follow=False):
        pieces.append(text)
        if log_tail:
            pieces = ["".join(pieces)[-log_tail:]]
    return ConversationPart(step, log="".join(pieces))


async def _pod(logs: PodLogs, run: Run, step: str) -> StepPod | None:
    try:
        return await logs.pod(run, step)
    except ApiError:
        # The live log is unavailable, but the step's record can be read once the step ends.
        return None


async def _log(
    logs: PodLogs, run: Run, step: str, pod: StepPod | None, reading: _Reading, *, follow: bool
) -> AsyncIterator[str]:
    """Yields the part of the pod's log that has not been shown yet."""
    if pod is None:
        return
    read = 0
    try:
        async for text in _lines(logs, run, step, pod, follow):
            read += len(text)
            if read > reading.characters:
                new, reading.characters = text[reading.characters - read :], read
                yield new
    except ApiError:
        # With nothing read, the container has not started or is gone, which says nothing of what was shown.
        reading.broken = reading.broken or read > 0
    else:
        reading.broken = False


async def _lines(logs: PodLogs, run: Run, step: str, pod: StepPod, follow: bool) -> AsyncIterator[str]:
    """Yields each container's log line by line. A very long line comes in pieces."""
    for container in pod.containers:
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        rest = ""
        async with logs.log(run, step, pod, container, follow) as answer:
            async for chunk in answer.content.iter_any():
                whole, end, rest = (rest + decoder.decode(chunk)).rpartition("\n")
                if len(rest) > _LONGEST_LINE:
                    end, rest = end + rest, ""
                yield whole + end
        if rest:
            yield f"{rest}\n"
