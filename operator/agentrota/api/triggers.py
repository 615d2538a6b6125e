"""An Automation's `triggers`: what starts it, apart from its schedule."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from agentrota.api.base import Duration, Model, Name, SecretRef, Text, WebAddress, rule, rules

EventType = Literal[
    "github.pull_request.opened",
    "github.pull_request.ready_for_review",
    "github.pull_request.updated",
    "github.pull_request.merged",
    "github.pull_request.closed",
    "github.review.approved",
    "github.ci.passed",
    "github.ci.failed",
    "github.issue.opened",
    "github.issue.labeled",
    "github.comment.created",
    "gitlab.merge_request.opened",
    "gitlab.merge_request.ready_for_review",
    "gitlab.merge_request.updated",
    "gitlab.merge_request.merged",
    "gitlab.merge_request.closed",
    "gitlab.review.approved",
    "gitlab.ci.passed",
    "gitlab.ci.failed",
    "gitlab.issue.opened",
    "gitlab.issue.labeled",
    "gitlab.comment.created",
    "gitea.pull_request.opened",
    "gitea.pull_request.ready_for_review",
    "gitea.pull_request.updated",
    "gitea.pull_request.merged",
    "gitea.pull_request.closed",
    "gitea.review.approved",
    "gitea.ci.passed",
    "gitea.ci.failed",
    "gitea.issue.opened",
    "gitea.issue.labeled",
    "gitea.comment.created",
    "linear.issue.status_changed",
    "linear.issue.assigned",
    "linear.issue.priority_changed",
    "sentry.issue.created",
    "sentry.alert.triggered",
    "sentry.metric_alert.triggered",
]

Texts = Annotated[list[Text], Field(max_length=100)]
Column = Annotated[str, Field(min_length=1, max_length=100)]


class WebhookTrigger(Model):
    pass_body: bool = False
    """Whether the request's body reaches the agent, as outside text. Default: false."""
    secret_ref: SecretRef | None = None
    """The URL's token. Without it, `agentrota webhook rotate` makes one."""


class EventConditions(Model):
    repositories: Texts = []
    """Only these repositories, as owner/name."""
    projects: Texts = []
    """Only these Linear teams or projects, or Sentry projects."""
    actors: Texts = []
    """Only what these people did."""
    ignore_actors: Texts = []
    """Never what these people did."""
    labels: Texts = []
    """Only subjects with one of these labels."""
    priorities: Texts = []
    """Only these Linear priorities or Sentry levels."""
    command: Annotated[str, Field(max_length=100, pattern=r"^ *\S+( +\S+)* *$")] | None = None
    """Only comments that start with this, such as /review, from someone with write access."""
    forks: bool = False
    """Whether pull requests from forks count. Default: false."""
    drafts: bool = False
    """Whether draft pull requests count. Default: false."""
    strangers: bool = False
    """Whether anyone counts in a public repository, not only writers and those in actors. Default: false."""


class EventTrigger(Model):
    types: Annotated[list[EventType], Field(min_length=1, max_length=64)]
    """The events that start a run."""
    secret_ref: SecretRef
    """The secret that the sender signs with, or that GitLab sends as its token."""
    when: EventConditions = Field(default_factory=EventConditions)
    """Conditions that must all hold. Letter case does not matter."""
    cooldown: Duration = "5m"
    """The least time between two runs for one subject. Its last event runs when it ends. Default: 5m."""


class BoardMoves(Model):
    started: Column | None = None
    """Where the card goes when its session has started."""
    in_review: Column | None = None
    """Where it goes when its changes await review or its pull request is open."""
    failed: Column | None = None
    """Where it goes when its run fails."""


class BoardConditions(Model):
    repositories: Texts = []
    """Only cards of these repositories, as owner/name."""


_SAME_COLUMN = "each moveTo column must differ from column, or the card would start another run"


class BoardTrigger(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "!has(self.moveTo) || ("
                + " && ".join(
                    f"(!has(self.moveTo.{move}) || "
                    f"self.moveTo.{move}.trim().lowerAscii() != self.column.trim().lowerAscii())"
                    for move in ("started", "inReview", "failed")
                )
                + ")",
                _SAME_COLUMN,
            )
        )
    )

    board: Annotated[str, Field(max_length=128, pattern=r"^ *[A-Za-z0-9][-A-Za-z0-9_]*/[0-9]{1,9} *$")]
    """A GitHub project, as owner/number."""
    column: Column
    """A card that enters this Status column starts a run."""
    move_to: BoardMoves = Field(default_factory=BoardMoves)
    """Where the card goes as its run proceeds."""
    include_existing: bool = False
    """Whether cards already in the column start runs. Default: false."""
    when: BoardConditions = Field(default_factory=BoardConditions)
    """Conditions on the card."""
    secret_ref: SecretRef
    """A token or a GitHub App that may read the project, and write it if moveTo is set."""
    api_url: WebAddress = "https://api.github.com"
    """The address of GitHub's API. Default: https://api.github.com."""

    @model_validator(mode="after")
    def _moves_leave_the_column(self) -> Self:
        moves = (self.move_to.started, self.move_to.in_review, self.move_to.failed)
        if self.column.strip().lower() in [move.strip().lower() for move in moves if move]:
            raise ValueError(_SAME_COLUMN)
        return self


class FilesTrigger(Model):
    repository: Text | None = None
    """The name of one of spec.repositories. Default: the first."""
    paths: Annotated[list[Text], Field(min_length=1, max_length=100)]
    """Globs, such as docs/**. A commit that touches a matching path starts a run."""
    interval: Duration = "1m"
    """How often the branch is read. Default: 1m."""


class AfterTrigger(Model):
    automation: Name
    """An Automation in this namespace whose success starts a run."""


class Triggers(Model):
    webhook: WebhookTrigger | None = None
    """Start on a POST to a secret URL."""
    events: Annotated[list[EventTrigger], Field(max_length=20)] = []
    """Start on events from GitHub, GitLab, Gitea, Linear or Sentry."""
    boards: Annotated[list[BoardTrigger], Field(max_length=10)] = []
    """Start on cards of GitHub project boards."""
    files: Annotated[list[FilesTrigger], Field(max_length=10)] = []
    """Start on commits that touch certain files."""
    after: Annotated[list[AfterTrigger], Field(max_length=20)] = []
    """Start when another Automation succeeds."""
