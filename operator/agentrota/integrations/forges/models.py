"""What a forge reports about a pull request or an issue, in the same form for every forge."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

PullState = Literal["Open", "Merged", "Closed"]


@dataclass(frozen=True)
class Pull:
    """A pull request, or a GitLab merge request."""

    number: int
    url: str
    state: PullState
    title: str
    body: str
    base: str
    """The branch that it is to be merged into."""
    head: str | None
    """The branch that has the changes. None if that branch is in a fork."""
    commit: str = ""
    """The newest commit of that branch."""
    may_conflict: bool = False
    """The forge says that it cannot be merged. `ForgeClient.has_conflict` tells whether that is why."""
    updated_at: datetime | None = None


@dataclass(frozen=True)
class CIJob:
    """A job, a check or a commit status."""

    name: str
    state: Literal["Running", "Failed", "Passed"]
    """One that was skipped, cancelled or allowed to fail counts as Passed: it asks for no fix."""
    description: str = ""
    url: str = ""
    finished_at: datetime | None = None
    id: int | None = None
    """Set if the forge itself ran the job, and so has its log."""


@dataclass(frozen=True)
class ChangeRequest:
    """A review that asks for changes, and that its author has not replaced by an approval."""

    id: int
    author: str
    body: str
    submitted_at: datetime | None
    official: bool = False
    """Gitea's mark on a review that counts towards merging."""


@dataclass(frozen=True)
class ReviewComment:
    body: str
    path: str = ""
    line: int | None = None
    context: str = ""
    """The part of the diff that ends at the line."""


@dataclass(frozen=True)
class Subject:
    """Names an issue or a pull request. GitLab numbers the two apart."""

    number: int
    is_pull: bool = False


@dataclass(frozen=True)
class ForgePost:
    """An issue, a comment or a review."""

    id: int
    """For an issue, its number."""
    url: str
    body: str
    author: str
    by_bot: bool = False
    title: str = ""
    labels: tuple[str, ...] = ()
    is_pull: bool = False
