"""An AutomationRun: one start of an Automation, or one refusal to start."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from agentrota.api import names
from agentrota.api.base import (
    BranchName,
    Digest,
    Json,
    Metadata,
    Model,
    Reference,
    Text,
    Time,
    rule,
    rules,
)
from agentrota.api.inputs import InputValues
from agentrota.api.outputs import ProposalNames
from agentrota.api.run_status import RunStatus
from agentrota.api.run_trigger import Trigger

# On a run that has ended: any value asks the operator for a new run with the same trigger.
RETRY_REQUESTED = f"{names.GROUP}/retry-requested"

MAX_MESSAGES = 50
MAX_MESSAGE_LENGTH = 16384
MAX_DECISIONS = 50
MAX_COMMIT_MESSAGE_LENGTH = 4096
MAX_DECISION_FILES = 1000

_IMMUTABLE = rules(rule("self == oldSelf", "cannot be changed; create another run"))
_MERGE_OR_OVERWRITE = "set merge or overwrite, not both; to do both, choose the files of each in turn"
_ALL_OR_FILES = (
    "Apply needs all: true, files or proposals, and not both all and files; Discard takes no files"
)


class Message(Model):
    text: Annotated[str, Field(min_length=1, max_length=MAX_MESSAGE_LENGTH)]
    """What to tell the agent."""
    rebase: bool | None = None
    """First move undecided changes onto the branch's newest commit. Not while some work is in no diff."""
    by: Text | None = None
    """Who sends it, as `kubectl auth whoami` says."""
    time: Time | None = None
    """When it was sent, by the sender's clock."""


class Decision(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "self.action == 'Discard' || (has(self.all) && self.all) ? !has(self.files) : "
                "has(self.files) || (has(self.proposals) && size(self.proposals) > 0)",
                _ALL_OR_FILES,
            ),
            rule("!has(self.merge) || !has(self.overwrite)", _MERGE_OR_OVERWRITE),
        )
    )

    action: Literal["Apply", "Discard"]
    """What to do with the changes."""
    digest: Digest
    """What was reviewed: status.reviewDigest if the run has one, and else status.changes.digest."""
    by: Text
    """Who decides, as `kubectl auth whoami` says."""
    all: bool | None = None
    """Every file that is still pending, and every proposal unless `proposals` is set."""
    files: (
        Annotated[
            list[Annotated[str, Field(max_length=4096)]], Field(min_length=1, max_length=MAX_DECISION_FILES)
        ]
        | None
    ) = None
    """Apply these files, named as `agentrota diff` names them."""
    proposals: ProposalNames | None = None
    """Only these of status.outputs. Without `all` or `files`, the files stay as they are."""
    pull_request: bool | None = None
    """Open a pull request instead of pushing to the branch."""
    branch: BranchName | None = None
    """The branch to apply to, in each repository with chosen files. Default: the one that was checked out."""
    message: Annotated[str, Field(min_length=1, max_length=MAX_COMMIT_MESSAGE_LENGTH)] | None = None
    """The commit message. Its first line is also a new pull request's title. Default: the agent's title."""
    merge: Annotated[str, Field(max_length=2048)] | None = None
    """The status.changes.conflictCommit with whose versions of the files the changes are merged."""
    overwrite: Annotated[str, Field(max_length=2048)] | None = None
    """The status.changes.conflictCommit whose versions of the files may be replaced."""
    allow_secrets: bool | None = None
    """Also push files that add a Secret's value. Without it, a decision that chooses one is refused."""

    @model_validator(mode="after")
    def _says_what(self) -> Self:
        if self.files if self.action == "Discard" or self.all else not (self.files or self.proposals):
            raise ValueError(_ALL_OR_FILES)
        if self.merge is not None and self.overwrite is not None:
            raise ValueError(_MERGE_OR_OVERWRITE)
        return self

    @property
    def covers_files(self) -> bool:
        return bool(self.all or self.files) or self.proposals is None


def _append_only(field: str) -> Json:
    return rule(
        f"!has(oldSelf.{field}) || (has(self.{field}) && size(self.{field}) >= size(oldSelf.{field}) && "
        f"oldSelf.{field}.all(i, old, self.{field}[i] == old))",
        f"{field} can only be appended to",
    )


def _unchanged(field: str) -> Json:
    return rule(
        f"has(self.{field}) == has(oldSelf.{field}) && "
        f"(!has(self.{field}) || self.{field} == oldSelf.{field})",
        f"{field} cannot be changed; create another run",
    )


class RunSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            _append_only("messages"),
            _append_only("withdrawnMessages"),
            _append_only("decisions"),
            _unchanged("owner"),
            _unchanged("inputs"),
        )
    )

    automation_ref: Annotated[Reference, Field(json_schema_extra=_IMMUTABLE)]
    """The Automation to run."""
    owner: Text | None = None
    """The Automation's owner. A member must set it; a manual run that names another is skipped."""
    trigger: Trigger = Field(
        default_factory=Trigger, json_schema_extra={**_IMMUTABLE, "x-default": {"type": "Manual"}}
    )
    """What started the run. Default: a person."""
    inputs: InputValues | None = None
    """The values of the Automation's spec.inputs, by name."""
    secret_access: Literal["Full"] | None = None
    """Allows inputs of free text although the session gets a Secret. Only who may read Secrets may set it."""
    stop: bool = False
    """Ends the session and keeps its conversation and changes. A new message clears it."""
    messages: Annotated[list[Message], Field(max_length=MAX_MESSAGES)] = []
    """Follow-ups and answers. Append only."""
    withdrawn_messages: (
        Annotated[list[Annotated[int, Field(ge=0, le=MAX_MESSAGES - 1)]], Field(max_length=MAX_MESSAGES)]
        | None
    ) = None
    """The places in messages, counted from 0, of those that no later turn is to get. Append only."""
    decisions: Annotated[list[Decision], Field(max_length=MAX_DECISIONS)] = []
    """What people decided about the changes. Append only; needs the verb approve."""

    def standing_messages(self, start: int = 0, stop: int | None = None) -> dict[int, Message]:
        """The messages in this range that were not withdrawn, by their place."""
        places = range(len(self.messages))[start:stop]
        return {
            place: self.messages[place] for place in places if place not in (self.withdrawn_messages or ())
        }


class Run(Model):
    """One start of an Automation, or one refusal to start."""

    metadata: Metadata
    spec: RunSpec
    """What started it, and what people have told it since."""
    status: RunStatus = Field(default_factory=RunStatus)
    """What happened."""

    @property
    def trigger(self) -> Trigger:
        """spec.trigger, with what the forge has said about a subject that a person named."""
        return self.status.trigger or self.spec.trigger


def retry_identity(run: Run, request: str) -> str:
    """From which the name of the new run is derived, so that one request starts one run."""
    return f"retry/{run.metadata.name}/{request}"


def new_run(
    automation: Metadata, trigger: Trigger, identity: str | None = None, *, owner: str | None = None
) -> Json:
    """The manifest of a run. With an identity its name is derived, and a 409 on creating it is success."""
    name = (
        {"generateName": f"{automation.name[: names.MAX_NAME - 6].rstrip('.')}-"}
        if identity is None
        else {"name": names.run_name(automation.name, automation.uid, trigger.type, identity)}
    )
    return {
        "apiVersion": names.API_VERSION,
        "kind": "AutomationRun",
        "metadata": {
            **name,
            "namespace": automation.namespace,
            "labels": {names.AUTOMATION_LABEL: automation.name},
            "annotations": {names.AUTOMATION_UID: automation.uid},
        },
        "spec": {
            "automationRef": {"name": automation.name},
            **({"owner": owner} if owner else {}),
            "trigger": {**trigger.written(), "type": trigger.type},
        },
    }
