"""GitHub: github.com, Enterprise Cloud with data residency, and Enterprise Server."""

from typing import ClassVar
from urllib.parse import quote

from agentrota.api.base import Json
from agentrota.api.outputs import LineComment
from agentrota.integrations.events.payload import Payload
from agentrota.integrations.forges.address import Address
from agentrota.integrations.forges.github_like import GitHubLikeClient
from agentrota.integrations.forges.models import ChangeRequest, CIJob, ForgePost, Pull, ReviewComment

GITHUB_API = "https://api.github.com"


class GitHubClient(GitHubLikeClient):
    name = "GitHub"
    api_path = "/api/v3"
    host_hints = ("github", ".ghe.com")
    token_rights = "write access to contents and pull requests, and for outputs to issues and commit statuses"
    largest_page: ClassVar[Json] = {"per_page": 100}
    page_size = 100
    asks_for_changes = "CHANGES_REQUESTED"
    line_fields = ("line", "original_line")

    @classmethod
    def default_api_url(cls, address: Address) -> str:
        if address.host == "github.com" or address.host.endswith(".github.com"):
            return GITHUB_API
        if address.host.endswith(".ghe.com"):
            return f"https://api.{address.host}"
        return super().default_api_url(address)

    async def ci_jobs(self, pull: Pull) -> list[CIJob]:
        path = f"/commits/{quote(pull.commit, safe='')}/check-runs"
        checks = [_check_run(item) async for item in self._list(path, self.largest_page, "check_runs")]
        return checks + await super().ci_jobs(pull)

    async def end_of_log(self, pull: Pull, job: CIJob) -> str:
        return await self._log(f"/actions/jobs/{job.id}/logs") if job.id else ""

    async def review_comments(self, number: int, review: ChangeRequest) -> list[ReviewComment]:
        # The list of one review's comments gives places in the diff, and no line numbers.
        return [
            self._review_comment(item)
            async for item in self._list(f"/pulls/{number}/comments", self.largest_page)
            if item.number("pull_request_review_id") == review.id
        ]

    def _position(self, comment: LineComment) -> Json:
        return {"line": comment.line or comment.old_line, "side": "RIGHT" if comment.line else "LEFT"}

    async def is_own(self, post: ForgePost) -> bool:
        # An App's token has no user. Only an App that the repository's owner has installed posts as a bot.
        if self.token.startswith("ghs_"):
            return post.by_bot
        return post.author == (await self._api_root()._request("GET", "/user")).text("login")


def _check_run(item: Payload) -> CIJob:
    failed = item.text("conclusion") in ("failure", "timed_out")
    return CIJob(
        name=item.text("name"),
        state="Running" if item.text("status") != "completed" else "Failed" if failed else "Passed",
        description="\n".join(item.texts("output.title", "output.summary", "output.text")),
        url=item.text("html_url"),
        finished_at=item.time("completed_at"),
        # A job of GitHub Actions has the ID of its check run.
        id=item.number("id") if item.text("app.slug") == "github-actions" else None,
    )
