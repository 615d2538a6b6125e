"""What the gateway tells each step's pod to do. `api.steps` has the protocol."""

from typing import Literal

from pydantic import Field

from agentrota.api.base import Model
from agentrota.api.cache import CacheAssignment
from agentrota.api.changes import Branch, FileGroup, PullRequest
from agentrota.api.network import Outbound
from agentrota.api.outputs import Attachment, OutputKind
from agentrota.api.pull_requests import CommitPolicy, Description, PullRequestPolicy
from agentrota.api.remote import Base, Remote
from agentrota.api.session import AgentType, Effort, ModelProvider
from agentrota.api.steps import PROBE_SECONDS
from agentrota.api.worktree import MadeOn


class ProxyAccess(Model):
    """What setup or the agent needs to use the gateway as its HTTP and HTTPS proxy."""

    ticket: str = Field(repr=False)
    ca_certificate: str
    """It vouches for the gateway, and for each host whose requests the gateway reads."""
    internet: bool = False
    has_urls: bool = False


class CheckoutAssignment(Model):
    step: Literal["checkout"] = "checkout"
    branch: str
    repositories: list[Remote]
    setup: str | None = None
    files: list[str] = []
    outbound: Outbound = Field(default_factory=Outbound)
    """With the outbound proxy's password. It is for the clone, and is not handed on to setup."""
    proxy: ProxyAccess | None = None
    """For setup."""
    cache: CacheAssignment | None = None


class SessionAssignment(Model):
    """What every step needs that runs code in a worktree, with the session's network."""

    bases: list[Base] = []
    """With one, the agent works in that repository's folder; else in the folder that holds them all."""
    files: list[str] = []
    diff: str | None = None
    """The step that recorded the latest diff, if that bears on this volume."""
    decided: list[FileGroup] = []
    """What became of the files of that diff and of earlier ones."""
    made_on: list[MadeOn] = []
    restore: Literal["Restore", "Rebase"] | None = None
    """How a new volume gets those files back: on the commits that they started from, or on newer ones."""
    probe_port: int
    """A port of the gateway that the NetworkPolicy puts out of reach."""
    probe_seconds: float = PROBE_SECONDS
    require_isolation: bool = True
    outbound: Outbound = Field(default_factory=Outbound)
    """Without the outbound proxy, which an agent reaches only through the gateway."""
    proxy: ProxyAccess | None = None
    after_setup: bool = False
    """Whether setup or the precondition has run on the volume, and nothing since."""
    variables: dict[str, str] = {}
    """The run's subject and inputs."""


class OutputRights(Model):
    """What the agent may propose in this turn."""

    kinds: list[OutputKind] = []
    refusals: dict[OutputKind, str] = {}
    """Why each other kind cannot be proposed."""
    labels: list[str] = []
    max_issues: int = 0
    earlier_issues: list[str] = []
    """The titles of those that the run has proposed already, and that nobody has rejected."""
    filed_issues: list[str] = []
    """Those of them that are approved or posted."""


class TurnAssignment(SessionAssignment):
    step: Literal["session"] = "session"
    turn: int
    attempt: int
    prompt: str
    """What the agent is told in this attempt. With a conversation to resume, only what is new."""
    full_prompt: str
    """What it is told if there turns out to be no conversation to resume: the task and all messages."""
    instructions: str = ""
    """Added to the system prompt, before the repository's own."""
    agent: AgentType
    model: str | None = None
    provider: ModelProvider | None = None
    region: str | None = None
    project: str | None = None
    effort: Effort | None = None
    command: list[str] | None = None
    proxied: bool = True
    """Whether the model is reached through /model. If not, session.env holds the way."""
    internet: bool = False
    tool_servers: list[str] = []
    timeout_seconds: float
    record_changes: bool = True
    protected_paths: list[str] = []
    outputs: OutputRights = Field(default_factory=OutputRights)
    attachments: list[Attachment] = []
    """Those of earlier turns, which count towards the limits."""
    earlier_turns: list[str] = []
    """Steps whose `state` record can bring the conversation back to a new volume, oldest first."""
    salvage: bool = False
    """Start no agent: record the conversation, result, state and changes that a dead pod left."""


class CommandToRun(Model):
    name: str
    run: str
    timeout_seconds: float


class ChecksAssignment(SessionAssignment):
    """For the checks, and without a `diff` for the precondition."""

    step: Literal["checks"] = "checks"
    commands: list[CommandToRun]


class ApplyAssignment(Model):
    step: Literal["apply"] = "apply"
    identity: str
    """Unique to this apply and the same for each retry. A trailer holds it, so that it lands once."""
    repeated: bool = False
    """Whether an earlier pod had this assignment, and so may have pushed."""
    confirm_only: bool = False
    """Push nothing: report what an earlier step with this identity has pushed."""
    namespace: str
    automation: str
    run: str
    branch: str
    """The run's own branch, for a pull request."""
    repositories: list[Remote]
    diff: str
    digest: str
    files: list[str] | None = None
    """None: all that are pending."""
    decided: list[FileGroup] = []
    target_branch: str | None = None
    """In place of the branches that were checked out."""
    by: str | None = None
    """None: changes.mode started this, so files that must wait for a person are refused."""
    allow_secrets: bool = False
    protected_paths: list[str] = []
    pull_request: bool = False
    pull_requests: list[PullRequest] = []
    """This run's own, from earlier steps."""
    merge: str | None = None
    overwrite: str | None = None
    remove_branches: list[Branch] = []
    """If there are any, removing them is all that the step does."""
    result: str = ""
    setup_note: str | None = None
    checks: list[str] = []
    """The lines about the checks in a pull request's body."""
    subject: str | None = None
    subject_url: str | None = None
    subject_repository: str | None = None
    """The repository whose target branch is that of a person's pull request."""
    replaces: bool = False
    """Take over an earlier run's open pull request even if there is no subject."""
    descriptions: list[Description] = []
    message: str | None = None
    """A person's own commit message."""
    run_url: str | None = None
    commit_policy: CommitPolicy = Field(default_factory=CommitPolicy)
    signing_key: str | None = Field(default=None, repr=False)
    pull_request_policy: PullRequestPolicy = Field(default_factory=PullRequestPolicy)
    outbound: Outbound = Field(default_factory=Outbound)


class Probe(Model):
    """How a checkout's pod tests that setup's NetworkPolicy is in force, as a turn's does."""

    port: int
    seconds: float = PROBE_SECONDS
    required: bool = True


class Claim(Model):
    journal_key: str = Field(default="", repr=False)
    """Signs what a runner leaves on the volume for a later one. It is the same for the whole run."""
