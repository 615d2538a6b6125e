"""The status of an AutomationRun, which only the operator writes."""

from typing import Annotated, Literal

from pydantic import Field, WithJsonSchema

from agentrota.api.automation import AutomationSpec
from agentrota.api.base import ATOMIC, Conditions, FieldsOf, Model, Time, condition
from agentrota.api.changes import Branch, Changes
from agentrota.api.checks import CheckResult
from agentrota.api.network import RefusedUrl
from agentrota.api.outputs import Attachment, CommitStatus, Output
from agentrota.api.phases import Phase
from agentrota.api.progress import (
    ApplyProgress,
    ChecksProgress,
    FollowOnProgress,
    Progress,
    StepProgress,
    TurnProgress,
    WorktreeProgress,
)
from agentrota.api.run_trigger import Trigger
from agentrota.api.step_outcomes import Tokens

WARM_START = "WarmStart"


class DecisionResult(Model):
    state: Literal["Applying", "Done", "Refused"]
    """What became of the decision at the same place in spec.decisions."""
    message: str | None = None
    """What was done, or why not."""
    step: str | None = None
    """The apply step that carried it out."""
    diff: str | None = None
    """The step whose diff it was made on."""


class Delivery(Model):
    channel: str
    """The channel, such as slack or slack-2."""
    turn: int
    """The turn that it reports on."""
    notice: str = "Result"
    """What it tells."""
    state: Literal["Pending", "Delivered", "Failed"]
    """Whether the service accepted it."""
    message: str | None = None
    """Why not."""
    attempts: int = 0
    """How many tries have failed."""
    parts_sent: int = 0
    """How many parts of a long message were accepted."""
    next_attempt_time: Time | None = None
    """When it is tried again."""


Settings = Annotated[
    AutomationSpec, WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True, **ATOMIC})
]


class RunStatus(Model):
    observed_generation: int = Field(default=-1, json_schema_extra={"x-default": -1})
    """The generation that this status describes."""
    conditions: Conditions = []
    """Succeeded: the agent finished its work. NetworkIsolated: its NetworkPolicy was in force.
    CheckoutComplete, only if False: a submodule or a Git LFS file could not be fetched.
    WarmStart, only with session.cache: the checkout and setup came from snapshots."""
    phase: Phase = Field(default="Pending", json_schema_extra={"x-default": "Pending"})
    """Where the run stands."""
    reason: str | None = None
    """Why, in one word."""
    message: str | None = None
    """The cause and the fix."""
    late: bool = False
    """Whether it started over a minute after its due time, or stands for several."""
    turn: int = 0
    """The number of the latest turn."""
    start_time: Time | None = None
    """When it got a session."""
    completion_time: Time | None = None
    """When it closed."""
    cost_usd: float | None = None
    """The cost of all its turns, at list prices."""
    tokens: Tokens | None = None
    """The tokens of all its turns."""
    summary: str | None = None
    """The start of the result, at most 2 KiB."""
    question: str | None = None
    """What the agent asks."""
    refused_urls: list[RefusedUrl] | None = None
    """The first URLs that the gateway refused to fetch for setup or the agent."""
    branch: str | None = None
    """The run's own branch."""
    repositories: list[Branch] | None = None
    """What each repository was checked out at. Changes are applied to that branch."""
    changes: Changes | None = None
    """What the agent changed."""
    checks: list[CheckResult] | None = None
    """The results of spec.verify.checks on those changes."""
    outputs: list[Output] | None = None
    """The comments, reviews, issues and labels that the agent proposed, and what became of each."""
    review_digest: str | None = None
    """With outputs, the hash of them and of the diff. A decision must then name this one."""
    attachments: list[Attachment] | None = None
    """The files that the agent handed over. `agentrota download` fetches them."""
    commit_status: CommitStatus | None = None
    """What outputs.status last reported on the pull request."""
    subject_commit: str | None = None
    """The newest commit of the trigger's pull request when it was checked out."""
    trigger: Trigger | None = None
    """For a manual run with a subject: spec.trigger, with what the forge says about that subject."""
    decisions: list[DecisionResult] = []
    """What became of each of spec.decisions."""
    deliveries: list[Delivery] = []
    """What was sent where."""
    record_key: str | None = None
    """Whoever can read this can fetch the run's records from the gateway."""
    gateway: str | None = None
    """The Service that has the run's records, as NAMESPACE/NAME."""
    progress: Progress = Field(default_factory=Progress, json_schema_extra=ATOMIC)
    """The operator's bookkeeping."""
    settings: Settings | None = None
    """The Automation's spec as resolved at admission, with only the repositories that this run gets."""

    @property
    def warm_start(self) -> str | None:
        """How a run with session.cache started, in words for a person."""
        found = condition(self.conditions, WARM_START)
        return f"{'Warm' if found.status == 'True' else 'Cold'}. {found.message}" if found else None

    @property
    def checkout_warning(self) -> str | None:
        """What the checkout could not fetch, in words for a person."""
        checkout = condition(self.conditions, "CheckoutComplete")
        if checkout and checkout.status == "False":
            return f"The checkout is incomplete. {checkout.message}"
        return None

    def with_progress(self, **changes: FieldsOf[Progress]) -> "RunStatus":
        return self.but(progress=self.progress.model_copy(update=changes))

    def with_step(self, **changes: FieldsOf[StepProgress]) -> "RunStatus":
        return self.with_progress(active_step=self.progress.active_step.model_copy(update=changes))

    def with_worktree(self, **changes: FieldsOf[WorktreeProgress]) -> "RunStatus":
        return self.with_progress(worktree=self.progress.worktree.model_copy(update=changes))

    def with_turn(self, **changes: FieldsOf[TurnProgress]) -> "RunStatus":
        return self.with_progress(turn=self.progress.turn.model_copy(update=changes))

    def with_checks(self, **changes: FieldsOf[ChecksProgress]) -> "RunStatus":
        return self.with_progress(checks=self.progress.checks.model_copy(update=changes))

    def with_apply(self, **changes: FieldsOf[ApplyProgress]) -> "RunStatus":
        return self.with_progress(apply=self.progress.apply.model_copy(update=changes))

    def with_follow_on(self, **changes: FieldsOf[FollowOnProgress]) -> "RunStatus":
        return self.with_progress(follow_on=self.progress.follow_on.model_copy(update=changes))
