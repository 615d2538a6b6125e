"""The interface that every forge implements: a client for the API of one repository."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import ClassVar, Self
from urllib.parse import urlencode

import httpx

from agentrota.api.base import Json
from agentrota.api.outputs import CommitStatus, LineComment
from agentrota.api.remote import Forge, Remote
from agentrota.integrations.events.payload import Payload
from agentrota.integrations.forges import rest
from agentrota.integrations.forges.address import Address
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.models import ChangeRequest, CIJob, ForgePost, Pull, ReviewComment, Subject

MAX_PAGES = 200
MAX_LOG_BYTES = 6000


@dataclass(frozen=True)
class ForgeClient(ABC):
    """Every method that makes a request raises ForgeError when it fails."""

    name: ClassVar[Forge]
    api_path: ClassVar[str]
    """Where a self-hosted server has its API, such as /api/v4."""
    host_hints: ClassVar[tuple[str, ...]]
    """A host name that contains one of these is taken to be this forge."""
    token_rights: ClassVar[str]
    """What a token needs, for the message that says it was refused."""
    draft_prefixes: ClassVar[tuple[str, ...]] = ()
    """What a title starts with to mark a draft, if the forge marks it so. The first is the one we write."""
    page_size: ClassVar[int | None] = None
    """How many items a full page has. None if the server's administrator can make that smaller."""

    http: httpx.AsyncClient
    url: str
    """The repository's URL in the API. The paths of requests are relative to it."""
    token: str = field(repr=False)
    moved_note: str = ""
    """Tells the person that the repository has moved, if it has."""

    # Where the API is. None of these makes a request.

    @classmethod
    def default_api_url(cls, address: Address) -> str:
        """The API's root, for a repository that sets no apiURL."""
        return address.origin + cls.api_path

    @classmethod
    @abstractmethod
    def full_name(cls, address: Address, api_url: str | None = None) -> tuple[str, ...]:
        """The repository's owner and name, without any path that the server itself is served under."""

    @classmethod
    @abstractmethod
    def repository_path(cls, address: Address, api_url: str | None = None) -> str:
        """The repository's path below the API's root."""

    @classmethod
    def for_remote(cls, http: httpx.AsyncClient, remote: Remote) -> Self:
        """A client for the URL that the Automation gives."""
        token = ((remote.credential and remote.credential.password) or "").strip()
        if not token:
            raise ForgeError(
                f'Repository "{remote.name}": this needs a token for the API. '
                "Put one in the key password of the Secret in the repository's secretRef."
            )
        address = Address.parse(remote.url)
        api = (remote.api_url or cls.default_api_url(address)).rstrip("/")
        return cls(http, api + cls.repository_path(address, remote.api_url), token)

    # Pull requests.

    @abstractmethod
    async def get_pull(self, number: int) -> Pull: ...

    @abstractmethod
    def open_pulls(self, base: str | None = None) -> AsyncIterator[Pull]:
        """The open pull requests, newest first. With `base`, only those into that branch."""

    @abstractmethod
    async def create_pull(
        self, head: str, base: str, title: str, body: str, *, draft: bool = False
    ) -> Pull: ...

    @abstractmethod
    async def update_pull(self, number: int, title: str, body: str) -> Pull: ...

    def retitled(self, pull: Pull, title: str) -> str:
        """A new title for the pull request, which stays a draft if it is one."""
        marks = (each for each in self.draft_prefixes if pull.title.lower().startswith(each.lower()))
        return f"{next(marks, '')} {title}".lstrip()

    @abstractmethod
    async def add_labels(self, subject: Subject, labels: Sequence[str]) -> list[str]:
        """Returns all the labels that it has afterwards. A forge may pass over one that it does not know."""

    @abstractmethod
    async def request_review(self, number: int, reviewer: str) -> None:
        """Adds a user, or a team written as ORGANIZATION/TEAM, to those who are asked already."""

    # What happens to a pull request while it is open.

    @abstractmethod
    async def ci_jobs(self, pull: Pull) -> list[CIJob]:
        """The latest result of each job for the pull request's newest commit."""

    @abstractmethod
    async def end_of_log(self, pull: Pull, job: CIJob) -> str:
        """Empty if the forge has no log of this job."""

    @abstractmethod
    async def change_requests(self, number: int) -> list[ChangeRequest]: ...

    @abstractmethod
    async def review_comments(self, number: int, review: ChangeRequest) -> list[ReviewComment]: ...

    async def has_conflict(self, pull: Pull) -> bool:
        return pull.may_conflict

    # Issues, comments, reviews and commit statuses.

    @abstractmethod
    async def get_issue(self, subject: Subject) -> ForgePost:
        """Also for a pull request, which GitHub and Gitea find by its number alone."""

    @abstractmethod
    def issues(self, *, changed_since: datetime | None = None) -> AsyncIterator[ForgePost]:
        """The open issues. With a time, all that have changed since, whether open or closed."""

    @abstractmethod
    async def create_issue(self, title: str, body: str, labels: Sequence[str]) -> ForgePost: ...

    @abstractmethod
    def comments(self, subject: Subject) -> AsyncIterator[ForgePost]:
        """Oldest first."""

    @abstractmethod
    async def write_comment(
        self, subject: Subject, body: str, replace: ForgePost | None = None
    ) -> ForgePost: ...

    @abstractmethod
    def reviews(self, number: int) -> AsyncIterator[ForgePost]:
        """The summaries of a pull request's reviews."""

    @abstractmethod
    async def create_review(
        self, number: int, commit: str, body: str, comments: Sequence[LineComment]
    ) -> ForgePost:
        """It neither approves nor asks for changes. If it fails, it can be repeated with no comment twice."""

    @abstractmethod
    async def set_commit_status(self, number: int, name: str, status: CommitStatus, link: str | None) -> None:
        """`number` is that of the pull request that has the commit."""

    # People.

    @abstractmethod
    async def is_own(self, post: ForgePost) -> bool:
        """Whether this token's account, or a trusted one, wrote it. Anyone can copy our hidden marks."""

    @abstractmethod
    async def has_write_access(self, login: str) -> bool:
        """Whether this user may push to the repository."""

    async def is_from_writer(self, review: ChangeRequest) -> bool:
        return await self.has_write_access(review.author)

    # What the forges share.

    async def follow_move(self, remote: Remote) -> Self:
        """Reads the repository, and returns a client for its present URL if it was renamed or transferred."""
        repository, found = await rest.request_with_url(self.http, "GET", self.url, self.token, fix=self._fix)
        if found == self.url:
            return self
        name = "/".join(self.full_name(Address.parse(remote.url), remote.api_url))
        page = repository.text("html_url", "web_url")
        renamed = repository.text("full_name", "path_with_namespace").lower() != name.lower()
        note = f'Repository "{remote.name}" has moved to {page}. Update its url in the Automation.'
        return replace(
            self,
            url=found.partition("?")[0].rstrip("/"),
            moved_note=note if renamed and re.fullmatch("https?://[!-~]{1,300}", page) else "",
        )

    async def _request(self, method: str, path: str, body: Json | None = None) -> Payload:
        return await rest.request(self.http, method, self.url + path, self.token, body, fix=self._fix)

    async def _list(
        self, path: str, query: Json, key: str = "", *, has_gaps: bool = False
    ) -> AsyncIterator[Payload]:
        """Every item of a list that the API gives in pages. With `key`, each page is an object.

        With `has_gaps`, a page that is not full need not be the last.
        """
        for page in range(1, MAX_PAGES + 1):
            answer = await self._request("GET", f"{path}?{urlencode({**query, 'page': page})}")
            items = (answer[key].value or []) if key and answer.has(key) else answer.value
            if not isinstance(items, list):
                raise self._unexpected_answer()
            # Gitea lists null for an item that it could not load, which may be the one that is looked for.
            if None in items:
                raise ForgeError(f"{self.url}{path} could not list every item.", temporary=True)
            for item in items:
                yield Payload(item)
            if not items or (len(items) < (self.page_size or 0) and not has_gaps):
                return
        raise ForgeError(f"{self.url}{path} lists more than {MAX_PAGES} pages, which is the limit.")

    def _api_root(self) -> Self:
        """A client whose paths are relative to the API's root."""
        return replace(self, url=re.sub(r"/(repos/[^/]+|repositories|projects)/[^/]+$", "", self.url))

    async def _log(self, path: str) -> str:
        return await rest.end_of_text(self.http, self.url + path, self.token, MAX_LOG_BYTES)

    def _number_and_url(self, item: Payload, number_key: str, url_key: str) -> tuple[int, str]:
        number, url = item.number(number_key), item.text(url_key)
        if number is None or not item.text("state") or not url.startswith(("https://", "http://")):
            raise self._unexpected_answer()
        return number, url[:2048]

    def _unexpected_answer(self) -> ForgeError:
        return ForgeError(f"{self.url} does not answer as {self.name} does. Check the forge and apiURL.")

    @property
    def _fix(self) -> str:
        return f"Check that the token in the repository's secretRef is valid and has {self.token_rights}."
