"""The lines of the run's pull request that a forge takes comments on: those that its diff shows."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from agentrota.api.changes import format_indexes
from agentrota.api.outputs import LineComment
from agentrota.api.remote import Base
from agentrota.clients.git import Git
from agentrota.runner.pod.layout import Layout
from agentrota.runner.turn.tools.tool import ToolRefusal

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_FILES_NAMED = 30


class PullRequestDiff:
    """It is read from the commits that were checked out, whatever the agent has done to its repository."""

    def __init__(self, layout: Layout, bases: Sequence[Base]) -> None:
        self._layout, self._base = layout, next((each for each in bases if each.merge_base), None)
        self._lines: dict[str, list[LineComment]] = {}

    def line(self, typed: str, number: int, *, removed: bool) -> LineComment:
        """A comment on that line, with no body yet."""
        if self._base is None:
            raise ToolRefusal("The pull request has no diff to comment on. Put it in the summary.")
        work = self._layout.work
        spellings = (
            typed.removeprefix(each)
            for each in ("", "./", f"{work / self._base.name}/", f"{self._base.name}/")
        )
        if (path := next((each for each in spellings if each in self._old_paths), None)) is None:
            some = ", ".join(list(self._old_paths)[:_FILES_NAMED]) or "none"
            raise ToolRefusal(f'The pull request does not change "{typed}". Its files include: {some}.')
        if path not in self._lines:
            self._lines[path] = list(self._shown(path))
        if removed:
            lines = {each.old_line: each for each in self._lines[path] if each.line is None}
        else:
            lines = {each.line: each for each in self._lines[path] if each.line}
        if number not in lines:
            kind, shown = "removed lines" if removed else "lines", format_indexes(filter(None, lines))
            raise ToolRefusal(
                f"Line {number} of {path} is outside the pull request's diff, which has these {kind}: "
                f"{shown[:1000] or 'none'}. Choose one of them, or put it in the summary."
            )
        return lines[number]

    @cached_property
    def _old_paths(self) -> dict[str, str]:
        """The earlier name of each changed file, by its present name."""
        fields, found = iter(self._diff("--name-status", "-z", "--").split("\0")[:-1]), {}
        for change in fields:
            old = next(fields)
            found[next(fields) if change.startswith("R") else old] = old
        return found

    def _shown(self, path: str) -> Iterator[LineComment]:
        old_path, old, new = self._old_paths[path], 0, 0
        blank, in_hunk = (
            LineComment(path=path, old_path=None if old_path == path else old_path, body=""),
            False,
        )
        for text in self._diff("--unified=3", "--", old_path, path).split("\n"):
            if hunk := _HUNK.match(text):
                old, new, in_hunk = int(hunk[1]), int(hunk[2]), True
            elif text.startswith("diff "):
                in_hunk = False
            elif in_hunk and text[:1] in ("+", "-", " "):
                was, stays = text[0] != "+", text[0] != "-"
                yield blank.but(
                    old_line=old if was else None, line=new if stays else None, code=text[1:].rstrip()
                )
                old, new = old + was, new + stays

    def _diff(self, *arguments: str) -> str:
        from agentrota.runner.diffs import base_objects

        assert self._base and self._base.merge_base and self._base.pull_request_commit
        with tempfile.TemporaryDirectory(prefix="pull-request-") as scratch:
            git = Git(base_objects.git_folder(self._layout, self._base, Path(scratch)))
            commits = self._base.merge_base, self._base.pull_request_commit
            done = git.run("--literal-pathspecs", "diff", "--find-renames", *commits, *arguments)
        return done.stdout.decode(errors="replace")
