"""Runs session.setup.

Its container has no gateway token, so it reports a failure in its termination message.
"""

import os
import tempfile
from collections import deque
from dataclasses import replace
from functools import partial
from pathlib import Path

from agentrota.api import steps
from agentrota.api.assignments import CheckoutAssignment
from agentrota.integrations.agents.base import exit_text
from agentrota.integrations.agents.conversation import clip_output, printable
from agentrota.integrations.agents.outcome import OUT_OF_MEMORY, VOLUME_FULL
from agentrota.process.errors import StepError
from agentrota.runner.cache.archives import Archives
from agentrota.runner.cache.setup import SetupSnapshot, restore_or_run
from agentrota.runner.checkout.main import handoff
from agentrota.runner.diffs import outside
from agentrota.runner.pod import environment, resources
from agentrota.runner.pod.child import follow
from agentrota.runner.pod.gateway import Gateway
from agentrota.runner.pod.layout import Layout
from agentrota.runner.setup.blocked import BlockedConnections


def run() -> int:
    layout = Layout.from_environment()
    assignment = CheckoutAssignment.model_validate_json(handoff().read_bytes())
    try:
        with tempfile.TemporaryDirectory() as scratch:
            _set_up(assignment, layout, Path(scratch))
    except (StepError, OSError) as error:
        message = resources.explain_disk(error) if isinstance(error, OSError) else str(error)
        message = VOLUME_FULL if resources.is_full(layout.root) else clip_output(message, 3000)
        Path(os.environ.get(steps.TERMINATION_LOG_VARIABLE, steps.TERMINATION_LOG)).write_text(message)
        raise StepError(message) from None
    return 0


def _set_up(assignment: CheckoutAssignment, layout: Layout, scratch: Path) -> None:
    names = [remote.name for remote in assignment.repositories]
    environment.place_files(layout, names, assignment.files)
    run_script = partial(_run_script, assignment, layout, scratch)
    if cache := assignment.cache:
        (ticket := scratch / "ticket").write_text(cache.ticket)
        gateway = replace(Gateway.from_environment(), token_file=ticket)
        archives = Archives(gateway, layout)

        def report_and_run_script() -> None:
            # After this, the script cannot report a warm start and have the agent start beside it.
            gateway.report_cache(["Setup ran."])
            run_script()

        misses = restore_or_run(
            partial(SetupSnapshot, archives, layout, cache, names, assignment.files),
            report_and_run_script,
            cache.may_write,
        )
        outside.note_setup(layout, names)
        # This comes last, because the next step may start on it.
        archives.report([*cache.misses, *misses])
    else:
        run_script()
        outside.note_setup(layout, names)


def _run_script(assignment: CheckoutAssignment, layout: Layout, scratch: Path) -> None:
    names = [remote.name for remote in assignment.repositories]
    hide = environment.redactor()
    last: deque[str] = deque(maxlen=8)

    def show(line: str) -> None:
        text = printable(hide(line)).rstrip()
        print(text, flush=True)
        if text:
            last.append(clip_output(text, 300))

    blocked = BlockedConnections(has_urls=bool(assignment.proxy and assignment.proxy.has_urls))

    def explain_blocked() -> bool:
        for explanation in blocked.look():
            print(f"# {explanation}", flush=True)
        return False

    script = scratch / "setup"
    script.write_text((assignment.setup or "").replace("\r\n", "\n"))
    kills = resources.memory_kills()
    code = follow(
        ["bash", "-e", "-o", "pipefail", str(script)],
        layout.working_folder(names),
        environment.variables(layout, assignment.outbound, assignment.proxy, scratch),
        stdout=show,
        stderr=show,
        stop=explain_blocked,
    ).code
    if code and resources.memory_kills() > kills:
        raise StepError(OUT_OF_MEMORY)
    if code:
        fix = blocked.explanation("\n".join(last)) or "Correct spec.session.setup."
        cause = f"The setup script {exit_text(code)}. {fix}"
        # The run's message keeps only the last 1,500 characters, and its first words must be among them.
        while last and len(cause) + sum(map(len, last)) > 1400:
            last.popleft()
        raise StepError(f"{cause} It ended with:\n" + "\n".join(last) if last else cause)
