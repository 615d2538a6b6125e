"""outputs.status: what a run shows on its pull request. Only work that people can see counts as a success."""

from agentrota.api.outputs import CommitStatus
from agentrota.api.phases import CLOSED
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.rules.run import lifecycle
from agentrota.rules.run.settings import is_about


def wanted(run: Run) -> CommitStatus | None:
    """None if the run shows nothing. Its commit is unset until the forge or the checkout has named one."""
    status, settings = run.status, lifecycle.settings_of(run.status)
    about = any(is_about(run.trigger, each) for each in settings.repositories)
    if not (settings.outputs.status and about and (status.turn or status.phase == "Failed")):
        return None
    shown = status.commit_status.commit if status.commit_status else None
    return _progress(status).but(commit=status.subject_commit or shown)


def _progress(status: RunStatus) -> CommitStatus:
    states = {each.state for each in status.outputs or ()}
    if status.reason == "NothingToDo":
        return CommitStatus(state="Succeeded", description="There was nothing to do")
    if not lifecycle.is_finished(status):
        if status.phase in CLOSED:
            return CommitStatus(state="Failed", description=f"The run did not finish: {status.reason}")
        waits = {"Question": "The agent waits for an answer", "UsageLimit": "The run waits for a usage limit"}
        return CommitStatus(state="Running", description=waits.get(status.reason or "", "The run is at work"))
    if "Failed" in states:
        return CommitStatus(
            state="Failed", description="The run has finished, but could not post its results"
        )
    if "Approved" in states:
        return CommitStatus(state="Running", description="The run is at work")
    if "Pending" in states:
        return CommitStatus(state="Running", description="The run's results wait for approval")
    if "Expired" in states:
        return CommitStatus(state="Failed", description="Nobody approved the run's results in time")
    note = ", and some of its results were discarded" if "Discarded" in states else ""
    return CommitStatus(state="Succeeded", description=f"The run has finished{note}")


def says_the_same(one: CommitStatus, other: CommitStatus) -> bool:
    return (one.state, one.description, one.commit) == (other.state, other.description, other.commit)
