"""What the API server accepts in a manifest, but its author probably did not mean."""

import re
from collections.abc import Iterator

import yaml

from agentrota.api.base import Json
from agentrota.api.embedded import FieldError, Path
from agentrota.cli import spec_errors
from agentrota.cli.manifests import Document
from agentrota.integrations.events.payload import Payload


def warnings(document: Document, place: Path, manifest: Json) -> Iterator[FieldError]:
    """`place` is where the manifest is in the document, which may be a List."""
    yield from spec_errors.doubts(manifest)
    yield from _cut_by_comments(document, place)
    spec = Payload(manifest)["spec"]
    if spec.text("changes.mode") == "PullRequest" and not spec["repositories"]:
        yield FieldError(
            ("spec", "changes", "mode"),
            "is PullRequest, but there is no repository to open one in; add spec.repositories",
        )
    if spec.text("changes.target") == "Subject" and not spec["triggers.events"]:
        yield FieldError(
            ("spec", "changes", "target"),
            "is Subject, but no trigger names a pull request; add spec.triggers.events, or use --subject",
        )
    follow_up = spec["changes.pullRequest.followUp"]
    if follow_up and not (follow_up["ci"] or follow_up["reviews"] or follow_up["conflicts"]):
        yield FieldError(
            ("spec", "changes", "pullRequest", "followUp"),
            "follows up on nothing; set ci, reviews or conflicts",
        )


def _cut_by_comments(document: Document, place: Path) -> Iterator[FieldError]:
    for path, node in document.unquoted_values(place):
        comment = _comment_after(document, node)
        # A real comment nearly always has a space after its #. In prose, "the # of issues" has one too.
        is_prose = path == ("spec", "prompt") or path[-1:] == ("text",)
        if re.match(r"#[^\s#]", comment) or (
            comment and is_prose and not node.value.endswith((".", "?", "!"))
        ):
            yield FieldError(
                path,
                f'ends before "{comment[:40]}", because # starts a comment; '
                "put the value in quotes, or the comment on a line of its own",
            )


def _comment_after(document: Document, node: yaml.ScalarNode) -> str:
    index = node.end_mark.line
    if index >= len(document.lines):
        return ""
    if rest := document.lines[index][node.end_mark.column :].strip():
        return rest if rest.startswith("#") else ""
    # A wrapped sentence can put "#12" at the start of its next line.
    first, following = document.lines[node.start_mark.line], "".join(document.lines[index + 1 : index + 2])
    is_indented = _indentation(following) > _indentation(first) or (
        _indentation(following) == _indentation(first) == node.start_mark.column
    )
    return following.strip() if is_indented and re.match(r"\s*#\d", following) else ""


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
