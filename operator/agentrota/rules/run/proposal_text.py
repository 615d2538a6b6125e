"""How a run's proposals are put into words, alike in the CLI, the console, MCP and the channels."""

from collections.abc import Sequence

from agentrota.api.outputs import Output
from agentrota.api.run import Run
from agentrota.api.text import counted
from agentrota.rules.run import lifecycle, proposals


def headline(run: Run, output: Output) -> str:
    """What it is and where it goes. An issue's title is the agent's own text."""
    subject = run.trigger.subject
    match output.kind:
        case "comment":
            return f"Comment on {subject}"
        case "review":
            return (
                f"Review of {subject}, with {counted(len(output.comments), 'line comment')}"
                if output.comments
                else f"Review of {subject}"
            )
        case "labels":
            return f"Labels for {subject}: {', '.join(output.labels or ())}"
        case "issue":
            repository = proposals.target_repository(lifecycle.settings_of(run.status), run.trigger)
            labels = f" (labels: {', '.join(output.labels)})" if output.labels else ""
            return f"Issue in {repository and repository.folder}{labels}: {output.title}"


def listing(outputs: Sequence[Output]) -> str:
    """Such as "a comment and 2 issues"."""
    kinds = [each.kind for each in outputs]
    singular = {"comment": "a comment", "review": "a review", "issue": "an issue", "labels": "labels"}
    parts = [
        singular[kind] if kinds.count(kind) == 1 or kind == "labels" else f"{kinds.count(kind)} {kind}s"
        for kind in dict.fromkeys(kinds)
    ]
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def problems(run: Run) -> list[str]:
    """What the forge has refused or left out."""
    shown = run.status.commit_status
    return [
        f"{each.name}: {each.message}"
        for each in run.status.outputs or ()
        if each.message and each.state not in ("Discarded", "Expired")
    ] + ([f"The commit status is not shown: {shown.error}"] if shown and shown.error else [])


def caution(run: Run) -> str | None:
    """What a person must know before approving proposals."""
    if not proposals.awaiting(run.status) or lifecycle.is_finished(run.status):
        return None
    return "The agent has not finished its work, so its proposals may be incomplete or untrue."
