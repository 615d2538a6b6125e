"""A turn's dealings with the diff: preparing the worktree before the agent, and recording it afterwards.

The modules that do the work are imported late, because a first turn needs none of them to start.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from agentrota.api.assignments import TurnAssignment
from agentrota.api.changes import format_indexes
from agentrota.api.step_outcomes import TurnOutcome
from agentrota.api.worktree import MAX_LEFT_OUT, MAX_LEFT_OUT_MESSAGE, LeftOut
from agentrota.integrations.agents.conversation import Redactor, clip_output
from agentrota.process.errors import StepError
from agentrota.runner.pod import environment
from agentrota.runner.pod.gateway import Gateway
from agentrota.runner.pod.layout import Layout

if TYPE_CHECKING:
    from agentrota.runner.diffs.earlier_diffs import EarlierDiffs

_SECRET_IN_NAME = LeftOut(message="A file whose name has a Secret's value is not recorded.")


@dataclass
class TurnChanges:
    assignment: TurnAssignment
    gateway: Gateway
    layout: Layout
    scratch: Path
    hide: Redactor
    secrets: Sequence[tuple[str, bytes]] = field(default=(), repr=False)
    signing_key: str = field(default="", repr=False)
    _prepared: bool = False

    def _note_setup(self) -> None:
        assignment = self.assignment
        if not (assignment.after_setup and assignment.record_changes and assignment.bases):
            return
        from agentrota.runner.diffs import changes, setup_changes

        try:
            found = changes.collect(self.layout, assignment.bases, environment.in_worktree(assignment.files))
        except changes.ChangesError as error:
            print(
                f"Setup's changes cannot be told from the agent's. {self.hide(str(error))}", file=sys.stderr
            )
        else:
            setup_changes.note(self.layout, self.signing_key, found.files)

    def prepare(self) -> None:
        self._note_setup()
        if self.assignment.diff or self.assignment.decided:
            self._earlier().prepare_worktree()
        self._prepared = True

    def record(self, outcome: TurnOutcome) -> TurnOutcome:
        """Uploads the `changes` record, and returns the outcome with what it must say about that."""
        assignment, target = self.assignment, self.scratch / "changes"
        if not (assignment.record_changes and assignment.bases):
            return outcome
        from agentrota import diff
        from agentrota.diff.fingerprints import by_repository
        from agentrota.diff.holds import file_holds
        from agentrota.diff.masking import Masker
        from agentrota.diff.secret_values import sensitive_values
        from agentrota.runner.diffs import changes, setup_changes

        earlier = self._earlier()
        try:
            # Without the earlier changes, this worktree's diff would say that they were undone.
            if not self._prepared:
                earlier.prepare_worktree()
            found = changes.collect(self.layout, assignment.bases, environment.in_worktree(assignment.files))
            masker = Masker([*sensitive_values(self.secrets), *earlier.secret_values()])
            changed = setup_changes.beside_the_agents(
                self.layout, self.signing_key, earlier.since_applied(found)
            )
            files = [file for file in changed if not masker.is_in_name(file)]
            masked = [masker.file(file) for file in files]
            if values := masker.record():
                self.gateway.upload("secrets", values)
            if files:
                with target.open("wb") as stream:
                    diff.write({base.name: base.commit for base in assignment.bases}, masked, stream)
                self.gateway.upload("changes", target)
        except (StepError, OSError, diff.DiffError) as error:
            print(error, file=sys.stderr)
            return outcome.but(changes_error=clip_output(self.hide(str(error)), 4096))
        left_out = [_SECRET_IN_NAME] * (len(files) < len(changed)) + found.left_out

        def hide(text: str) -> str:
            return self.hide(masker.text(text))

        return outcome.but(
            file_count=len(files),
            holds=file_holds(masked, assignment.protected_paths),
            from_setup=format_indexes(setup_changes.among(self.layout, self.signing_key, files)) or None,
            fingerprints=by_repository(masked),
            still_proposed=earlier.still_proposed(files),
            left_out=[
                each.but(message=hide(each.message)[:MAX_LEFT_OUT_MESSAGE])
                for each in left_out[:MAX_LEFT_OUT]
            ],
            made_on=[each.but(ref=each.ref and hide(each.ref)[:255]) for each in found.made_on],
        )

    def _earlier(self) -> "EarlierDiffs":
        from agentrota.runner.diffs.earlier_diffs import EarlierDiffs

        return EarlierDiffs(self.assignment, self.gateway, self.layout, self.scratch)
