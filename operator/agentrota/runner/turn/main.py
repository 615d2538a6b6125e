"""Runs one attempt of a turn: prepares the worktree, runs the agent, and records its work
however it ended.
"""

import contextlib
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Literal

from agentrota.api.assignments import TurnAssignment
from agentrota.api.base import now
from agentrota.api.conversation import Entry
from agentrota.api.outputs import Attachment
from agentrota.api.step_outcomes import MAX_SUMMARY_BYTES, TurnOutcome
from agentrota.api.steps import NOT_ISOLATED, RecordName
from agentrota.integrations.agents import AGENTS
from agentrota.integrations.agents.base import TOKEN, AgentAdapter, Environment
from agentrota.integrations.agents.conversation import MAX_RESULT_BYTES, clip_output, printable
from agentrota.integrations.agents.outcome import INTERRUPTED, VOLUME_FULL, AttemptSummary, attempt_outcome
from agentrota.process.errors import StepError
from agentrota.runner.pod import environment, resources, volume
from agentrota.runner.pod.child import SECONDS_TO_STOP, follow
from agentrota.runner.pod.gateway import Gateway, GatewayError, NoAssignment
from agentrota.runner.pod.isolation import wait_for_isolation
from agentrota.runner.pod.layout import Layout
from agentrota.runner.pod.supervisor import backstop, time_limit, told_to_end
from agentrota.runner.turn import instructions, skills, tools
from agentrota.runner.turn.journal import Journal, JournalResult
from agentrota.runner.turn.state import AgentState
from agentrota.runner.turn.tools.server import SessionToolServer
from agentrota.runner.turn.tools.toolbox import Toolbox
from agentrota.runner.turn.turn_changes import TurnChanges

_MAX_NOTE_BYTES = 4096
# For what reads a volume on which an agent has worked. Recording fits into what the Job allows after a turn.
_PREPARE_SECONDS = 900
_STATE_SECONDS = 45
_CHANGES_SECONDS = 230
# For how long the gateway is tried while nothing is lost by giving up. The operator then starts a new pod,
# which has the gateway's present address, and says in the run's status what the result waits for.
_FIRST_PATIENCE = 20
_SALVAGE_PATIENCE = 240


def run() -> int:
    gateway, layout = Gateway.from_environment(), Layout.from_environment()
    environment.keep_own_path(layout)
    try:
        assignment = gateway.assignment(TurnAssignment)
    except NoAssignment as error:
        print(error, file=sys.stderr)
        # An outcome with no changes would say that there are none.
        unread = "The turn could not start, so its worktree was not read."
        message = clip_output(str(error), _MAX_NOTE_BYTES)
        gateway.finish(TurnOutcome(result="AgentFailed", message=message, changes_error=unread))
        return 0
    # The supervisor says whether a signal means that the pod is ending.
    signal.signal(signal.SIGTERM, lambda *_: None)
    if assignment.salvage:
        gateway = replace(gateway, patience=_SALVAGE_PATIENCE)
    # Claim the step before anything reads the volume, so that code which an agent left there cannot claim it
    # first.
    turn = _Turn(assignment, gateway, layout, gateway.claim().journal_key)
    if waiting := turn.journal.waiting:
        turn.journal.keep(waiting)
        turn.record(waiting.but(outcome=waiting.outcome.but(recovered=True)), gateway)
    elif assignment.salvage:
        turn.journal.start()
        turn.record(turn.salvage(), gateway)
    else:
        result = turn.work()
        # An attempt that was interrupted has no result yet: the next one resumes its agent.
        kept = result.outcome.result != "Interrupted" and turn.journal.keep(result)
        turn.record(result, replace(gateway, patience=_FIRST_PATIENCE) if kept else gateway)
    return 0


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="turn-", ignore_cleanup_errors=True) as name:
        yield Path(name)


class _Turn:
    def __init__(
        self, assignment: TurnAssignment, gateway: Gateway, layout: Layout, journal_key: str
    ) -> None:
        self.assignment = assignment
        self.gateway = gateway
        self.layout = layout
        self.token = gateway.token()
        self.signing_key = journal_key
        self.secrets = environment.secret_contents(assignment.files)
        self.hide = environment.redactor(self.token)
        self.journal = Journal(layout.steps / "conversation.jsonl", journal_key, assignment, self.hide)
        self.state = AgentState(layout.agent, AGENTS[assignment.agent])
        self.tools = Toolbox(assignment, layout, self.hide, [*self.secrets, ("token", self.token.encode())])
        self.isolated: bool | None = None
        self.result = ""

    def work(self) -> JournalResult:
        with _scratch() as scratch:
            outcome = self._attempt(scratch)
        message = clip_output(printable(self.hide(outcome.message)), _MAX_NOTE_BYTES)
        if message:
            self.journal.note(f"{outcome.result}: {message}")
        summary = clip_output(printable(self.result).strip(), MAX_SUMMARY_BYTES)
        return self._result(outcome.but(message=message, summary=summary, isolated=self.isolated))

    def salvage(self) -> JournalResult:
        with contextlib.suppress(StepError), time_limit(_STATE_SECONDS, "Repeating the agent's calls"):
            self.tools.repeat_earlier_calls()
        return self._result(TurnOutcome(result="Done"))

    def _result(self, outcome: TurnOutcome) -> JournalResult:
        outcome = outcome.but(descriptions=self.tools.descriptions.all, proposals=self.tools.proposals.all)
        return JournalResult(outcome=outcome, text=self.result)

    def _attempt(self, scratch: Path) -> TurnOutcome:
        assignment = self.assignment
        seconds = assignment.probe_seconds if assignment.require_isolation else 0
        try:
            # The probe is mostly waiting, and nothing that is prepared meanwhile runs a repository's code.
            with ThreadPoolExecutor(1) as pool:
                probe = pool.submit(
                    wait_for_isolation,
                    self.gateway.address,
                    assignment.probe_port,
                    seconds,
                    told_to_end,
                )
                with time_limit(_PREPARE_SECONDS, "Preparing the worktree"):
                    agent = self._prepare(scratch)
            if told_to_end():
                return TurnOutcome(result="Interrupted", message=INTERRUPTED)
            self.isolated = probe.result()
            if assignment.require_isolation and not self.isolated:
                return TurnOutcome(result="NotIsolated", message=NOT_ISOLATED)
            return self._converse(agent)
        except (StepError, OSError) as error:
            if resources.is_full(self.layout.root):
                return TurnOutcome(result="VolumeFull", message=VOLUME_FULL)
            message = resources.explain_disk(error) if isinstance(error, OSError) else str(error)
            return TurnOutcome(result="AgentFailed").but(message=message)

    def _prepare(self, scratch: Path) -> AgentAdapter:
        assignment, layout = self.assignment, self.layout
        names = [base.name for base in assignment.bases]
        environment.create_folders(layout)
        self._changes(self.gateway, scratch).prepare()
        self.state.restore(self.gateway, assignment.earlier_turns, scratch)
        self.tools.repeat_earlier_calls()
        tools_url = SessionToolServer(self.tools).url
        environment.place_files(layout, names, assignment.files)
        variables = environment.variables(layout, assignment.outbound, assignment.proxy, scratch)
        return self.state.agent(
            Environment(
                assignment=assignment,
                resume_state=self.state.resume_state(),
                folder=layout.working_folder(names),
                state=layout.agent,
                scratch=scratch,
                gateway=self.gateway.open_for_agent(),
                instructions=instructions.gather(
                    assignment.instructions,
                    layout,
                    assignment.bases,
                    with_templates=assignment.record_changes,
                ),
                session_tools_url=tools_url,
                variables=variables
                | assignment.variables
                | {TOKEN: self.token, tools.URL_VARIABLE: tools_url},
            )
        )

    def _converse(self, agent: AgentAdapter) -> TurnOutcome:
        launch, before = agent.launch(), agent.resume_state
        for path, text in launch.files.items():
            volume.replace(path, text.encode())
        self.journal.start()
        # After the first attempt, the warnings on the volume may be an agent's words.
        is_first = (self.assignment.turn, self.assignment.attempt) == (1, 1)
        if is_first and (warnings := instructions.checkout_warnings(self.layout)):
            self.journal.note(warnings)
        if folder := agent.skills_folder:
            with time_limit(_PREPARE_SECONDS, "Reading the repositories' skills"):
                notes = skills.install(self.layout.agent / folder, self.layout, self.assignment.bases)
            self._add([Entry(kind="note", text=note) for note in notes])
        self.journal.add(Entry(kind="prompt", text=agent.prompt))
        deadline = time.monotonic() + self.assignment.timeout_seconds
        stop_reason: Literal["Interrupted", "Timeout"] | None = None
        kept = before

        def stop() -> bool:
            nonlocal stop_reason, kept
            if agent.resume_state is not kept:
                self.state.keep(kept := agent.resume_state)
            if told_to_end() or time.monotonic() > deadline:
                stop_reason = "Interrupted" if told_to_end() else "Timeout"
            return bool(stop_reason or agent.permanent_failure or agent.is_finished)

        kills = resources.memory_kills()
        try:
            with backstop(deadline + SECONDS_TO_STOP + 1):
                ended = follow(
                    launch.command,
                    agent.environment.folder,
                    launch.variables,
                    stdin=agent.take_input if agent.interactive else launch.stdin.encode(errors="replace"),
                    stdout=lambda line: self._add(agent.read(line)),
                    stderr=lambda line: self._add(agent.read_error(line)),
                    stop=stop,
                    stop_signal=agent.stop_signal,
                )
        except OSError as error:
            raise StepError(
                f'"{launch.command[0]}" cannot be started: {error}. Check spec.agent.command, and that '
                "spec.session.image has the program."
            ) from None
        self._add(agent.last_entries())
        if ended.code == -signal.SIGKILL and time.monotonic() > deadline:
            # The supervisor has ended an agent that kept the runner from doing so.
            stop_reason = stop_reason or "Timeout"
        result = agent.permanent_failure or agent.result(ended.code, now())
        if result.tool_server:
            result = replace(
                result, message=f"{result.message} {self.gateway.tool_trouble(result.tool_server)}".strip()
            )
        turn = self.assignment.turn
        tool_request = self.tools.questions.request() or (
            before.tool_request if before.turn == turn else None
        )
        throttled = before.throttled + 1 if result.result == "Throttled" else 0
        self.state.keep(agent.resume_state.but(throttled=throttled, turn=turn, tool_request=tool_request))
        # A command's result is its output, of which only the start was kept.
        size = ended.stdout_bytes if self.assignment.agent == "Command" else 0
        self.result = clip_output(self.hide(agent.final_text), MAX_RESULT_BYTES, size)
        summary = AttemptSummary(
            result,
            stop_reason,
            self.assignment.timeout_seconds,
            volume_full=resources.is_full(self.layout.root),
            memory_killed=resources.memory_kills() > kills,
            tool_request=tool_request,
            throttled=before.throttled,
        )
        return attempt_outcome(summary, now()).but(cost_usd=agent.cost_usd, tokens=agent.tokens)

    def _add(self, entries: list[Entry]) -> None:
        for entry in entries:
            self.journal.add(entry)

    def _changes(self, gateway: Gateway, scratch: Path) -> TurnChanges:
        # A mounted Secret can change during a turn, and the agent may have read either version.
        secrets = [*self.secrets, *environment.secret_contents(self.assignment.files)]
        return TurnChanges(
            self.assignment, gateway, self.layout, scratch, self.hide, secrets, self.signing_key
        )

    def record(self, result: JournalResult, gateway: Gateway) -> None:
        """Uploads the turn's records.

        Raises GatewayUnavailable, and then all that a retry needs stays on the volume.
        """
        # A new folder, which the agent has never seen.
        with _scratch() as scratch:
            attached = self._pack_attachments(scratch / "attachments")
            if conversation := self.journal.record(joined=self.assignment.agent == "Command"):
                _upload(gateway, "conversation", conversation)
            if result.text:
                _upload(gateway, "result", result.text.encode())
            if self._pack_state(scratch / "state"):
                _upload(gateway, "state", scratch / "state")
            if attached:
                _upload(gateway, "attachments", scratch / "attachments")
            with time_limit(_CHANGES_SECONDS, "Reading the worktree's changes"):
                outcome = self._changes(gateway, scratch).record(result.outcome)
        gateway.finish(outcome.but(attachments=attached))
        self.journal.forget()
        self.tools.forget()

    def _pack_attachments(self, target: Path) -> list[Attachment]:
        try:
            with time_limit(_STATE_SECONDS, "Packing them"):
                return self.tools.attachments.pack(target)
        except (StepError, OSError) as error:
            self.journal.note(f"The attached files cannot be stored: {error}")
            return []

    def _pack_state(self, target: Path) -> bool:
        try:
            with time_limit(_STATE_SECONDS, "Packing it"):
                return self.state.pack(target)
        except (StepError, OSError) as error:
            print(f"The agent's transcript cannot be read: {error}", file=sys.stderr)
            return False


def _upload(gateway: Gateway, name: RecordName, content: bytes | Path) -> None:
    """Uploads a record. If it is too large, the turn goes on, so that its outcome is still stored."""
    try:
        gateway.upload(name, content)
    except GatewayError as error:
        if error.status not in (409, 413):
            raise
        print(error, file=sys.stderr)
