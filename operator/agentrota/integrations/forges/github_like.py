"""The requests that are the same on GitHub and on Gitea, whose API is modelled on GitHub's."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import ClassVar
from urllib.parse import quote

from agentrota.api.base import Json, stamp
from agentrota.api.outputs import CommitStatus, LineComment
from agentrota.integrations.events.github_like import has_no_branch
from agentrota.integrations.events.payload import Payload
from agentrota.integrations.forges.address import Address
from agentrota.integrations.forges.base import ForgeClient
from agentrota.integrations.forges.models import ChangeRequest, CIJob, ForgePost, Pull, ReviewComment, Subject


class GitHubLikeClient(ForgeClient):
    largest_page: ClassVar[Json]
    """The query that asks for as many items on a page as the forge gives."""
    asks_for_changes: ClassVar[str]
    """The state of a review that does."""
    line_fields: ClassVar[tuple[str, ...]]
    """Where a review comment has its line number. The first that is set counts."""

    @classmethod
    def full_name(cls, address: Address, api_url: str | None = None) -> tuple[str, ...]:
        return address.parts[-2:]

    @classmethod
    def repository_path(cls, address: Address, api_url: str | None = None) -> str:
        return "/repos/" + "/".join(quote(part, safe="") for part in cls.full_name(address))

    async def get_pull(self, number: int) -> Pull:
        return self._pull(await self._request("GET", f"/pulls/{number}"))

    async def open_pulls(self, base: str | None = None) -> AsyncIterator[Pull]:
        # Gitea ignores the parameter `base`.
        query = {"state": "open", **({"base": base} if base else {}), **self.largest_page}
        async for item in self._list("/pulls", query):
            if base in (None, (pull := self._pull(item)).base):
                yield pull

    async def create_pull(self, head: str, base: str, title: str, body: str, *, draft: bool = False) -> Pull:
        fields: Json = {"head": head, "base": base, "title": title, "body": body}
        if draft:
            fields |= (
                {"title": f"{self.draft_prefixes[0]} {title}"} if self.draft_prefixes else {"draft": True}
            )
        return self._pull(await self._request("POST", "/pulls", fields))

    async def update_pull(self, number: int, title: str, body: str) -> Pull:
        return self._pull(await self._request("PATCH", f"/pulls/{number}", {"title": title, "body": body}))

    async def add_labels(self, subject: Subject, labels: Sequence[str]) -> list[str]:
        answer = await self._request("POST", f"/issues/{subject.number}/labels", {"labels": list(labels)})
        return list(Payload({"labels": answer.value}).names("labels"))

    async def request_review(self, number: int, reviewer: str) -> None:
        organization, _, name = reviewer.rpartition("/")
        fields = {"team_reviewers" if organization else "reviewers": [name]}
        await self._request("POST", f"/pulls/{number}/requested_reviewers", fields)

    async def ci_jobs(self, pull: Pull) -> list[CIJob]:
        path = f"/commits/{quote(pull.commit, safe='')}/status"
        return [_commit_status(item) async for item in self._list(path, self.largest_page, "statuses")]

    async def change_requests(self, number: int) -> list[ChangeRequest]:
        # The list is oldest first. A review that only comments leaves its author's verdict as it was.
        verdicts = {
            item.text("user.login"): item
            async for item in self._list(f"/pulls/{number}/reviews", self.largest_page)
            if item.text("state") in (self.asks_for_changes, "APPROVED", "DISMISSED")
        }
        return [
            ChangeRequest(
                item.number("id") or 0,
                author,
                item.text("body"),
                item.time("submitted_at"),
                bool(item["official"]),
            )
            for author, item in verdicts.items()
            if author and item.text("state") == self.asks_for_changes and not item["dismissed"]
        ]

    def _review_comment(self, item: Payload) -> ReviewComment:
        line = next(filter(None, map(item.number, self.line_fields)), None)
        return ReviewComment(item.text("body"), item.text("path"), line, item.text("diff_hunk"))

    async def get_issue(self, subject: Subject) -> ForgePost:
        return self._post(await self._request("GET", f"/issues/{subject.number}"))

    async def issues(self, *, changed_since: datetime | None = None) -> AsyncIterator[ForgePost]:
        query = {"state": "all", "since": stamp(changed_since)} if changed_since else {"state": "open"}
        async for item in self._list("/issues", query | self.largest_page):
            if not item["pull_request"]:
                yield self._post(item)

    async def create_issue(self, title: str, body: str, labels: Sequence[str]) -> ForgePost:
        fields = {"title": title, "body": body, "labels": await self._issue_labels(labels)}
        return self._post(await self._request("POST", "/issues", fields))

    async def _issue_labels(self, labels: Sequence[str]) -> Sequence[str | int | None]:
        return list(labels)

    async def comments(self, subject: Subject) -> AsyncIterator[ForgePost]:
        async for item in self._list(f"/issues/{subject.number}/comments", self.largest_page):
            yield self._post(item)

    async def write_comment(self, subject: Subject, body: str, replace: ForgePost | None = None) -> ForgePost:
        if replace:
            return self._post(await self._request("PATCH", f"/issues/comments/{replace.id}", {"body": body}))
        return self._post(await self._request("POST", f"/issues/{subject.number}/comments", {"body": body}))

    async def reviews(self, number: int) -> AsyncIterator[ForgePost]:
        async for item in self._list(f"/pulls/{number}/reviews", self.largest_page):
            yield self._post(item)

    async def create_review(
        self, number: int, commit: str, body: str, comments: Sequence[LineComment]
    ) -> ForgePost:
        lines = [{"path": each.path, "body": each.body, **self._position(each)} for each in comments]
        fields = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": lines}
        return self._post(await self._request("POST", f"/pulls/{number}/reviews", fields))

    @abstractmethod
    def _position(self, comment: LineComment) -> Json:
        """The fields that put a review's comment on its line."""

    async def set_commit_status(self, number: int, name: str, status: CommitStatus, link: str | None) -> None:
        state = {"Running": "pending", "Succeeded": "success", "Failed": "failure"}[status.state]
        fields = {"state": state, "context": name, "description": status.description}
        path = f"/statuses/{quote(status.commit or '', safe='')}"
        await self._request("POST", path, fields | ({"target_url": link} if link else {}))

    def _post(self, item: Payload) -> ForgePost:
        if (number := item.number("number") or item.number("id")) is None:
            raise self._unexpected_answer()
        return ForgePost(
            id=number,
            url=item.text("html_url", "pull_request_url")[:2048],
            body=item.text("body"),
            author=item.text("user.login"),
            by_bot=item.text("user.type") == "Bot",
            title=item.text("title"),
            labels=item.names("labels"),
            is_pull=bool(item["pull_request"]),
        )

    async def has_write_access(self, login: str) -> bool:
        answer = await self._request("GET", f"/collaborators/{quote(login, safe='')}/permission")
        return answer.text("permission") in ("owner", "admin", "maintain", "write")

    def _pull(self, item: Payload) -> Pull:
        number, url = self._number_and_url(item, "number", "html_url")
        merged, closed = item["merged"] or item["merged_at"], item.text("state") == "closed"
        in_fork = item.text("head.repo.id") != item.text("base.repo.id") or has_no_branch(item)
        return Pull(
            number=number,
            url=url,
            state="Merged" if merged else "Closed" if closed else "Open",
            title=item.text("title"),
            body=item.text("body"),
            base=item.text("base.ref"),
            head=None if in_fork else item.text("head.ref"),
            commit=item.text("head.sha"),
            may_conflict=item["mergeable"].value is False,
            updated_at=item.time("updated_at"),
        )


def _commit_status(item: Payload) -> CIJob:
    state = item.text("state", "status")
    return CIJob(
        name=item.text("context"),
        state="Failed" if state in ("failure", "error") else "Running" if state == "pending" else "Passed",
        description=item.text("description"),
        url=item.text("target_url"),
        finished_at=item.time("updated_at"),
    )
