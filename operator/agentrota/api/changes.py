"""status.changes: the diff that a run's latest turn recorded, and what became of each of its files."""

from collections.abc import Iterable
from itertools import groupby
from typing import Annotated, Literal

from pydantic import Field

from agentrota.api.base import Model, Time
from agentrota.api.phases import REVIEWABLE, UNDECIDED, ChangesState
from agentrota.api.pull_requests import Description
from agentrota.api.worktree import LeftOut, MadeOn

DecidedState = Literal["Applied", "Proposed", "Rejected"]
FileState = Literal["Pending", "Applied", "Proposed", "Rejected"]
# A diff's 20,000 names would not fit in a status, so files are named by their place in the diff.
Indexes = Annotated[str, Field(pattern=r"^([0-9]{1,5}(-[0-9]{1,5})?(,[0-9]{1,5}(-[0-9]{1,5})?)*)?$")]


def format_indexes(indexes: Iterable[int]) -> str:
    """0, 1, 2 and 5 become "0-2,5"."""
    runs = groupby(enumerate(sorted(indexes)), lambda pair: pair[1] - pair[0])
    spans = ([index for _, index in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)


def parse_indexes(text: str) -> set[int]:
    spans = (span.split("-") for span in text.split(",") if span)
    return {index for span in spans for index in range(int(span[0]), int(span[-1]) + 1)}


class FileGroup(Model):
    state: DecidedState
    """What became of these files."""
    diff: str
    """The step whose diff they are in."""
    indexes: Indexes
    """Their places in that diff, counted from 0, such as 0-2,5."""
    repository: str | None = None
    """The folder name of the repository that they went to."""
    branch: str | None = None
    """The branch that they were pushed to, or that their pull request is for."""
    commit: str | None = None
    """The commit that has them. Unset if an entry for an earlier diff names it."""
    url: str | None = None
    """The page of their pull request."""


class PullRequest(Model):
    repository: str
    """The repository's folder name."""
    number: int
    """Its number there."""
    url: str
    """Its page."""
    state: Literal["Open", "Merged", "Closed"] = "Open"
    """Where it stands."""
    proposed_at: Time | None = None
    """When this run last put changes into it."""
    warning: str | None = None
    """Which of the draft state, the labels and the reviewers the forge refused."""
    undone_count: int | None = None
    """How many of its files the agent has taken back since they were pushed."""
    fingerprints: list[str] | None = None
    """The hashes of the last diffs that it has held in whole. Closing it rejects them all."""


class Fingerprint(Model):
    repository: Annotated[str, Field(max_length=100)]
    """The repository's folder name."""
    indexes: Annotated[str, Field(pattern=r"^[0-9]{1,5}(-[0-9]{1,5})?$")]
    """The places of its files in the diff."""
    hash: Annotated[str, Field(max_length=64)]
    """A hash of the lines that change, whatever commit they start from."""


class FollowUp(Model):
    rounds: int = 0
    """How many times failed CI, a review or a conflict has resumed the conversation."""
    handled: list[str] | None = None
    """A hash of each head, review and conflict that has."""
    stopped: bool = False
    """Whether maxRounds or a cost limit has ended that."""
    message: str | None = None
    """What happened last."""
    error: str | None = None
    """Why CI results, reviews or conflicts cannot be read."""


class Branch(Model):
    repository: str
    """The repository's folder name."""
    branch: str
    """The branch's name."""
    commit: str
    """The commit that it was at."""


class Hold(Model):
    reason: Literal[
        "SecretAdded", "CIChanged", "ProtectedPath", "MadeOnOtherCommit", "WorkLeftOut", "Replaced"
    ]
    """Why the changes wait for a person."""
    message: Annotated[str, Field(max_length=4096)]
    """The same in words."""
    indexes: Indexes | None = None
    """The places in the diff of the files that it is about. Unset if it is about all of them."""


class Changes(Model):
    state: ChangesState
    """Where the changes stand, taken together."""
    message: str | None = None
    """Why, and what can be done."""
    digest: str | None = None
    """The hash of the recorded diff. A decision must name it."""
    step: str | None = None
    """The step that recorded the diff."""
    checkout: str | None = None
    """The step that checked out what the diff starts from."""
    file_count: int = 0
    """How many files changed."""
    applied_count: int = 0
    """How many of them are applied, directly or by a pull request that was merged."""
    proposed_count: int = 0
    """How many of them are in an open pull request."""
    rejected_count: int = 0
    """How many of them were discarded, expired, or in a pull request that was closed."""
    files: list[FileGroup] | None = None
    """What became of each file. A file of the diff that no entry names is pending."""
    unfinished: bool | None = None
    """Whether the turn ended before the agent had finished its work."""
    left_out: list[LeftOut] | None = None
    """Work that is on the run's volume but not in the diff. The volume is kept until it is discarded."""
    made_on: list[MadeOn] | None = None
    """Other people's commits that the changes were made on, in place of the one that was checked out."""
    holds: list[Hold] | None = None
    """What in the diff needs a person, in every mode. Each applies while one of its files is pending."""
    from_setup: Indexes | None = None
    """The places in the diff of the files that setup changed, and the agent did not."""
    expires_at: Time | None = None
    """When undecided changes are dropped."""
    conflicts: list[str] | None = None
    """The first 100 files that changed on the branch meanwhile, chosen ones first."""
    conflict_count: int | None = None
    """How many there are in all. An overwrite covers each of them that its decision chooses."""
    conflict_commit: str | None = None
    """What a decision's merge or overwrite must name."""
    conflict_step: str | None = None
    """The step whose record has the commits and lines of the conflict."""
    commit: str | None = None
    """The last commit that was pushed to the target branch."""
    url: str | None = None
    """The page of the pull request."""
    pull_requests: list[PullRequest] | None = None
    """One for each repository that changed."""
    pull_request_error: str | None = None
    """Why an open pull request cannot be read."""
    follow_up: FollowUp | None = None
    """What changes.pullRequest.followUp has done."""
    descriptions: list[Description] | None = None
    """The agent's title and text for each repository's changes."""
    replaced_by: str | None = None
    """The later run whose changes replaced this run's, until this one has a pull request again."""
    fingerprints: list[Fingerprint] | None = None
    """What tells each repository's diff from another."""
    rejected_diffs: list[str] | None = None
    """The hashes of this run's diffs that a person closed or discarded."""
    branches: list[Branch] | None = None
    """Branches that were pushed for a pull request that could not be opened. Discarding removes them."""
    decided_at: Time | None = None
    """When the state became Applied or Discarded, or some files were first applied."""

    @property
    def unlisted_conflicts(self) -> int:
        return max((self.conflict_count or 0) - len(self.conflicts or ()), 0)

    @property
    def pending_count(self) -> int:
        if self.state not in UNDECIDED - {"Proposed"}:
            return 0
        return self.file_count - self.applied_count - self.proposed_count - self.rejected_count

    @property
    def proposed(self) -> list[FileGroup]:
        """What is in open pull requests, also from earlier diffs."""
        return [group for group in self.files or () if group.state == "Proposed"]

    @property
    def awaits_person(self) -> bool:
        return self.state in REVIEWABLE | {"TooLarge", "PushUnconfirmed"} or bool(self.left_out)

    @property
    def follow_up_stopped(self) -> str | None:
        """Why an open pull request now needs a person, if it does."""
        return self.follow_up.message if self.follow_up and self.follow_up.stopped and self.proposed else None

    @property
    def merged_before_undo(self) -> list[PullRequest]:
        return [each for each in self.pull_requests or () if each.state == "Merged" and each.undone_count]

    @property
    def needs_volume(self) -> bool:
        """A pull request does not: a follow-up gets its files back from the record."""
        return self.awaits_person or self.state == "Applying"

    @property
    def undecided(self) -> bool:
        return self.state in UNDECIDED or bool(self.left_out or self.proposed)

    def states(self) -> list[FileState]:
        """Of each file, in the order of the diff."""
        decided = states_by_index(self.files or (), self.step)
        return [decided.get(index, "Pending") for index in range(self.file_count)]

    def states_of(self, repository: Fingerprint) -> set[FileState]:
        places = parse_indexes(repository.indexes)
        return {state for index, state in enumerate(self.states()) if index in places}


def states_by_index(groups: Iterable[FileGroup], diff: str | None) -> dict[int, DecidedState]:
    return {
        index: group.state for group in groups if group.diff == diff for index in parse_indexes(group.indexes)
    }
