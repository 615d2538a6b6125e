"""All the tools of one attempt of a turn.

An agent that is resumed does not call a tool again. So the calls are also written to the volume, and an
attempt repeats those of an earlier one that died. The agent could forge that file, but could as well make
the calls.
"""

import contextlib
import json
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from agentrota.api.assignments import TurnAssignment
from agentrota.api.base import Json
from agentrota.integrations.agents.conversation import Redactor
from agentrota.process.errors import StepError
from agentrota.runner.pod import volume
from agentrota.runner.pod.layout import Layout
from agentrota.runner.pod.plain_files import read_plain
from agentrota.runner.turn.tools.attachments import Attachments
from agentrota.runner.turn.tools.descriptions import Descriptions
from agentrota.runner.turn.tools.proposals import Proposals
from agentrota.runner.turn.tools.pull_request_diff import PullRequestDiff
from agentrota.runner.turn.tools.questions import Questions
from agentrota.runner.turn.tools.tool import ToolRefusal

if TYPE_CHECKING:
    from agentrota.diff.masking import Masker

_CALLS_KEPT = 200


class Toolbox:
    def __init__(
        self, assignment: TurnAssignment, layout: Layout, hide: Redactor, secrets: Sequence[tuple[str, bytes]]
    ) -> None:
        self._hide, self._secrets = hide, secrets
        # The name changes once an attempt's outcome is stored, so no call is reported twice.
        self._folder = layout.steps / f"tools-{len(assignment.earlier_turns)}"
        self._calls: list[tuple[str, Json]] = []
        self._lock = threading.Lock()
        names = [base.name for base in assignment.bases]
        self.questions = Questions()
        self.descriptions = Descriptions(names if assignment.record_changes else [], hide)
        self.proposals = Proposals(
            assignment.outputs, PullRequestDiff(layout, assignment.bases), self._masked
        )
        self.attachments = Attachments(
            layout,
            layout.working_folder(names),
            self._folder / "files",
            assignment.attachments,
            self._has_secret,
        )
        self._repeated = {each.name for each in (self.descriptions.tool, *self.proposals.tools)}
        tools = (*self.questions.tools, self.descriptions.tool, self.attachments.tool, *self.proposals.tools)
        self.tools = {each.name: each for each in tools}

    def call(self, name: str, arguments: Json) -> str:
        """Raises ToolRefusal."""
        if why := self.tools[name].unavailable:
            raise ToolRefusal(why)
        with self._lock:
            try:
                answer = self.tools[name].call(arguments)
            except (OSError, ValueError, RuntimeError, StepError) as error:
                raise ToolRefusal(f"That did not work: {self._hide(str(error))}") from None
            if name in self._repeated:
                self._calls = [*self._calls, (name, arguments)][-_CALLS_KEPT:]
                with contextlib.suppress(OSError):
                    volume.replace(self._folder / "calls.json", json.dumps(self._calls).encode())
        return answer

    def repeat_earlier_calls(self) -> None:
        with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
            for name, arguments in json.loads(read_plain(self._folder / "calls.json") or "[]")[-_CALLS_KEPT:]:
                with contextlib.suppress(ToolRefusal):
                    if name in self._repeated:
                        self.call(name, arguments)

    def forget(self) -> None:
        """Deletes the calls and the files, once the gateway has the step's outcome."""
        with contextlib.suppress(OSError):
            volume.remove(self._folder)

    @cached_property
    def _masker(self) -> "Masker":
        from agentrota.diff.masking import Masker
        from agentrota.diff.secret_values import sensitive_values

        return Masker(sensitive_values(self._secrets))

    def _masked(self, text: str) -> str:
        return self._hide(self._masker.text(text))

    def _has_secret(self, content: bytes) -> bool:
        return self._masker.is_in(content)
