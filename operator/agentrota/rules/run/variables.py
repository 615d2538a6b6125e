"""The variables that tell the agent, the precondition and the checks what a run is about."""

from agentrota.api.run import Run
from agentrota.rules.run import lifecycle, run_inputs


def variables_of(run: Run) -> dict[str, str]:
    """Each is set, if only to nothing, so that a script with `set -u` can test it."""
    trigger, inputs = (
        run.trigger,
        run_inputs.values(lifecycle.settings_of(run.status).inputs, run.spec.inputs),
    )
    found = {
        "SUBJECT": trigger.subject or "",
        "REPOSITORY": trigger.repository or "",
        "NUMBER": str(trigger.number or ""),
        **{f"INPUT_{name.upper()}": value for name, value in inputs.items()},
    }
    return {f"AGENTROTA_{name}": value.replace("\0", "") for name, value in found.items()}
