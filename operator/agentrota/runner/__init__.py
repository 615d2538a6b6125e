"""The runner: the program `agentrota-session`, which carries out each step in a run's pods.

A step imports only what it needs, because start-up time delays every turn.
"""

import gc
import importlib
import sys

from agentrota import api
from agentrota.runner.pod.isolation import start_probing
from agentrota.runner.pod.supervisor import supervise
from agentrota.runner.turn.tools import TOOLS_BY_VERB

# Each command's module has a function `run`, which returns the exit code.
_STEPS = {
    "checkout": "agentrota.runner.checkout.main",
    "setup": "agentrota.runner.setup.main",
    "turn": "agentrota.runner.turn.main",
    "checks": "agentrota.runner.checks.main",
    "apply": "agentrota.runner.apply.main",
    "idle": "agentrota.runner.idle",
}


def main() -> None:
    if sys.argv[1:] and sys.argv[1] in TOOLS_BY_VERB:
        from agentrota.runner.turn.tools import commands

        return commands.run(sys.argv[1], sys.argv[2:])
    if len(sys.argv) != 2 or sys.argv[1] not in _STEPS:
        sys.exit(
            f"Usage: agentrota-session {'|'.join(TOOLS_BY_VERB)} ..., from an agent's command. "
            f"The operator starts it with {'|'.join(_STEPS)}."
        )
    supervise()
    start_probing()
    api.read_field_docs = False
    # Importing leaves no garbage worth looking for, and looking takes a tenth of its time.
    gc.disable()
    from agentrota.process.errors import StepError
    from agentrota.runner.pod.gateway import GatewayUnavailable

    step = importlib.import_module(_STEPS[sys.argv[1]])
    gc.freeze()
    gc.enable()
    try:
        sys.exit(step.run())
    except GatewayUnavailable as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
    except StepError as error:
        sys.exit(str(error))
