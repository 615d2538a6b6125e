"""The Automation resource: a prompt, and what starts it."""

import re
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from agentrota.api.automation_status import AutomationStatus
from agentrota.api.base import (
    BranchName,
    Duration,
    Metadata,
    Model,
    Reference,
    Text,
    WebAddress,
    rule,
    rules,
)
from agentrota.api.channels import Channel
from agentrota.api.checks import Script, Verify
from agentrota.api.inputs import MAX_INPUTS, Input
from agentrota.api.outputs import Outputs
from agentrota.api.placeholders import FIX, placeholder_rule, unknown_placeholders
from agentrota.api.pull_requests import CommitPolicy, PullRequestPolicy, WhenPending
from agentrota.api.remote import FetchPolicy, Forge
from agentrota.api.session import Agent, Session
from agentrota.api.triggers import Triggers

MAX_PROMPT_BYTES = 64 * 1024

WhenBlocked = Literal["Skip", "Queue"]

_LONG_PROMPT = "at most 64 KiB; keep long material in the repository and name it"
_EMPTY_PROMPT = "must say what to do"
_UNKNOWN_ZONE = "must be an IANA time zone, such as Europe/Berlin, in its own letter case"
_CREDENTIAL_IN_URL = "must not hold a credential; put it in a Secret and set secretRef"
# A user name alone is not a credential, unless it is a token: GitHub and others take one in that place.
_SECRET_IN_WEB_URL = "^https?://(gh[pousr]_|github_pat_|glpat-|[^/]*(:|[A-Za-z0-9]{32}))[^/]*@"


def _checked_prompt(prompt: str) -> str:
    if not prompt.strip():
        raise ValueError(_EMPTY_PROMPT)
    if len(prompt.encode()) > MAX_PROMPT_BYTES:
        raise ValueError(_LONG_PROMPT)
    if unknown := unknown_placeholders(prompt):
        raise ValueError(f"unknown placeholder {{{{{unknown[0]}}}}}: {FIX}")
    return prompt


@cache
def _zones() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text().split())


def _checked_zone(zone: str) -> str:
    if zone not in _zones():
        raise ValueError(_UNKNOWN_ZONE)
    return zone


def _checked_url(url: str) -> str:
    if re.match(_SECRET_IN_WEB_URL, url):
        raise ValueError(_CREDENTIAL_IN_URL)
    return url


Prompt = Annotated[
    str,
    Field(
        max_length=MAX_PROMPT_BYTES,
        json_schema_extra=rules(
            rule("self.trim() != ''", _EMPTY_PROMPT),
            rule(f"size(bytes(self)) <= {MAX_PROMPT_BYTES}", _LONG_PROMPT),
            placeholder_rule(),
        ),
    ),
    AfterValidator(_checked_prompt),
]
TimeZone = Annotated[
    str,
    Field(
        max_length=64,
        json_schema_extra=rules(
            rule(
                "self.matches('^[A-Z][^:]*$') && self != 'Local' && "
                "timestamp('2020-01-01T00:00:00Z').getHours(self) >= 0",
                _UNKNOWN_ZONE,
            )
        ),
    ),
    AfterValidator(_checked_zone),
]
GitAddress = Annotated[
    str,
    Field(
        max_length=2048,
        pattern=r"^((https?|ssh)://[^\s/-][^\s/]*/|[A-Za-z0-9][^\s/@:]*@[A-Za-z0-9][^\s/@:]*:)[^\s]+$",
        json_schema_extra=rules(rule(f"!self.matches('{_SECRET_IN_WEB_URL}')", _CREDENTIAL_IN_URL)),
    ),
    AfterValidator(_checked_url),
]


class Repository(Model):
    url: GitAddress
    """An https, http or ssh address. One that ends in /* takes the card's or event's repository."""
    name: Annotated[str, Field(max_length=100, pattern=r"^[A-Za-z0-9_][-A-Za-z0-9_.]*$")] | None = None
    """Its folder. Default: the end of the URL."""
    branch: BranchName | None = None
    """The branch to start from and apply to. Default: the remote's HEAD."""
    secret_ref: Reference | None = None
    """A Secret with username and password, or identity and known_hosts, or a GitHub App's three keys."""
    forge: Forge | None = None
    """What serves its pull requests. Default: told from the host."""
    api_url: WebAddress | None = None
    """The address of that API. Default: derived from the URL."""
    submodules: FetchPolicy | None = None
    """Try (default): one that cannot be fetched is a warning. Require: it fails the run. Skip: fetch none."""
    lfs: FetchPolicy | None = None
    """Try (default), Require or Skip, for Git LFS files. One that is not fetched holds only its pointer."""
    depth: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """Fetch only this many commits, of this branch alone. Default: every branch with all its history."""
    paths: (
        Annotated[
            list[Annotated[str, Field(min_length=1, max_length=1024)]], Field(min_length=1, max_length=200)
        ]
        | None
    ) = None
    """Check out only these folders, and the files in the folders above them. Default: everything."""

    @property
    def folder(self) -> str:
        return self.name or re.split("[/:]", self.url.rstrip("/"))[-1].removesuffix(".git")


class ChangesPolicy(Model):
    mode: Literal["Review", "PullRequest", "Ignore"] = "Review"
    """Review (default) waits for a person. PullRequest opens one at once. Ignore drops the changes."""
    expire_after: Duration = "7d"
    """How long undecided changes wait. Default: 7d."""
    protected_paths: Annotated[list[Text], Field(max_length=100)] = []
    """Globs, such as test/**. A change to a file that matches waits for a person in every mode."""
    when_pending: WhenPending = "Keep"
    """While earlier changes are undecided or in an open pull request: Keep (default), Replace or Skip."""
    target: Literal["Base", "Subject"] = "Base"
    """Base (default) is the repository's branch. Subject is the branch of the event's pull request."""
    commit: CommitPolicy = Field(default_factory=CommitPolicy)
    """Who commits, and how."""
    pull_request: PullRequestPolicy = Field(default_factory=PullRequestPolicy)
    """How a pull request is opened and followed up."""


class Limits(Model):
    concurrent_runs: Annotated[int, Field(ge=1, le=100)] = 3
    """How many cards or events, each about another subject, are worked on at once. Default: 3."""
    cost_per_run_usd: Annotated[float, Field(gt=0)] | None = None
    """The proxy refuses model requests once a run, over all its turns, has cost this much."""
    cost_per_day_usd: Annotated[float, Field(gt=0)] | None = None
    """No turn starts and the proxy refuses requests once the day, in timeZone, has cost this much."""
    consecutive_failures: Annotated[int, Field(ge=1, le=1000)] | None = None
    """After this many failures in a row only manual runs start, until one succeeds or the spec changes."""


class Defaults(Model):
    """The part of a spec that an install can give defaults for."""

    agent: Agent = Field(default_factory=Agent)
    """The agent and its model."""
    session: Session = Field(default_factory=Session)
    """The agent's pod: its image, setup, network and volume."""
    changes: ChangesPolicy = Field(default_factory=ChangesPolicy)
    """What becomes of the files that the agent changed."""
    limits: Limits = Field(default_factory=Limits)
    """Limits on runs, cost and failures."""
    when_busy: WhenBlocked | None = None
    """While a run is open. Default: schedules, webhooks and people Skip; the rest Queue."""
    when_full: WhenBlocked | None = None
    """While every session is in use. Default: as for whenBusy."""


class AutomationSpec(Defaults):
    prompt: Prompt
    """What the agent is asked to do. At most 64 KiB."""
    inputs: Annotated[list[Input], Field(max_length=MAX_INPUTS)] = []
    """Values that a person gives when starting a run. The prompt uses them as {{inputs.NAME}}."""
    schedule: Annotated[str, Field(max_length=256)] | None = None
    """Five-field cron, a macro such as @daily, words such as "weekdays at 9", or one moment."""
    time_zone: TimeZone = "UTC"
    """The schedule's IANA time zone. Default: UTC."""
    grace_period: Duration | None = None
    """A run later than this is Missed. Default: no limit, and 1h for one moment."""
    suspend: bool = False
    """While true, only manual runs start, and nothing is caught up afterwards."""
    triggers: Triggers = Field(default_factory=Triggers)
    """What else starts a run."""
    repositories: Annotated[list[Repository], Field(max_length=20)] = []
    """What is checked out for the agent."""
    precondition: Script | None = None
    """A bash script that runs after setup and before the agent. Exit 0 goes on, and 1 skips the run."""
    verify: Verify = Field(default_factory=Verify)
    """The checks that the agent's changes must pass."""
    outputs: Outputs = Field(default_factory=Outputs)
    """What a run may post on the forge. Each one that is named, except status, gives the agent a tool."""
    delivery: Annotated[list[Channel], Field(max_length=10)] = []
    """Where results, failures and questions are sent."""
    memory: Literal["Read", "None", "Refresh"] = "Read"
    """Whether the agent gets the namespace's memory (Read, the default), does not, or updates it."""
    owner: Text | None = None
    """Whose inbox gets the results, as `kubectl auth whoami` says. Unset: everyone's in the namespace."""
    secret_access: Literal["Full", "Restricted"] = "Full"
    """Restricted keeps each Secret to its annotation agentrota.dev/only-for, and out of the session."""
    history_limit: Annotated[int, Field(ge=1, le=100)] = 20
    """How many closed runs are kept. As many skipped ones are kept apart. Default: 20."""


class Automation(Model):
    """A prompt for a coding agent, and what starts it."""

    metadata: Metadata
    spec: AutomationSpec
    """What to run, and when."""
    status: AutomationStatus = Field(default_factory=AutomationStatus)
    """What happened, and what is next."""
