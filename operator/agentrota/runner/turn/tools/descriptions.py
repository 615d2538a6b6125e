"""The tool describe_changes, with which the agent gives its changes a title and a text."""

from collections.abc import Callable, Sequence

from agentrota.api.base import Json
from agentrota.api.pull_requests import MAX_BODIES_BYTES, MAX_BODY_BYTES, MAX_TITLE_CHARACTERS, Description
from agentrota.runner.turn.tools.tool import Tool, ToolRefusal, text_of, title_of


class Descriptions:
    def __init__(self, repositories: Sequence[str], hide: Callable[[str], str]) -> None:
        """`hide` removes the session's secrets from a text."""
        self._repositories, self._hide = repositories, hide
        self._by_repository: dict[str, Description] = {}
        self.tool = Tool(
            "describe_changes",
            "Give your changes to a repository a title and a description, for their commit and pull request. "
            "Call it once the changes are made. A later call replaces an earlier one.",
            {
                "title": "One line that says what the changes do, like a commit's subject.",
                "body": "What changed and why, in Markdown. Follow any pull request template.",
                "repository": "The repository's folder name. Needed only if there are several.",
            },
            ["title", "body"],
            self._describe,
            None if repositories else "This run records no changes, so there is nothing to describe.",
        )

    @property
    def all(self) -> list[Description]:
        return list(self._by_repository.values())

    def _describe(self, arguments: Json) -> str:
        only = self._repositories[0] if len(self._repositories) == 1 else None
        repository = str(arguments.get("repository") or only or "").strip().rstrip("/")
        if repository not in self._repositories:
            raise ToolRefusal(f"Name the repository that this is about: {' or '.join(self._repositories)}.")
        title = title_of(arguments, MAX_TITLE_CHARACTERS, self._hide)
        body = text_of(arguments, "body", self._hide)
        used = sum(len(each.body.encode()) for each in self.all if each.repository != repository)
        if len(body.encode()) > (room := min(MAX_BODY_BYTES, MAX_BODIES_BYTES - used)):
            raise ToolRefusal(f"The body has {len(body.encode())} bytes. Shorten it to {room}.")
        self._by_repository[repository] = Description(repository=repository, title=title, body=body)
        return "The description is noted."
