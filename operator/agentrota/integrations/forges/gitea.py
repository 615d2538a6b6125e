"""Gitea, and its fork Forgejo."""

from collections.abc import AsyncIterator, Sequence
from typing import ClassVar
from urllib.parse import quote

from agentrota.api.base import Json
from agentrota.api.outputs import LineComment
from agentrota.integrations.events.payload import Payload
from agentrota.integrations.forges.address import Address
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.github_like import GitHubLikeClient
from agentrota.integrations.forges.models import ChangeRequest, CIJob, ForgePost, Pull, ReviewComment, Subject


class GiteaClient(GitHubLikeClient):
    name = "Gitea"
    api_path = "/api/v1"
    host_hints = ("gitea", "forgejo", "codeberg.org")
    token_rights = "the scope write:repository, and write:issue for labels, comments and issues"
    largest_page: ClassVar[Json] = {"limit": 50}
    draft_prefixes = ("WIP:", "[WIP]")
    asks_for_changes = "REQUEST_CHANGES"
    line_fields = ("position", "original_position")

    @classmethod
    def default_api_url(cls, address: Address) -> str:
        # Whatever comes before the owner and the name is a path that the server is served under.
        return "/".join([address.origin, *address.parts[:-2]]) + cls.api_path

    async def request_review(self, number: int, reviewer: str) -> None:
        await super().request_review(number, reviewer)
        organization, _, team = reviewer.rpartition("/")
        if organization:
            # Gitea passes over a team in silence if the repository belongs to a user.
            asked = (await self._request("GET", f"/pulls/{number}")).names("requested_reviewers_teams")
            if team.lower() not in map(str.lower, asked):
                raise ForgeError("The repository's owner has no such team.")

    async def end_of_log(self, pull: Pull, job: CIJob) -> str:
        """Gitea Actions reports a job as a commit status named "WORKFLOW / JOB (EVENT)"."""
        if "/actions/runs/" not in job.url:
            return ""
        query = {"head_sha": pull.commit, **self.largest_page}
        async for run in self._list("/actions/runs", query, "workflow_runs"):
            async for each in self._list(f"/actions/runs/{run.number('id')}/jobs", self.largest_page, "jobs"):
                if each.text("conclusion") == "failure" and f" / {each.text('name')} (" in job.name:
                    return await self._log(f"/actions/jobs/{each.number('id')}/logs")
        return ""

    async def review_comments(self, number: int, review: ChangeRequest) -> list[ReviewComment]:
        answer = await self._request("GET", f"/pulls/{number}/reviews/{review.id}/comments")
        return [self._review_comment(item) for item in Payload({"all": answer.value}).items("all")]

    async def is_from_writer(self, review: ChangeRequest) -> bool:
        try:
            return await self.has_write_access(review.author)
        except ForgeError as error:
            # Only a repository's administrator may ask what someone else may do.
            if error.status != 403:
                raise
            return review.official

    async def has_conflict(self, pull: Pull) -> bool:
        """Gitea also calls a draft not mergeable, so the base branch must have changed one of its files."""
        if not pull.may_conflict:
            return False
        item = await self._request("GET", f"/pulls/{pull.number}")
        start, end = (quote(item.text(key), safe="") for key in ("merge_base", "base.sha"))
        if start == end:
            return False
        arrived = (await self._request("GET", f"/compare/{start}...{end}")).items("commits")
        theirs = {file.text("filename") for commit in arrived for file in commit.items("files")}
        async for file in self._list(f"/pulls/{pull.number}/files", self.largest_page):
            if not theirs.isdisjoint(file.texts("filename", "previous_filename")):
                return True
        return False

    async def comments(self, subject: Subject) -> AsyncIterator[ForgePost]:
        # This list has no pages.
        answer = await self._request("GET", f"/issues/{subject.number}/comments")
        for item in Payload({"all": answer.value}).items("all"):
            yield self._post(item)

    async def _issue_labels(self, labels: Sequence[str]) -> Sequence[str | int | None]:
        """A new issue takes the IDs of the repository's labels."""
        if not labels:
            return []
        wanted = {each.casefold() for each in labels}
        known = self._list("/labels", self.largest_page)
        return [each.number("id") async for each in known if each.text("name").casefold() in wanted]

    def _position(self, comment: LineComment) -> Json:
        return {"new_position": comment.line} if comment.line else {"old_position": comment.old_line}

    async def is_own(self, post: ForgePost) -> bool:
        """/user needs another scope. But only an administrator may ask for anyone's rights but their own."""
        try:
            writes = await self.has_write_access(post.author)
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
            return False
        return writes or not (await self._request("GET", ""))["permissions.admin"]
