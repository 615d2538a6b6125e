"""Which decisions a run's changes can take, and when. The operator and every interface ask here."""

from typing import Literal

from agentrota.api.changes import Changes, FileState
from agentrota.api.phases import WORKING
from agentrota.api.run import Decision
from agentrota.api.run_status import RunStatus
from agentrota.rules.run import proposals

Action = Literal["Apply", "Discard"]
NO_CHANGES = "This run has no changes to decide on."


def digest_of(status: RunStatus) -> str | None:
    """What a decision must name."""
    return status.review_digest or (status.changes.digest if status.changes else None)


def awaits_person(status: RunStatus) -> bool:
    return bool((status.changes and status.changes.awaits_person) or proposals.awaiting(status))


def refusal(status: RunStatus, action: Action, digest: str | None = None) -> str | None:
    """Why nothing of this run can be decided. `digest` is the one that was reviewed."""
    changes = status.changes
    if digest_of(status) is None:
        return NO_CHANGES
    if digest not in (None, digest_of(status)):
        if changes and digest == changes.digest:
            return "That digest covers only the diff, and the run has proposals too. Review it again."
        what = "The diff or a proposal" if status.outputs else "The diff"
        return f"{what} is not the one that was reviewed: a later turn changed it. Review it again."
    if proposals.open_to(status, action) and not (changes and changes.state == "Applying"):
        return None
    if status.outputs and not (changes and changes.digest):
        states = ", ".join(f"{each.name} is {each.state}" for each in status.outputs)
        return f"No proposal waits for a decision: {states}."
    return refusal_for_files(changes, action)


def refusal_for_files(changes: Changes | None, action: Action) -> str | None:
    if changes is None or changes.digest is None:
        return NO_CHANGES
    if changes.state == "Applying":
        return "The changes are being applied. Wait until that is done."
    if changes.pending_count:
        return None
    if action == "Discard" and (changes.awaits_person or changes.branches or discards_pull_request(changes)):
        return None
    if changes.state == "TooLarge":
        return f"No diff was recorded, so none can be applied. {changes.message or ''}".strip()
    if changes.state == "LeftOut":
        return "None of the agent's work is in a diff. Ask the agent to bring it in, or discard it."
    if changes.state == "Proposed":
        return (
            f"The changes are in a pull request. Merge or close it: {', '.join(pull_request_urls(changes))}"
        )
    return f"The changes are already {changes.state}."


def refusal_of(status: RunStatus, decision: Decision) -> str | None:
    changes = status.changes
    if why := refusal(status, decision.action, decision.digest):
        return why
    waiting = [each.name for each in proposals.open_to(status, decision.action)]
    if unknown := next((name for name in decision.proposals or () if name not in waiting), None):
        return f'No proposal "{unknown}" waits for a decision (these do: {", ".join(waiting) or "none"}).'
    only_files = decision.covers_files and not proposals.chosen(status, decision)
    # A comment that is approved with the changes must not be posted without them.
    unrecorded = decision.covers_files and has_work_without_diff(changes)
    if (decision.files or only_files or unrecorded) and (why := refusal_for_files(changes, decision.action)):
        return why
    if not (decision.covers_files or decision.proposals):
        return "The decision chooses no file and no proposal."
    for field, commit in (("merge", decision.merge), ("overwrite", decision.overwrite)):
        if commit not in (None, changes and changes.conflict_commit):
            return f"{field} must be the status.changes.conflictCommit of the present conflict."
    return None


def has_work_without_diff(changes: Changes | None) -> bool:
    return changes is not None and changes.state in ("TooLarge", "LeftOut")


def discards_pull_request(changes: Changes) -> bool:
    """A pull request is decided on its host, unless it can no longer be read there."""
    return bool(changes.proposed and changes.pull_request_error)


def discarded_states(changes: Changes) -> list[FileState]:
    """Which files a Discard drops."""
    return ["Pending", "Proposed"] if discards_pull_request(changes) else ["Pending"]


def discarded_count(changes: Changes) -> int:
    return changes.pending_count + (changes.proposed_count if discards_pull_request(changes) else 0)


def pull_request_urls(changes: Changes) -> list[str]:
    return [each.url for each in changes.pull_requests or () if each.state == "Open"]


def delay(status: RunStatus) -> str | None:
    """What a decision that is made now has to wait for."""
    if status.reason == "Checking":
        return "The decision waits for the checks to end, and is then carried out whatever they say."
    if status.phase in WORKING:
        return "The decision waits for the agent's turn to end, and lapses if that turn changes the diff."
    if status.progress.apply.unconfirmed:
        return "The decision waits until the branch can be read, which shows whether the last push landed."
    return None
