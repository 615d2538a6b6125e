"""A repository as a step or a forge's client gets it, and the commit at which it was checked out."""

from typing import Literal

from pydantic import Field

from agentrota.api.base import Model

Forge = Literal["GitHub", "Gitea", "GitLab"]
FetchPolicy = Literal["Try", "Require", "Skip"]


class GitCredential(Model):
    username: str | None = None
    password: str | None = Field(default=None, repr=False)
    identity: str | None = Field(default=None, repr=False)
    known_hosts: str | None = None
    passphrase: str | None = Field(default=None, repr=False)
    """Of the identity."""
    bearer_token: str | None = Field(default=None, repr=False)
    """git sends it in place of the password, which is then only for the forge's API."""
    ca_bundle: str | None = None


class Remote(Model):
    name: str
    url: str
    branch: str | None = None
    commit: str | None = None
    """For a checkout: start here, not at the branch's head. For an apply: what the diff starts from."""
    pull_request: int | None = None
    """Fetch this pull request's head to the ref pull/NUMBER, under refs/remotes/origin."""
    instructions_branch: str | None = None
    """The base of the pull request whose own branch is checked out."""
    forge: Forge | None = None
    api_url: str | None = None
    submodules: FetchPolicy | None = None
    lfs: FetchPolicy | None = None
    depth: int | None = None
    paths: list[str] | None = None
    credential: GitCredential | None = None


class Base(Model):
    """What one repository was checked out at."""

    name: str
    branch: str
    commit: str
    instructions_commit: str | None = None
    """Where the agent's instructions are read, if not at `commit`."""

    pull_request_commit: str | None = None
    """The newest commit of the trigger's pull request, if that is in this repository."""
    merge_base: str | None = None
    """Where that pull request left its base branch. Its diff starts there."""
