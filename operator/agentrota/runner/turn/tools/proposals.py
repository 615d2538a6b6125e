"""The tools of spec.outputs. Each only notes a proposal, and refuses what could not be posted."""

from collections.abc import Callable

from agentrota.api.assignments import OutputRights
from agentrota.api.base import Json
from agentrota.api.outputs import (
    MAX_LINE_COMMENTS,
    MAX_PROPOSALS_BYTES,
    MAX_TEXT_BYTES,
    MAX_TITLE_CHARACTERS,
    LineComment,
    OutputKind,
    Proposal,
)
from agentrota.runner.turn.tools.pull_request_diff import PullRequestDiff
from agentrota.runner.turn.tools.tool import Tool, ToolRefusal, text_of, title_of

_LINE_COMMENTS = {
    "type": "array",
    "description": "Comments on lines that the pull request's diff shows.",
    "items": {
        "type": "object",
        "properties": {
            "path": {"type": "string", "description": "The file, from the repository's root."},
            "line": {"type": "integer", "description": "The line's number in the pull request's version."},
            "removed": {"type": "boolean", "description": "The line is removed, and that is its old number."},
            "body": {"type": "string", "description": "The comment, in Markdown."},
        },
        "required": ["path", "line", "body"],
    },
}


class Proposals:
    def __init__(self, rights: OutputRights, diff: PullRequestDiff, hide: Callable[[str], str]) -> None:
        self._rights, self._diff, self._hide = rights, diff, hide
        self._by_topic: dict[tuple[str, str], Proposal] = {}
        labels = {"type": "array", "items": {"type": "string", "enum": rights.labels}}
        self.tools = [
            self._tool(
                "comment",
                "Propose a comment on the issue or pull request that this run is about.",
                {"body": "The comment, in Markdown."},
                self._comment,
            ),
            self._tool(
                "review",
                "Propose a review of this run's pull request. It neither approves nor blocks it.",
                {"summary": "What you found, in Markdown.", "comments": _LINE_COMMENTS},
                self._review,
            ),
            self._tool(
                "issue",
                f"Propose a new issue. This run may file {rights.max_issues}. Their titles tell them apart.",
                {
                    "title": "One line. An open issue with this title is not filed again.",
                    "body": "In Markdown.",
                },
                self._issue,
            ),
            self._tool(
                "labels",
                "Propose labels to add to the issue or pull request that this run is about.",
                {"labels": labels},
                self._labels,
            ),
        ]

    @property
    def all(self) -> list[Proposal]:
        return list(self._by_topic.values())

    def _tool(
        self,
        kind: OutputKind,
        purpose: str,
        arguments: dict[str, str | Json],
        read: Callable[[Json], Proposal],
    ) -> Tool:
        return Tool(
            f"propose_{kind}",
            f"{purpose} A later call replaces an earlier one, so give all of it each time.",
            arguments,
            [name for name in arguments if name != "comments"],
            lambda given: self._keep(read(given)),
            None if kind in self._rights.kinds else self._rights.refusals.get(kind, "It is not allowed."),
        )

    def _keep(self, proposal: Proposal) -> str:
        kept = self._by_topic | {proposal.topic: proposal}
        size = sum(len(each.model_dump_json(exclude_none=True).encode()) for each in kept.values())
        if size > MAX_PROPOSALS_BYTES:
            raise ToolRefusal(
                f"All proposals together would have {size} bytes. Shorten them to {MAX_PROPOSALS_BYTES}."
            )
        replaces, self._by_topic = proposal.topic in self._by_topic, kept
        return "It is noted, in place of the earlier one." if replaces else "It is noted."

    def _text(self, arguments: Json, name: str) -> str:
        if not 0 < len((text := text_of(arguments, name, self._hide)).encode()) <= MAX_TEXT_BYTES:
            raise ToolRefusal(f"Give a {name}, as text of at most {MAX_TEXT_BYTES} bytes.")
        return text

    def _comment(self, arguments: Json) -> Proposal:
        return Proposal(kind="comment", body=self._text(arguments, "body"))

    def _review(self, arguments: Json) -> Proposal:
        given = arguments.get("comments") or []
        if not (isinstance(given, list) and all(isinstance(each, dict) for each in given)):
            raise ToolRefusal("The comments must be a list, each with a path, a line and a body.")
        if len(given) > MAX_LINE_COMMENTS:
            raise ToolRefusal(f"Give at most {MAX_LINE_COMMENTS} comments, and put the rest in the summary.")
        comments, mistakes = [], []
        for each in given:
            try:
                comments.append(self._line_comment(each))
            except ToolRefusal as refusal:
                mistakes.append(str(refusal))
        if mistakes:
            raise ToolRefusal("\n".join(["The review is not noted.", *dict.fromkeys(mistakes)]))
        return Proposal(kind="review", body=self._text(arguments, "summary"), comments=comments or None)

    def _line_comment(self, arguments: Json) -> LineComment:
        path, line = str(arguments.get("path")).strip(), str(arguments.get("line"))
        if not (line.isdecimal() and len(line) < 10):
            raise ToolRefusal(f"Give the comment on {path} a line, as one number.")
        found = self._diff.line(path, int(line), removed=arguments.get("removed") is True)
        return found.but(code=self._hide(found.code)[:200], body=self._text(arguments, "body"))

    def _issue(self, arguments: Json) -> Proposal:
        title = title_of(arguments, MAX_TITLE_CHARACTERS, self._hide)
        issue = Proposal(kind="issue", title=title, body=self._text(arguments, "body"))
        if any(issue.but(title=each).topic == issue.topic for each in self._rights.filed_issues):
            raise ToolRefusal(
                "This run has filed that issue, and cannot change it. Say so in your last message."
            )
        earlier = [Proposal(kind="issue", title=each) for each in self._rights.earlier_issues]
        others = {each.topic: each.title for each in (*earlier, *self.all) if each.kind == "issue"}
        if issue.topic not in others and len(others) >= self._rights.max_issues:
            titles = ", ".join(f'"{each}"' for each in others.values())
            raise ToolRefusal(
                f"This run may file {self._rights.max_issues}, and has proposed {titles}. "
                "Put this into one that is not filed yet by using its title, or say it in your last message."
            )
        return issue

    def _labels(self, arguments: Json) -> Proposal:
        allowed, given = {each.casefold(): each for each in self._rights.labels}, arguments.get("labels")
        typed = [str(each).strip().casefold() for each in given] if isinstance(given, list) else []
        if not typed or not set(typed) <= set(allowed):
            raise ToolRefusal(f"Give a list of labels from these: {', '.join(self._rights.labels)}.")
        return Proposal(kind="labels", labels=[allowed[each] for each in dict.fromkeys(typed)])
