"""Brings a worktree, and the diff made from it, in line with what people decided about earlier diffs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agentrota.api.assignments import SessionAssignment
from agentrota.api.changes import format_indexes, states_by_index
from agentrota.api.names import short_hash
from agentrota.api.step_outcomes import StillProposed
from agentrota.diff import File, history
from agentrota.diff.secret_values import SecretValue
from agentrota.process.errors import StepError
from agentrota.runner.diffs import changes, rebase, text_merge
from agentrota.runner.diffs.recorded import readable_diffs, records_from
from agentrota.runner.pod.gateway import Gateway
from agentrota.runner.pod.layout import Layout


@dataclass(frozen=True)
class EarlierDiffs:
    assignment: SessionAssignment
    gateway: Gateway
    layout: Layout
    scratch: Path

    def prepare_worktree(self) -> None:
        """Each part leaves a mark on the volume: a second time would undo what the agent has done since."""
        assignment, restored = self.assignment, self.layout.steps / "restored"
        rejected = [
            each for each in assignment.decided if (each.state, each.diff) == ("Rejected", assignment.diff)
        ]
        marks = {
            self.layout.steps / f"taken-back-{short_hash(each.diff, each.indexes)}": each for each in rejected
        }
        if assignment.restore and not restored.exists():
            self._restore()
            restored.touch()
        elif new := [group for mark, group in marks.items() if not mark.exists()]:
            self._take_back(history.files_in(new, self._diffs, "Rejected"))
        for mark in marks:
            mark.touch()

    def since_applied(self, found: changes.Collected) -> Sequence[File]:
        # Newer commits have the applied files in them.
        if self.assignment.restore == "Rebase" or not (applied := self._applied()):
            return found.files
        # Where the agent has moved to another branch, a missing change is on the branch that it left.
        moved = {each.repository for each in found.made_on if each not in self.assignment.made_on}
        switched = moved | {each.repository for each in found.left_out if each.repository}
        unchanged = set(found.files)
        files = history.since(applied, found.files, switched)
        return [file if file in unchanged else text_merge.with_edits(file) for file in files]

    def still_proposed(self, files: Sequence[File]) -> list[StillProposed]:
        proposed = [group for group in self.assignment.decided if group.state == "Proposed"]
        found, changed = [], {where for file in files for where in history.locations(file)}
        for url in dict.fromkeys(group.url for group in proposed if group.url):
            held = history.files_in((each for each in proposed if each.url == url), self._diffs, "Proposed")
            undone = {tuple(places) for file in held if changed.isdisjoint(places := history.locations(file))}
            indexes = format_indexes(history.repeated(held, files))
            found.append(StillProposed(url=url, indexes=indexes, undone_count=len(undone)))
        return found

    def secret_values(self) -> list[SecretValue]:
        """A value that an earlier diff masked stays secret, also if its Secret has changed since."""
        return [value for files in self._diffs.values() for file in files for value in file.secret_values]

    def _applied(self) -> list[File]:
        wanted = any(group.state == "Applied" for group in self.assignment.decided)
        return history.files_in(self.assignment.decided, self._diffs, "Applied") if wanted else []

    def _restore(self) -> None:
        assignment = self.assignment
        if assignment.diff and assignment.diff not in self._diffs:
            raise StepError(
                f"The diff of {assignment.diff} is damaged or gone from the record store, and so is its "
                "worktree. Discard the changes, and send the message again."
            )
        latest, decided = (
            self._diffs.get(assignment.diff or "", ()),
            states_by_index(assignment.decided, assignment.diff),
        )
        pending = [file for index, file in enumerate(latest) if index not in decided]
        # The agent has taken back a proposed file that a later diff does not have.
        current = {where for file in latest for where in history.locations(file)}
        proposed = [
            file
            for file in history.files_in(assignment.decided, self._diffs, "Proposed")
            if not latest or not current.isdisjoint(history.locations(file))
        ]
        kept = [*proposed, *pending]
        if assignment.restore == "Rebase":
            changes.restore(
                self.layout, assignment.bases, rebase.onto(self.layout, assignment.bases, kept), []
            )
        else:
            kept = [*self._applied(), *kept]
            files = history.between(history.before(kept), history.after(kept))
            changes.restore(self.layout, assignment.bases, files, assignment.made_on)

    def _take_back(self, rejected: Sequence[File]) -> None:
        """A file of which an earlier version is in an open pull request goes back to that version."""
        accepted = history.after(history.files_in(self.assignment.decided, self._diffs, "Proposed"))
        wanted = {where: accepted.get(where, old) for where, old in history.before(rejected).items()}
        changes.take_back(
            self.layout, self.assignment.bases, history.between(wanted, history.after(rejected))
        )

    @cached_property
    def _diffs(self) -> history.FilesByStep:
        """Oldest first. Without one that cannot be read, the next diff only shows some changes once more."""
        assignment = self.assignment
        steps = {group.diff for group in assignment.decided} | {assignment.diff or ""}
        records = records_from(self.gateway, self.scratch)
        return readable_diffs(records, sorted(filter(None, steps), key=history.step_order))
