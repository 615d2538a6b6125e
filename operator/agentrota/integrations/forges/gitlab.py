"""GitLab, where a pull request is called a merge request and a repository a project."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import datetime
from urllib.parse import quote

from agentrota.api.base import Json, stamp
from agentrota.api.outputs import CommitStatus, LineComment
from agentrota.integrations.events.payload import Payload
from agentrota.integrations.forges.address import Address
from agentrota.integrations.forges.base import ForgeClient
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.models import ChangeRequest, CIJob, ForgePost, Pull, ReviewComment, Subject

_DEVELOPER_ACCESS_LEVEL = 30
_UNFINISHED = ("created", "waiting_for_resource", "preparing", "pending", "running")


class GitLabClient(ForgeClient):
    name = "GitLab"
    api_path = "/api/v4"
    host_hints = ("gitlab",)
    token_rights = "the scope api and the role Developer"
    draft_prefixes = ("Draft:", "[Draft]", "(Draft)")
    page_size = 100

    @classmethod
    def full_name(cls, address: Address, api_url: str | None = None) -> tuple[str, ...]:
        # Groups nest, so only apiURL tells a path that the server is served under from a group.
        # An SSH URL never has that path.
        api_parts = (api_url or "").rstrip("/").removesuffix(cls.api_path).split("/")
        root = () if address.ssh else tuple(api_parts[3:])
        rest = address.parts[len(root) :]
        return rest if address.parts[: len(root)] == root and len(rest) >= 2 else address.parts

    @classmethod
    def repository_path(cls, address: Address, api_url: str | None = None) -> str:
        return "/projects/" + quote("/".join(cls.full_name(address, api_url)), safe="")

    async def get_pull(self, number: int) -> Pull:
        return self._pull(await self._request("GET", f"/merge_requests/{number}"))

    async def open_pulls(self, base: str | None = None) -> AsyncIterator[Pull]:
        query = {"state": "opened", **({"target_branch": base} if base else {}), "per_page": 100}
        async for item in self._list("/merge_requests", query):
            yield self._pull(item)

    async def create_pull(self, head: str, base: str, title: str, body: str, *, draft: bool = False) -> Pull:
        title = f"{self.draft_prefixes[0]} {title}" if draft else title
        fields = {"source_branch": head, "target_branch": base, "title": title, "description": body}
        return self._pull(await self._request("POST", "/merge_requests", fields))

    async def update_pull(self, number: int, title: str, body: str) -> Pull:
        fields = {"title": title, "description": body}
        return self._pull(await self._request("PUT", f"/merge_requests/{number}", fields))

    async def add_labels(self, subject: Subject, labels: Sequence[str]) -> list[str]:
        answer = await self._request("PUT", _path_of(subject), {"add_labels": ",".join(labels)})
        return [str(each.value) for each in answer.items("labels")]

    async def request_review(self, number: int, reviewer: str) -> None:
        """GitLab has no teams as reviewers, so each direct member of a group is asked."""
        if "/" in reviewer:
            path = f"/groups/{quote(reviewer, safe='')}/members"
            people = [each async for each in self._api_root()._list(path, {"per_page": 100})]
        else:
            people = list(filter(None, [await self._member(reviewer)]))
        if not people:
            raise ForgeError("The project has no such member.")
        path, wanted = f"/merge_requests/{number}", [each.number("id") for each in people]
        asked = _reviewer_ids(await self._request("GET", path))
        answer = await self._request("PUT", path, {"reviewer_ids": list(dict.fromkeys(asked + wanted))})
        if not set(wanted) <= set(_reviewer_ids(answer)):
            raise ForgeError("GitLab left them out. Its free tier takes only one reviewer.")

    async def ci_jobs(self, pull: Pull) -> list[CIJob]:
        pipeline = (await self._request("GET", f"/merge_requests/{pull.number}"))["head_pipeline"]
        if pipeline.text("status") not in (*_UNFINISHED, "failed"):
            return []
        # For a moment after a push it is still the last commit's pipeline. One for merged results runs on a
        # commit of its own, whose parent is the head.
        tested = f"/repository/commits/{quote(pipeline.text('sha'), safe='')}"
        if pipeline.text("sha") != pull.commit:
            parents = (await self._request("GET", tested)).items("parent_ids")
            if Payload(pull.commit) not in parents:
                return []
        query = {"pipeline_id": pipeline.text("id"), "per_page": 100}
        # A run's own commit status keeps the pipeline running, so each job is looked at.
        jobs = [
            CIJob(
                name=item.text("name"),
                state="Running" if item.text("status") in _UNFINISHED else "Failed",
                description=item.text("description"),
                url=item.text("target_url"),
                # An outside service's status has an address of its own, and no log here.
                id=item.number("id") if _is_own_job(item) else None,
            )
            async for item in self._list(f"{tested}/statuses", query)
            if item.text("status") in (*_UNFINISHED, "failed") and not item["allow_failure"]
        ]
        if pipeline.text("status") != "failed":
            return jobs if any(each.state == "Running" for each in jobs) else [CIJob("pipeline", "Running")]
        # A pipeline also fails for an error in its configuration, or in a pipeline that it started.
        return jobs or [CIJob("pipeline", "Failed", pipeline.text("yaml_errors"), pipeline.text("web_url"))]

    async def end_of_log(self, pull: Pull, job: CIJob) -> str:
        return await self._log(f"/jobs/{job.id}/trace") if job.id else ""

    async def change_requests(self, number: int) -> list[ChangeRequest]:
        """A review is not an object in GitLab. The note that GitLab writes about it stands for it."""
        answer = await self._request("GET", f"/merge_requests/{number}/reviewers")
        reviewers = Payload({"all": answer.value}).items("all")
        asking = {
            each.text("user.username") for each in reviewers if each.text("state") == "requested_changes"
        }
        latest = {
            note.text("author.username"): note
            for note in (await self._notes(Subject(number, is_pull=True)) if asking else ())
            if note["system"] and note.text("body") == "requested changes"
        }
        return [
            ChangeRequest(note.number("id") or 0, author, "", note.time("created_at"))
            for author, note in latest.items()
            if author in asking
        ]

    async def review_comments(self, number: int, review: ChangeRequest) -> list[ReviewComment]:
        """All of the reviewer's comments that are not resolved."""
        return [
            ReviewComment(
                note.text("body"),
                note.text("position.new_path", "position.old_path"),
                note.number("position.new_line") or note.number("position.old_line"),
            )
            for note in await self._notes(Subject(number, is_pull=True))
            if note.text("author.username") == review.author and not (note["system"] or note["resolved"])
        ]

    async def _notes(self, subject: Subject) -> list[Payload]:
        query = {"sort": "asc", "order_by": "created_at", "per_page": 100}
        # GitLab takes out the notes that we may not see after it has cut the list into pages.
        return [note async for note in self._list(f"{_path_of(subject)}/notes", query, has_gaps=True)]

    async def get_issue(self, subject: Subject) -> ForgePost:
        return replace(self._issue(await self._request("GET", _path_of(subject))), is_pull=subject.is_pull)

    async def issues(self, *, changed_since: datetime | None = None) -> AsyncIterator[ForgePost]:
        query = {"updated_after": stamp(changed_since)} if changed_since else {"state": "opened"}
        async for item in self._list("/issues", query | {"per_page": 100}):
            yield self._issue(item)

    async def create_issue(self, title: str, body: str, labels: Sequence[str]) -> ForgePost:
        fields = {"title": title, "description": body, "labels": ",".join(labels)}
        return self._issue(await self._request("POST", "/issues", fields))

    async def comments(self, subject: Subject) -> AsyncIterator[ForgePost]:
        page = (await self.get_issue(subject)).url
        for note in await self._notes(subject):
            if not note["system"]:
                yield _note(page, note)

    async def write_comment(self, subject: Subject, body: str, replace: ForgePost | None = None) -> ForgePost:
        page, path = (await self.get_issue(subject)).url, f"{_path_of(subject)}/notes"
        if replace:
            return _note(page, await self._request("PUT", f"{path}/{replace.id}", {"body": body}))
        return _note(page, await self._request("POST", path, {"body": body}))

    def reviews(self, number: int) -> AsyncIterator[ForgePost]:
        return self.comments(Subject(number, is_pull=True))

    async def create_review(
        self, number: int, commit: str, body: str, comments: Sequence[LineComment]
    ) -> ForgePost:
        """Each comment is a thread of its own. The summary comes last, and so shows that all are posted."""
        subject = Subject(number, is_pull=True)
        if comments:
            version = await self._diff_version(number, commit)
            posted = {each.body.partition("\n")[0] async for each in self.comments(subject)}
            for each in (each for each in comments if each.body.partition("\n")[0] not in posted):
                lines = {"old_line": each.old_line, "new_line": each.line}
                position = version | {"old_path": each.old_path or each.path, "new_path": each.path}
                position |= {key: line for key, line in lines.items() if line}
                fields = {"body": each.body, "position": position}
                await self._request("POST", f"/merge_requests/{number}/discussions", fields)
        return await self.write_comment(subject, body)

    async def _diff_version(self, number: int, commit: str) -> Json:
        async for version in self._list(f"/merge_requests/{number}/versions", {"per_page": 100}):
            if version.text("head_commit_sha") == commit:
                commits = {
                    f"{end}_sha": version.text(f"{end}_commit_sha") for end in ("base", "start", "head")
                }
                return {"position_type": "text", **commits}
        raise ForgeError(f"The merge request has no diff for the commit {commit[:12]}, which was reviewed.")

    async def set_commit_status(self, number: int, name: str, status: CommitStatus, link: str | None) -> None:
        state = {"Running": "running", "Succeeded": "success", "Failed": "failed"}[status.state]
        fields = {"state": state, "name": name, "description": status.description}
        fields |= {"target_url": link} if link else {}
        # GitLab finds the commit's pipeline or branch by itself, but a fork's commit may have neither here.
        if (await self.get_pull(number)).head is None:
            fields["ref"] = f"refs/merge-requests/{number}/head"
        try:
            await self._request("POST", f"/statuses/{quote(status.commit or '', safe='')}", fields)
        except ForgeError as error:
            if error.status == 409:
                raise ForgeError(str(error), temporary=True, status=409) from None
            # It is running already, and GitLab takes no new description for that.
            if not (state == "running" and "Cannot transition status" in str(error)):
                raise

    async def is_own(self, post: ForgePost) -> bool:
        return post.author == (await self._api_root()._request("GET", "/user")).text("username")

    def _issue(self, item: Payload) -> ForgePost:
        number, url = self._number_and_url(item, "iid", "web_url")
        labels = tuple(str(each.value) for each in item.items("labels"))
        author = item.text("author.username")
        return ForgePost(
            number, url, item.text("description"), author, title=item.text("title"), labels=labels
        )

    async def has_write_access(self, login: str) -> bool:
        return ((await self._member(login)).number("access_level") or 0) >= _DEVELOPER_ACCESS_LEVEL

    async def _member(self, login: str) -> Payload:
        # The query matches parts of names too. The list includes those who are members through a group.
        async for member in self._list("/members/all", {"query": login, "per_page": 100}):
            if member.text("username").lower() == login.lower():
                return member
        return Payload(None)

    def _pull(self, item: Payload) -> Pull:
        number, url = self._number_and_url(item, "iid", "web_url")
        # The fourth state, "locked", lasts while GitLab merges, and counts as open.
        state = item.text("state")
        in_fork = item.text("source_project_id") != item.text("target_project_id")
        return Pull(
            number=number,
            url=url,
            state="Merged" if state == "merged" else "Closed" if state == "closed" else "Open",
            title=item.text("title"),
            body=item.text("description"),
            base=item.text("target_branch"),
            head=None if in_fork else item.text("source_branch"),
            commit=item.text("sha"),
            may_conflict=bool(item["has_conflicts"]),
            updated_at=item.time("updated_at"),
        )


def _reviewer_ids(merge_request: Payload) -> list[int | None]:
    return [each.number("id") for each in merge_request.items("reviewers")]


def _path_of(subject: Subject) -> str:
    return f"/{'merge_requests' if subject.is_pull else 'issues'}/{subject.number}"


def _note(page: str, note: Payload) -> ForgePost:
    number = note.number("id") or 0
    return ForgePost(number, f"{page}#note_{number}", note.text("body"), note.text("author.username"))


def _is_own_job(status: Payload) -> bool:
    return not status["target_url"] or status.text("target_url").endswith(f"/jobs/{status.text('id')}")
