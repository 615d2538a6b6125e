"""What a run leaves besides its diff: proposals of what to post on the forge, and attached files."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from agentrota.api.base import Model, Time
from agentrota.api.pull_requests import Label
from agentrota.api.steps import RECORD_LIMITS

MAX_ISSUES = 20
MAX_LINE_COMMENTS = 100
MAX_TITLE_CHARACTERS = 200
# GitHub takes 65,536 characters, and we add a few lines.
MAX_TEXT_BYTES = 50_000
# Of one turn's proposals together, as JSON. The run's status holds them.
MAX_PROPOSALS_BYTES = 100_000

MAX_ATTACHMENTS = 50
MAX_ATTACHMENT_BYTES = 50 << 20
MAX_ATTACHMENTS_BYTES = RECORD_LIMITS["attachments"]

# Each is also the name of a field of spec.outputs.
OutputKind = Literal["comment", "review", "issue", "labels"]
OUTPUT_KINDS: tuple[OutputKind, ...] = get_args(OutputKind)
OutputState = Literal["Pending", "Approved", "Posted", "Failed", "Discarded", "Expired"]
# A person can apply or discard a proposal in one of these states.
AWAITING_PERSON: frozenset[OutputState] = frozenset({"Pending", "Failed"})
NOT_FINAL: frozenset[OutputState] = AWAITING_PERSON | {"Approved"}

ProposalNames = Annotated[list[Annotated[str, Field(max_length=32)]], Field(max_length=50)]
# It is used as a file's name on the reviewer's machine, and in a URL.
ATTACHMENT_NAME = r"^[^./\\:\x00-\x1f\x7f][^/\\:\x00-\x1f\x7f]*$"


class OutputPolicy(Model):
    approval: Literal["Required", "Automatic"] = "Required"
    """Required (default) waits for a person. Automatic posts it once the agent has finished its work."""


class IssuePolicy(OutputPolicy):
    max: Annotated[int, Field(ge=1, le=MAX_ISSUES)] = 1
    """How many issues one run may file. Default: 1."""
    labels: Annotated[list[Label], Field(max_length=20)] = []
    """Labels that each issue gets."""


class LabelsPolicy(OutputPolicy):
    allow: Annotated[list[Label], Field(min_length=1, max_length=100)]
    """The labels among which the agent chooses."""


class StatusPolicy(Model):
    pass


class Outputs(Model):
    comment: OutputPolicy | None = None
    """A comment on the run's issue or pull request. A later run for the same subject updates it."""
    review: OutputPolicy | None = None
    """A review of the run's pull request, with comments on lines. It never approves the pull request."""
    issue: IssuePolicy | None = None
    """New issues in the subject's repository, or else in the first of spec.repositories with a secretRef."""
    labels: LabelsPolicy | None = None
    """Labels to add to the run's issue or pull request."""
    status: StatusPolicy | None = None
    """Shows the run's progress on its pull request, as a commit status."""

    def policy(self, kind: OutputKind) -> OutputPolicy | None:
        found: OutputPolicy | None = getattr(self, kind)
        return found


class LineComment(Model):
    path: Annotated[str, Field(max_length=4096)]
    """The file, by its name after the pull request."""
    line: int | None = None
    """The line's number after the pull request. Unset for a line that it removes."""
    old_path: Annotated[str, Field(max_length=4096)] | None = None
    """The file's earlier name, if the pull request renames it."""
    old_line: int | None = None
    """The line's number before the pull request. Unset for a line that it adds."""
    code: Annotated[str, Field(max_length=200)] = ""
    """The start of that line."""
    body: Annotated[str, Field(max_length=MAX_TEXT_BYTES)]
    """What the agent says about it."""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else f"{self.path}:{self.old_line} (removed)"


class Proposal(Model):
    """What an agent wants to have posted. It does not say where."""

    kind: OutputKind
    """Which of spec.outputs it is."""
    title: Annotated[str, Field(max_length=MAX_TITLE_CHARACTERS)] | None = None
    """An issue's title."""
    body: Annotated[str, Field(max_length=MAX_TEXT_BYTES)] | None = None
    """The text, or a review's summary. It is dropped once it is decided and a later turn has ended."""
    comments: Annotated[list[LineComment], Field(max_length=MAX_LINE_COMMENTS)] | None = None
    """A review's comments on lines."""
    labels: Annotated[list[Label], Field(max_length=100)] | None = None
    """The labels to add, or those of an issue."""

    @property
    def topic(self) -> tuple[str, str]:
        """A later proposal replaces a pending one with the same topic."""
        return self.kind, " ".join((self.title or "").casefold().split())


class Output(Proposal):
    name: str
    """Such as comment-1. A decision names it in `proposals`."""
    state: OutputState = "Pending"
    """Pending and Failed wait for a person. Approved is about to be posted."""
    step: str
    """The turn that proposed it."""
    commit: str | None = None
    """The pull request's commit that a review is about."""
    hash: str | None = None
    """A hash of what it says, which `reviewDigest` covers."""
    unfinished: bool | None = None
    """Whether the run failed or was stopped after proposing it. It then needs a person's approval."""
    url: str | None = None
    """Its page, once it is posted."""
    message: str | None = None
    """Why it is not posted, or what the forge left out."""
    decision: int | None = None
    """The place in spec.decisions that approved it. Unset if its approval is automatic."""
    expires_at: Time | None = None
    """When it is dropped if nobody has decided."""
    posted_at: Time | None = None
    """When it was posted."""
    attempts: int | None = None
    """How many tries have failed."""
    next_attempt_time: Time | None = None
    """When it is tried again."""


class Attachment(Model):
    name: Annotated[str, Field(max_length=255, pattern=ATTACHMENT_NAME)]
    """The file's name."""
    size: Annotated[int, Field(ge=0, le=MAX_ATTACHMENT_BYTES)]
    """In bytes."""
    step: str = ""
    """The turn whose `attachments` record holds it."""
    offset: Annotated[int, Field(ge=0, le=MAX_ATTACHMENTS_BYTES)] = 0
    """Where it starts in that record."""


class CommitStatus(Model):
    state: Literal["Running", "Succeeded", "Failed"]
    """What the pull request shows."""
    description: str
    """The words beside it."""
    commit: str | None = None
    """The commit that has it."""
    error: str | None = None
    """Why the forge does not show it."""
    attempts: int | None = None
    """How many tries have failed."""
    next_attempt_time: Time | None = None
    """When it is tried again."""
