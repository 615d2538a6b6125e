"""The cache that gives a run a warm start: `session.cache`, and what pods and people exchange about it.

A snapshot is one compressed archive. An Automation has one for each repository, with git's objects, and one
with what setup added to the volume. On the sessions port:

    GET, PUT  /cache/repositories/NAME   with the pod's token, so only for the container that clones
    GET, PUT  /cache/setup/KEY           with the step's ticket. KEY is a hash of what only the pod can see.
    PUT       /cache/report              a CacheReport, with either

The run goes on as soon as a warm start is reported. Setup's script can read the ticket, so a miss is reported
before it runs, and no report of a warm start is taken after that.

On the records port, GET /runs/NAMESPACE/RUN/cache lists the snapshots of that run's Automation.
"""

from typing import Annotated

from pydantic import Field

from agentrota.api.base import Duration, Model, Time

# On an Automation. A snapshot that was made under another value is never used again.
CLEARED_ANNOTATION = "agentrota.dev/cache-cleared"


class SessionCache(Model):
    key_files: Annotated[
        list[Annotated[str, Field(min_length=1, max_length=1024)]], Field(max_length=50)
    ] = []
    """Tracked files, as paths or globs from the working folder. Setup runs again when one of them changes."""
    max_age: Duration = "7d"
    """How long a snapshot is used before a run starts cold and makes a new one. Default: 7d."""


class CacheAssignment(Model):
    key_files: list[str] = []
    variables: list[str] = []
    """The names of session.env. Only the pod sees their values."""
    may_write: bool = False
    ticket: str = Field(default="", repr=False)
    """For the container that runs setup, which has no token."""
    misses: list[str] = []
    """From the container that clones, for the one that runs setup and sends the report."""


class CacheReport(Model):
    misses: Annotated[list[Annotated[str, Field(max_length=1024)]], Field(max_length=50)] = []
    """A sentence for each part that was not restored. With none, the start was warm."""

    @property
    def is_warm(self) -> bool:
        return not self.misses


class CacheSnapshot(Model):
    automation: str
    content: str
    """"setup", or a repository's folder after "repository-"."""
    size: int
    created: Time
    expires: Time


class SnapshotList(Model):
    snapshots: list[CacheSnapshot]
