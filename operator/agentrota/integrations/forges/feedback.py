"""Reads what an open pull request needs: failed CI, reviews that ask for changes, and conflicts."""

import re
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from cachetools import TTLCache

from agentrota.api.names import STATUS_PREFIX, short_hash
from agentrota.api.progress import MAX_INPUT_BYTES
from agentrota.api.pull_requests import FollowUpPolicy
from agentrota.api.text import clip
from agentrota.integrations.forges.base import ForgeClient
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.models import ChangeRequest, CIJob, Pull, ReviewComment
from agentrota.rules.run.follow_up import Feedback

# A failure waits this long for the other jobs, so that one round can fix all that failed.
_PATIENCE = timedelta(minutes=30)
_JOBS_WITH_LOG = 4
_JOBS_NAMED = 30
_CONTEXT_LINES = 4
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")

# By repository URL and login. Their review stays unhandled, and would be looked into at every poll.
_not_writers: TTLCache[tuple[str, str], bool] = TTLCache(maxsize=4096, ttl=600)


@dataclass(frozen=True)
class FeedbackReader:
    forge: ForgeClient
    pull: Pull
    handled: Collection[str]
    """The keys of the feedback that the run has had."""
    since: datetime
    """When the run started. An earlier review was of another run's changes."""
    now: datetime

    async def read(self, policy: FollowUpPolicy) -> tuple[list[Feedback], list[str]]:
        """The new feedback, and why any kind of it could not be read."""
        kinds = (
            (policy.conflicts, "Conflicts", self._conflicts),
            (policy.ci, "CI results", self._failed_ci),
            (policy.reviews, "Reviews", self._reviews),
        )
        found, errors = [], []
        for name, read in ((name, read) for wanted, name, read in kinds if wanted):
            try:
                found += [each async for each in read()]
            except ForgeError as error:
                if error.wait:
                    raise
                errors.append(f"{name} cannot be read: {error}")
        return found, errors

    def _key(self, *parts: str) -> str:
        return short_hash(self.pull.url, *parts)

    async def _conflicts(self) -> AsyncIterator[Feedback]:
        key = self._key("conflict", self.pull.commit)
        if key not in self.handled and await self.forge.has_conflict(self.pull):
            text = f"{self.pull.url} conflicts with the branch {self.pull.base}."
            yield Feedback("Conflict", key, self.pull.url, text)

    async def _failed_ci(self) -> AsyncIterator[Feedback]:
        if (key := self._key("ci", self.pull.commit)) in self.handled:
            return
        # The commit status of a run is not CI.
        jobs = [
            each for each in await self.forge.ci_jobs(self.pull) if not each.name.startswith(STATUS_PREFIX)
        ]
        failed = [each for each in jobs if each.state == "Failed"]
        overdue = any(each.finished_at and self.now - each.finished_at > _PATIENCE for each in failed)
        if not failed or (any(each.state == "Running" for each in jobs) and not overdue):
            return
        names = ", ".join(clip(each.name, 100) for each in failed[:_JOBS_NAMED])
        more = f" and {len(failed) - _JOBS_NAMED} more" if len(failed) > _JOBS_NAMED else ""
        parts = [f"Failed on commit {self.pull.commit[:12]} of {self.pull.url}: {names}{more}"]
        parts += [await self._job_text(each) for each in failed[:_JOBS_WITH_LOG]]
        yield Feedback("CIFailed", key, self.pull.url, _text(parts))

    async def _job_text(self, job: CIJob) -> str:
        try:
            log = await self.forge.end_of_log(self.pull, job)
        except ForgeError as error:
            log = f"(It could not be read: {error})"
        lines = [
            f"Job: {clip(job.name, 100)}",
            clip(job.url, 300),
            clip(job.description, 1000 if log else 6000),
        ]
        return "\n".join(filter(None, [*lines, log and f"The end of its log:\n{log}"]))

    async def _reviews(self) -> AsyncIterator[Feedback]:
        for review in await self.forge.change_requests(self.pull.number):
            key = self._key("review", str(review.id))
            is_new = key not in self.handled and (review.submitted_at or self.now) >= self.since
            if is_new and await self._counts(review):
                comments = await self.forge.review_comments(self.pull.number, review)
                heading = f"Review by {review.author} of {self.pull.url}"
                text = _text([heading, review.body, *map(_comment_text, comments)])
                yield Feedback("ChangesRequested", key, self.pull.url, text)

    async def _counts(self, review: ChangeRequest) -> bool:
        if (self.forge.url, review.author) in _not_writers:
            return False
        if not (is_writer := await self.forge.is_from_writer(review)):
            _not_writers[self.forge.url, review.author] = True
        return is_writer


def _comment_text(comment: ReviewComment) -> str:
    place = (
        f"On {comment.path}" + (f", line {comment.line}:" if comment.line else ":") if comment.path else ""
    )
    context = [f"    {clip(line, 200)}" for line in comment.context.splitlines()[-_CONTEXT_LINES:]]
    return "\n".join(filter(None, [place, *context, comment.body]))


def _text(parts: list[str]) -> str:
    return clip(_TERMINAL_CODES.sub("", "\n\n".join(filter(None, parts))), MAX_INPUT_BYTES)
