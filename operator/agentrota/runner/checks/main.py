"""Runs the checks, or the precondition, and reports how each command exited.

A check runs the agent's code, with the runner's user. So the runner claims the step first, and keeps the
results in its own memory. Code that kills the runner leaves no result, which never counts as a pass.
"""

import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from agentrota.api.assignments import ChecksAssignment, CommandToRun
from agentrota.api.base import duration_text
from agentrota.api.checks import MAX_OUTPUT_BYTES
from agentrota.api.progress import MAX_INPUT_BYTES
from agentrota.api.step_outcomes import ChecksOutcome, CommandResult
from agentrota.api.steps import NOT_ISOLATED
from agentrota.api.text import last_bytes
from agentrota.integrations.agents.base import exit_text
from agentrota.integrations.agents.conversation import clip_output
from agentrota.integrations.agents.outcome import VOLUME_FULL
from agentrota.process.errors import StepError
from agentrota.runner.checks.output import CommandOutput
from agentrota.runner.diffs import changes, outside
from agentrota.runner.diffs.earlier_diffs import EarlierDiffs
from agentrota.runner.pod import environment, resources
from agentrota.runner.pod.child import SECONDS_TO_STOP, follow
from agentrota.runner.pod.gateway import Gateway, NoAssignment
from agentrota.runner.pod.isolation import wait_for_isolation
from agentrota.runner.pod.layout import Layout
from agentrota.runner.pod.supervisor import backstop, told_to_end

# The outputs of the failed commands share one turn input, with a line about each.
_SHARED_OUTPUT_BYTES = MAX_INPUT_BYTES - 4096
_MAX_NOTE_BYTES = 4096


def run() -> int:
    gateway, layout = Gateway.from_environment(), Layout.from_environment()
    environment.keep_own_path(layout)
    try:
        assignment = gateway.assignment(ChecksAssignment)
    except NoAssignment as error:
        gateway.finish(ChecksOutcome(result="StartFailed", message=clip_output(str(error), _MAX_NOTE_BYTES)))
        return 0
    # The supervisor says whether a signal means that the pod is ending.
    signal.signal(signal.SIGTERM, lambda *_: None)
    gateway.claim()
    output = CommandOutput(environment.redactor(gateway.token()))
    with tempfile.TemporaryDirectory(prefix="checks-", ignore_cleanup_errors=True) as scratch:
        outcome = _carry_out(assignment, gateway, layout, Path(scratch), output)
    if told_to_end():
        # A command that was cut short has neither passed nor failed.
        sys.exit("The pod was told to end.")
    gateway.upload("output", output.record())
    gateway.finish(outcome)
    return 0


def _carry_out(
    assignment: ChecksAssignment, gateway: Gateway, layout: Layout, scratch: Path, output: CommandOutput
) -> ChecksOutcome:
    seconds = assignment.probe_seconds if assignment.require_isolation else 0
    isolated = wait_for_isolation(gateway.address, assignment.probe_port, seconds, told_to_end)
    if assignment.require_isolation and not isolated:
        return ChecksOutcome(result="NotIsolated", message=NOT_ISOLATED, isolated=False)
    names = [base.name for base in assignment.bases]
    try:
        environment.create_folders(layout)
        if assignment.diff:
            _put_diff(assignment, gateway, layout, scratch)
        environment.place_files(layout, names, assignment.files)
        variables = environment.variables(layout, assignment.outbound, assignment.proxy, scratch)
        variables |= assignment.variables
    except (StepError, OSError) as error:
        if resources.is_full(layout.root):
            return ChecksOutcome(result="VolumeFull", message=VOLUME_FULL)
        return ChecksOutcome(
            result="CheckoutFailed", message=clip_output(output.hide(str(error)), _MAX_NOTE_BYTES)
        )
    folder = layout.working_folder(names)
    results = [_run(each, folder, variables, output) for each in assignment.commands if not told_to_end()]
    if not assignment.diff:
        # This is the precondition, and what it has left on the volume is not the agent's work.
        outside.note_setup(layout, names)
    return ChecksOutcome(result="Done", commands=_shortened(results), isolated=isolated)


def _put_diff(assignment: ChecksAssignment, gateway: Gateway, layout: Layout, scratch: Path) -> None:
    """Makes the repositories hold the checked-out commits and the diff, and besides only ignored files."""
    if assignment.after_setup:
        # The diff has those of setup's changes that are under review. The others would not be pushed.
        from_setup = changes.collect(layout, assignment.bases, environment.in_worktree(assignment.files))
        changes.take_back(layout, assignment.bases, from_setup.files)
    EarlierDiffs(assignment, gateway, layout, scratch).prepare_worktree()


def _run(
    command: CommandToRun, folder: Path, variables: Mapping[str, str], output: CommandOutput
) -> CommandResult:
    output.start(command.name)
    began, kills = time.monotonic(), resources.memory_kills()
    deadline = began + command.timeout_seconds
    code = None
    try:
        with backstop(deadline + SECONDS_TO_STOP + 1):
            code = follow(
                # The image's own bash, and not one that an earlier command has put on the PATH.
                [
                    shutil.which("bash") or "bash",
                    "-e",
                    "-o",
                    "pipefail",
                    "-c",
                    command.run.replace("\r\n", "\n"),
                ],
                folder,
                variables,
                stdout=output.add,
                stderr=output.add,
                stop=lambda: told_to_end() or time.monotonic() > deadline,
            ).code
        message = exit_text(code) if code else ""
    except OSError as error:
        message = f"could not be started ({error.strerror})"
    if time.monotonic() > deadline:
        # A command may well exit with 0 when it is told to stop.
        code, message = None, f"took longer than {duration_text(timedelta(seconds=command.timeout_seconds))}"
    elif code and resources.memory_kills() > kills:
        code, message = None, "ran out of memory"
    end = output.finish(f"{command.name} {message or 'exited with code 0'}")
    return CommandResult(
        name=command.name, exit_code=code, message=message, seconds=time.monotonic() - began, output=end
    )


def _shortened(results: list[CommandResult]) -> list[CommandResult]:
    """The agent is told the output of the failed checks or of the precondition, so those keep the most."""
    told = [each for each in results if each.exit_code != 0] or results
    share = _SHARED_OUTPUT_BYTES // max(len(told), 1)
    return [
        each.but(output=last_bytes(each.output, share if each in told else MAX_OUTPUT_BYTES))
        for each in results
    ]
