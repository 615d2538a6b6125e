"""What each step's pod reports when it ends, and what the gateway tells the operator about it."""

from typing import Annotated, Literal

from pydantic import Field

from agentrota.api.base import Model, Time
from agentrota.api.cache import CacheReport
from agentrota.api.changes import Branch, FileGroup, Fingerprint, Hold, Indexes, PullRequest
from agentrota.api.checks import MAX_CHECKS
from agentrota.api.network import RefusedUrl
from agentrota.api.outputs import MAX_ATTACHMENTS, MAX_ISSUES, Attachment, Proposal
from agentrota.api.pull_requests import Description
from agentrota.api.remote import Base
from agentrota.api.worktree import MAX_LEFT_OUT, MAX_MADE_ON, LeftOut, MadeOn

Note = Annotated[str, Field(max_length=4096)]

MAX_SUMMARY_BYTES = 2048


class Tokens(Model):
    input: int = 0
    """Tokens read, cached ones included."""
    cached: int = 0
    """Tokens read from the cache."""
    output: int = 0
    """Tokens written."""


class CheckoutOutcome(Model):
    format: Literal[1] = 1
    step: Literal["checkout"] = "checkout"
    result: Literal["Done", "CheckoutFailed", "VolumeFull"]
    message: Note = ""
    """Why it failed. With Done, a warning that names the optional content that could not be fetched."""
    bases: list[Base] = []


class StillProposed(Model):
    """The files of a new diff that are just as an open pull request has them."""

    url: str
    indexes: Indexes
    undone_count: int = 0
    """How many files of the pull request are not in the new diff at all."""


class TurnOutcome(Model):
    format: Literal[1] = 1
    step: Literal["session"] = "session"
    result: Literal[
        "Done",
        "Question",
        "NothingToReport",
        "UsageLimit",
        "Interrupted",
        "AgentFailed",
        "NotIsolated",
        "Timeout",
        "OutOfMemory",
        "VolumeFull",
        "OverBudget",
    ]
    """Interrupted: the pod was told to end. A salvage that recovers no result says Done."""
    recovered: bool | None = None
    """True if an earlier pod of this turn came to this result, and left it on the volume."""
    message: Note = ""
    """The cause and the fix of a failure, the question, or the agent's reason to skip."""
    summary: Note = ""
    resets_at: Time | None = None
    isolated: bool | None = None
    file_count: Annotated[int, Field(ge=0, le=10**9)] = 0
    """Above 0 only with a `changes` record."""
    left_out: Annotated[list[LeftOut], Field(max_length=MAX_LEFT_OUT)] = []
    made_on: Annotated[list[MadeOn], Field(max_length=MAX_MADE_ON)] = []
    holds: Annotated[list[Hold], Field(max_length=10)] = []
    from_setup: Indexes | None = None
    still_proposed: list[StillProposed] = []
    fingerprints: Annotated[list[Fingerprint], Field(max_length=20)] = []
    descriptions: Annotated[list[Description], Field(max_length=20)] = []
    proposals: Annotated[list[Proposal], Field(max_length=MAX_ISSUES + 3)] = []
    attachments: Annotated[list[Attachment], Field(max_length=MAX_ATTACHMENTS)] = []
    changes_error: Note | None = None
    """Why there are changes but no record of them: they are over the limit, or cannot be read."""
    cost_usd: Annotated[float, Field(ge=0, le=10**6)] | None = None
    """The agent's own figure for this attempt alone. It counts only where the proxy is not used."""
    tokens: Tokens | None = None


class CommandResult(Model):
    name: str
    exit_code: int | None = None
    """None if it did not exit by itself."""
    message: Note = ""
    """How it failed, such as "exited with code 2"."""
    seconds: float = 0
    output: str = ""
    """The end of its output."""


class ChecksOutcome(Model):
    format: Literal[1] = 1
    step: Literal["checks"] = "checks"
    result: Literal["Done", "StartFailed", "CheckoutFailed", "NotIsolated", "VolumeFull"]
    """Done says that every command ran, however it ended."""
    message: Note = ""
    commands: Annotated[list[CommandResult], Field(max_length=MAX_CHECKS)] = []
    isolated: bool | None = None


ApplyResult = Literal["Applied", "Proposed", "Removed", "Conflict", "Refused", "Unconfirmed", "NotLanded"]


class ApplyOutcome(Model):
    format: Literal[1] = 1
    step: Literal["apply"] = "apply"
    result: ApplyResult
    """Refused leaves the rest pending. Unconfirmed: a push may have landed. NotLanded: it has not."""
    message: Note = ""
    commit: str | None = None
    """The last that was pushed to a target branch."""
    files: list[FileGroup] | None = None
    """What did land, whatever the result. For a pull request, all that it holds now. None: not known."""
    conflicts: list[str] = []
    conflict_count: int | None = None
    conflict_commit: str | None = None
    pull_requests: list[PullRequest] = []
    """Those that were opened or updated, or found merged or closed."""
    branches: list[Branch] = []
    """Those that it pushed for a pull request that it could not open, or failed to remove."""


Outcome = Annotated[CheckoutOutcome | TurnOutcome | ChecksOutcome | ApplyOutcome, Field(discriminator="step")]


class Usage(Model):
    cost_usd: float | None = None
    """None: no model that was used has a known price."""
    tokens: Tokens = Field(default_factory=Tokens)
    over_budget: bool = False
    """Whether the proxy refused a request of this step for a cost limit."""


class StepReport(Model):
    claimed: bool = False
    outcome: Outcome | None = None
    changes_digest: str | None = None
    """The gateway's own hash of the step's `changes` record."""
    usage: Usage | None = None
    """What the proxy metered for the whole run. None: it has seen no request."""
    refused_urls: list[RefusedUrl] = []
    """The first that the gateway refused to fetch, for the whole run."""
    cache: CacheReport | None = None
