"""status.progress: what the operator must remember about a run between two reconciles.

Users do not rely on these fields. Each concern has its own type, and `RunStatus` has a `with_...` method to
update each.
"""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, model_validator

from agentrota.api import names
from agentrota.api.base import Json, Model, Time
from agentrota.api.phases import Phase

MAX_INPUT_BYTES = 32 * 1024
MAX_INPUTS = 8

InputKind = Literal["Precondition", "CheckFailed", "CIFailed", "ChangesRequested", "Conflict"]


class Ending(Model):
    phase: Phase
    """The phase that the run will take."""
    reason: str
    """Its reason."""
    message: str
    """Its message."""


class TurnInput(Model):
    kind: InputKind
    """What happened. It chooses the sentence that introduces the text to the agent."""
    text: Annotated[str, Field(max_length=MAX_INPUT_BYTES)] = ""
    """The details, such as the end of a log. The agent gets them marked as outside text."""
    rebase: bool | None = None
    """First move undecided changes onto the branch's newest commit."""
    pull_request: str | None = None
    """The page of the pull request that it is about. It lapses once that is no longer the run's open one."""


class StepProgress(Model):
    key: str | None = None
    """The step that is under way, such as turn-2-1. A run has at most one."""
    start_time: Time | None = None
    """When it began."""
    job_created: bool = False
    """Whether its Job is known to have existed."""
    blocked: bool = False
    """Whether status.message says why its pod has not started."""
    in_setup: bool = False
    """Whether its pod has finished the clone and been moved to the network of session.setup."""
    ending: Ending | None = None
    """Set while its pod is being ended from outside. The run then ends like this."""
    salvage: Ending | None = None
    """Set if this step only records what a dead pod left. The run then ends like this."""


class WorktreeProgress(Model):
    volume: str | None = None
    """The run's PersistentVolumeClaim, until it is removed."""
    checkout: int = 0
    """The number of the latest checkout."""
    base: str | None = None
    """The key of the latest checkout that succeeded."""
    restore: bool = False
    """Whether the volume is new and gets the recorded changes back, on the commits that they start from."""
    rebased: bool = False
    """Whether those changes are merged onto the newest commits instead."""
    replace_volume: bool = False
    """Whether the next turn needs a new volume, because work that no diff holds was discarded."""
    untouched: bool = False
    """Whether no turn has begun on the volume, so that any change on it is setup's."""
    unrecorded: bool = False
    """Whether an agent has worked on the volume since its changes were last recorded."""


class ChecksProgress(Model):
    number: int = 0
    """The number of the latest attempt at the precondition or the checks."""
    attempt: int = 0
    """How often the latest diff's checks were begun. An eviction begins them again."""
    retries: int = 0
    """How many of verify.retries are used. A follow-up gives them back."""
    ended: list[str] = []
    """The keys of the steps that have an `output` record, in order."""
    volumes: list[str] = []
    """The PersistentVolumeClaims of fresh checkouts, until they are removed. The newest is last."""
    nothing_to_report: str | None = None
    """The agent's reason to notify nobody, which holds if the checks pass."""


class TurnProgress(Model):
    attempt: int = 0
    """The number of the turn's attempt. An eviction starts another."""
    ended: list[str] = []
    """The keys of the turn steps that have ended, in order."""
    first_message: int = 0
    """The first of spec.messages that no agent has had before this turn."""
    messages_read: int = 0
    """How many of spec.messages have been handed to a turn."""
    inputs: list[TurnInput] | None = None
    """What this turn is told besides people's messages. Cleared once an agent has had it."""
    next_inputs: list[TurnInput] | None = None
    """Inputs that wait for the next turn. Like an unread message, they start one."""
    stopped: int | None = None
    """How many messages there were when spec.stop was seen. One more clears spec.stop."""
    wait_until: Time | None = None
    """When a run that waits goes on or ends by itself."""
    resumes: bool = False
    """Whether it then goes on with the same turn."""
    working_since: Time | None = None
    """Since when the run is Preparing or Running, if it is."""
    worked_seconds: int | None = None
    """For how long it was Preparing or Running before that."""


class ApplyProgress(Model):
    number: int = 0
    """The number of the latest apply step."""
    decision: int | None = None
    """The place in spec.decisions that it carries out. Unset when changes.mode started it."""
    removes_branches: bool = False
    """Whether it is to remove status.changes.branches."""
    unconfirmed: int | None = None
    """The number of an apply step whose push may have landed. Later steps only look for that push."""
    confirm_time: Time | None = None
    """When the next of those starts."""
    proposed: str | None = None
    """A digest for which no pull request is opened or updated without a decision, or no second time."""


class FollowOnProgress(Model):
    pull_requests_read: int = 0
    """How many messages there were when the open pull requests were last read before a turn."""
    warned: bool = False
    """Whether people were told that the changes will expire."""
    card_column: str | None = None
    """Where the run's card was last moved."""
    chained: bool = False
    """Whether the Automations that follow this one have been started."""
    remembered: int = 0
    """The last turn whose edits are in the memory."""


class Progress(Model):
    # The API server must keep the fields of format 1 until the operator has moved them.
    model_config = ConfigDict(json_schema_extra={"x-kubernetes-preserve-unknown-fields": True})

    format: int = names.PROGRESS_FORMAT
    """The format version of this bookkeeping."""
    active_step: StepProgress = Field(default_factory=StepProgress)
    """The step whose Job is being created, watched or read."""
    worktree: WorktreeProgress = Field(default_factory=WorktreeProgress)
    """The volume on which the agent works."""
    turn: TurnProgress = Field(default_factory=TurnProgress)
    """The conversation with the agent."""
    checks: ChecksProgress = Field(default_factory=ChecksProgress)
    """The precondition and the checks."""
    apply: ApplyProgress = Field(default_factory=ApplyProgress)
    """The pushing of changes."""
    follow_on: FollowOnProgress = Field(default_factory=FollowOnProgress)
    """Which follow-on tasks are done."""
    uid: str | None = None
    """The UID of the run that this status was written for. Another one means a restore from a backup."""
    leader: str | None = None
    """The operator that last took over this run. Writing it makes an earlier one's pending write fail."""
    settled: bool = False
    """Whether the run is closed, decided and has no pending work, so that it may be pruned."""

    @property
    def applying(self) -> bool:
        """Whether an apply step is under way."""
        return self.active_step.key == names.apply_key(self.apply.number)

    @model_validator(mode="before")
    @classmethod
    def _read_format_1(cls, stored: Any) -> Any:
        return grouped(stored) if isinstance(stored, dict) else stored


# Format 1 had all fields in one list. This is where each of them is now.
FORMAT_1_FIELDS = {
    "step": ("activeStep", "key"),
    "stepStartTime": ("activeStep", "startTime"),
    "applyStartTime": ("activeStep", "startTime"),
    "turns": ("turn", "ended"),
    "applies": ("apply", "number"),
    "applying": ("apply", "decision"),
} | {
    name: (group, name)
    for group, unchanged in {
        "activeStep": ("jobCreated", "ending", "salvage"),
        "worktree": ("volume", "checkout", "base", "restore", "rebased", "replaceVolume", "unrecorded"),
        "turn": ("attempt", "firstMessage", "messagesRead", "stopped", "waitUntil", "resumes"),
        "apply": ("unconfirmed", "confirmTime", "proposed"),
        "followOn": ("pullRequestsRead", "warned", "cardColumn", "chained", "remembered"),
    }.items()
    for name in unchanged
}


def grouped(stored: Json) -> Json:
    """A stored status.progress, with any fields of format 1 moved into their groups."""
    if stored.keys().isdisjoint(FORMAT_1_FIELDS):
        return stored
    progress = dict(stored)
    if progress.get("applyStartTime"):
        progress["step"] = names.apply_key(progress.get("applies", 0))
    for old, (group, name) in FORMAT_1_FIELDS.items():
        if (value := progress.pop(old, None)) is not None:
            progress[group] = progress.get(group, {}) | {name: value}
    return progress
