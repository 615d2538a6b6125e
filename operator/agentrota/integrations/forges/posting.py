"""Posts a run's approved proposals on a forge.

Each post starts with a hidden mark. The mark is looked for first, so posting can be repeated after a crash or
a lost answer.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from agentrota.api import names
from agentrota.api.outputs import Output, Proposal
from agentrota.api.run import Run
from agentrota.api.text import clip
from agentrota.integrations.events import marks
from agentrota.integrations.forges.base import ForgeClient
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.markdown import inert, inert_outside_code
from agentrota.integrations.forges.models import ForgePost, Subject
from agentrota.integrations.forges.titles import one_line

_CLOCK_DIFFERENCE = timedelta(minutes=10)


class Posted(NamedTuple):
    url: str | None
    note: str | None = None
    """What a person should know, though it is posted."""


@dataclass(frozen=True)
class Poster:
    forge: ForgeClient
    run: Run
    run_url: str | None

    async def post(self, output: Output) -> Posted:
        """Raises ForgeError."""
        ways = {
            "comment": self._comment,
            "review": self._review,
            "issue": self._issue,
            "labels": self._labels,
        }
        return await ways[output.kind](output)

    async def _comment(self, output: Output) -> Posted:
        mark = self._mark("comment")
        earlier = await self._find(self.forge.comments(self._subject), mark)
        return Posted((await self.forge.write_comment(self._subject, self._body(mark, output), earlier)).url)

    async def _review(self, output: Output) -> Posted:
        identity, number = (self.run.metadata.name, output.step, output.name), self._subject.number
        if earlier := await self._find(self.forge.reviews(number), mark := self._mark(*identity)):
            return Posted(earlier.url)
        comments = [
            each.but(body=f"{self._mark(*identity, str(index))}\n\n{inert_outside_code(each.body)}")
            for index, each in enumerate(output.comments or ())
        ]
        commit = output.commit or (await self.forge.get_pull(number)).commit
        return Posted(
            (await self.forge.create_review(number, commit, self._body(mark, output), comments)).url
        )

    async def _issue(self, output: Output) -> Posted:
        mark, title = self._mark(*output.topic), clip(inert(one_line(output.title or "")), 250, "…")
        topic = Proposal(kind="issue").but(title=title).topic
        # Its mark also finds one that a person has renamed.
        async for issue in self.forge.issues():
            if output.but(title=issue.title).topic == topic or await self._is_marked(issue, mark):
                return Posted(issue.url, None if self._is_from_this_run(issue) else "It was open already.")
        # A person may have closed it after a try whose answer was lost.
        async for issue in self.forge.issues(
            changed_since=self.run.metadata.creation_timestamp - _CLOCK_DIFFERENCE
        ):
            if self._is_from_this_run(issue) and await self._is_marked(issue, mark):
                return Posted(issue.url)
        issue = await self.forge.create_issue(title, self._body(mark, output), output.labels or ())
        missing = _missing(output.labels or (), issue.labels)
        return Posted(
            issue.url, missing and f"It is filed without the label {missing}. Check that it exists."
        )

    async def _labels(self, output: Output) -> Posted:
        if missing := _missing(
            output.labels or (), await self.forge.add_labels(self._subject, output.labels or ())
        ):
            raise ForgeError(f"The forge did not add the label {missing}. Create it there, and apply again.")
        return Posted(self.run.trigger.url)

    @property
    def _subject(self) -> Subject:
        trigger = self.run.trigger
        return Subject(trigger.number or 0, is_pull=trigger.pull_request is not None)

    def _mark(self, *parts: str) -> str:
        automation = self.run.metadata.namespace, self.run.spec.automation_ref.name
        return marks.post_mark(names.short_hash(*automation, *parts, length=24))

    async def _find(self, posts: AsyncIterator[ForgePost], mark: str) -> ForgePost | None:
        return await anext((post async for post in posts if await self._is_marked(post, mark)), None)

    async def _is_marked(self, post: ForgePost, mark: str) -> bool:
        return post.body.startswith(mark) and await self.forge.is_own(post)

    @property
    def _run_name(self) -> str:
        return f"`{self.run.metadata.namespace}/{self.run.metadata.name}`"

    def _is_from_this_run(self, post: ForgePost) -> bool:
        return any(self._run_name in line for line in post.body.splitlines()[:3])

    def _body(self, mark: str, output: Output) -> str:
        """Our words come first, where nothing in the agent's text can hide them."""
        link = f"[{self._run_name}]({self.run_url})" if self.run_url else self._run_name
        by = None if output.decision is None else self.run.spec.decisions[output.decision].by
        approval = f", approved by `{one_line(by).replace('`', '')}`" if by else ""
        return (
            f"{mark}\n\n_By an agent in the run {link}{approval}._\n\n{inert_outside_code(output.body or '')}"
        )


def _missing(wanted: Sequence[str], present: Sequence[str]) -> str | None:
    found = {each.casefold() for each in present}
    return ", ".join(each for each in wanted if each.casefold() not in found) or None
