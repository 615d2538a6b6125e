"""Reads a run's changes for review, from the same record that an apply would commit."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple

from pydantic import ValidationError

from agentrota.actions.errors import ActionError, action, explaining
from agentrota.actions.records import Download, Records, damage_report, damaged, through_api_server
from agentrota.api.changes import FileState, states_by_index
from agentrota.api.conflicts import ConflictReport, FileConflict
from agentrota.api.phases import CLOSED
from agentrota.api.run import Decision, Run
from agentrota.clients.kube import Client
from agentrota.diff import DiffError, File, read
from agentrota.diff import digest as digest_of
from agentrota.diff.choosing import pending_among
from agentrota.diff.record import F, FileList, UnusableRecord
from agentrota.rules.run import migration
from agentrota.rules.run.settings import target_branch


@dataclass(frozen=True)
class Review(Generic[F]):
    """A run's changes. Its files are `File`s with their contents, or the `IndexEntry`s of an index."""

    digest: str
    diff: FileList[F]
    states: Sequence[FileState]
    """What became of each file, in the order of the diff."""

    def in_state(self, *states: FileState) -> list[F]:
        return [file for file, state in zip(self.diff.files, self.states, strict=True) if state in states]

    def choose(self, typed: Sequence[str] | None, *, pull_request: bool) -> list[F]:
        """Returns the files that an apply with these names would act on."""
        decided = {index: state for index, state in enumerate(self.states) if state != "Pending"}
        try:
            chosen = pending_among(self.diff.files, decided, typed, pull_request=pull_request)
        except DiffError as error:
            raise ActionError(str(error)) from None
        if not chosen:
            raise ActionError(
                "Those files are decided already. Name others, or none for all that is left.", 409
            )
        return [self.diff.files[index] for index in chosen]

    def select(self, typed: Sequence[str] = ()) -> list[F]:
        """The files with these names or in these folders; with none, all."""
        try:
            return self.diff.select(typed) if typed else list(self.diff.files)
        except DiffError as error:
            raise ActionError(str(error)) from None


def target_text(run: Run, folders: Iterable[str], branch: str | None = None, *, urls: bool = False) -> str:
    """Describes where an apply to these repositories would push.

    `branch` is the decision's own, if it has one.
    """
    wanted, settings = set(folders), run.status.settings
    checked_out = {each.repository: each.branch for each in run.status.repositories or ()}
    targets = []
    for repository in settings.repositories if settings else ():
        if repository.folder in wanted:
            name = branch or checked_out.get(repository.folder) or target_branch(run.trigger, repository)
            place = repository.url if urls else repository.folder
            targets.append(f"{f'branch {name}' if name else 'the default branch'} of {place}")
    return " and ".join(targets) or "the target branch"


def conflicting_decision(run: Run) -> Decision | None:
    """The decision that met the present conflict."""
    step = run.status.changes and run.status.changes.conflict_step
    decided = zip(run.spec.decisions, run.status.decisions, strict=False)
    # Format 1 of the status names no step. Its conflict is that of the last decision.
    met = [decision for decision, result in decided if step in (None, result.step)]
    return met[-1] if met and run.status.changes and run.status.changes.state == "Conflict" else None


async def conflicts(client: Client, run: Run, records: Records | None = None) -> list[FileConflict]:
    """The details of status.changes.conflicts. Empty if their record cannot be read."""
    step = run.status.changes and run.status.changes.conflict_step
    with contextlib.suppress(ActionError, ValidationError), explaining():
        if step and (record := await (records or through_api_server(client))(run, step, "conflicts")):
            return ConflictReport.model_validate_json(record).files
    return []


def why_no_diff(run: Run) -> str:
    name, changes = run.metadata.name, run.status.changes
    if changes and changes.state != "NoChanges":
        return f'Run "{name}" has no diff to show ({changes.state}). {changes.message or ""}'.strip()
    if changes is None and not run.status.outputs and run.status.phase not in CLOSED:
        return f'Run "{name}" is {run.status.phase}. Its changes are recorded when its turn ends.'
    return f'Run "{name}" has no changes.'


class Recorded(NamedTuple):
    step: str
    digest: str


def recorded(run: Run) -> Recorded:
    """Which record holds the run's diff."""
    changes = run.status.changes
    # Changes that could not be recorded count no files. Their step, if any, is an earlier turn's.
    if not (changes and changes.digest and changes.step and changes.file_count):
        raise ActionError(why_no_diff(run), 404)
    return Recorded(changes.step, changes.digest)


@contextlib.asynccontextmanager
async def open_diff(run: Run, records: Records, span: range | None = None) -> AsyncIterator[Download]:
    """Opens the run's diff. If the block finds it unusable, the error says so in terms of the run."""
    step = recorded(run).step
    try:
        async with records.open(run, step, "changes", span) as download:
            if download is None:
                raise UnusableRecord("it is gone from the record store")
            yield download
    except UnusableRecord as error:
        raise damaged(run, damage_report(step, "changes", error.why)) from None


def check_digest(found: str, expected: str) -> None:
    if found != expected:
        raise UnusableRecord("it does not match its digest")


def review_of(run: Run, diff: FileList[F]) -> Review[F]:
    (step, digest), changes = recorded(run), run.status.changes
    assert changes
    # The operator migrates a run that is closed and decided only when something happens to it again.
    groups = migration.groups(run, {step: diff}) if migration.is_due(run.status) else changes.files or []
    decided = states_by_index(groups, step)
    return Review(digest, diff, [decided.get(index, "Pending") for index in range(len(diff.files))])


@action
async def review(client: Client, run: Run, records: Records | None = None) -> Review[File]:
    """Holds the whole diff in memory. A server uses `DiffReader` instead."""
    async with open_diff(run, records or through_api_server(client)) as download:
        record = await download.read(download.size)
        check_digest(await asyncio.to_thread(digest_of, record), recorded(run).digest)
        return review_of(run, await asyncio.to_thread(read, record))
