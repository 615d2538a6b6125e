"""How a run's changes are put into words, alike in the CLI, the console, MCP and the channels."""

from agentrota.api.changes import Changes, parse_indexes
from agentrota.api.conflicts import FileConflict
from agentrota.api.text import counted
from agentrota.rules.run import decisions
from agentrota.rules.run.holds import holds

UNFINISHED = "This is unfinished work: the agent's turn ended before it was done."


def counts(changes: Changes) -> str:
    """Such as "8 applied, 10 discarded"."""
    closed = sum(
        len(parse_indexes(group.indexes))
        for group in changes.files or ()
        if group.state == "Rejected" and group.diff == changes.step and group.url
    )
    dropped = (
        changes.file_count - changes.applied_count - changes.proposed_count - changes.pending_count - closed
    )
    parts = {
        "applied": changes.applied_count,
        "in a pull request": changes.proposed_count,
        "rejected": closed,
        "expired" if changes.state == "Expired" else "discarded": dropped,
        "pending": changes.pending_count,
    }
    return ", ".join(f"{count:,} {word}" for word, count in parts.items() if count)


def outline(changes: Changes) -> str:
    """The state, or the counts where the state alone would mislead."""
    text = counts(changes)
    return text if "," in text else changes.state


def what_discarding_drops(changes: Changes) -> str:
    count = decisions.discarded_count(changes)
    parts = [
        f"the changes to {count:,} {'file' if count == 1 else 'files'}" if count else "",
        "the work that is left out" if changes.left_out else "",
        *(f"the branch {each.branch} in {each.repository}" for each in changes.branches or ()),
    ]
    return " and ".join(filter(None, parts)) or "the changes"


def what_happened(conflict: FileConflict) -> str:
    verb = {"Modified": "changed", "Deleted": "deleted", "Added": "added"}[conflict.change]
    again = ", once more since the last conflict" if conflict.changed_again else ""
    merging = "It can be merged." if conflict.mergeable else "It cannot be merged."
    return f"It was {verb} on the branch{again}. {merging}"


def warnings(changes: Changes) -> list[str]:
    """What a person must know before deciding. Names in them are the agent's own text."""
    lines = [UNFINISHED] if changes.unfinished and changes.pending_count else []
    lines += [each.message for each in holds(changes)]
    if changes.pending_count and (from_setup := setup_note(changes)):
        lines.append(from_setup)
    if changes.left_out:
        lines.append(
            "The worktree is kept. A message to the agent can bring that work in, and discarding drops it."
        )
    lines += [
        f"The branch {each.branch} of {each.repository} was pushed, but has no pull request. "
        "Discarding removes it."
        for each in changes.branches or ()
    ]
    if changes.pull_request_error and changes.proposed:
        lines.append(f"The pull request cannot be read: {changes.pull_request_error}")
    lines += [
        f"{each.url}: {each.warning}"
        for each in changes.pull_requests or ()
        if each.warning and each.state == "Open"
    ]
    lines += [
        f"{each.url} {'still has' if each.state == 'Open' else 'was merged with'} "
        f"{counted(each.undone_count, 'file')} that the agent has taken back."
        + ("" if each.state == "Open" else " Check the branch, and ask for that again.")
        for each in changes.pull_requests or ()
        if each.undone_count and each.state != "Closed"
    ]
    if changes.follow_up and changes.proposed:
        lines += filter(None, (changes.follow_up_stopped, changes.follow_up.error))
    return lines


def file_marks(changes: Changes) -> dict[int, list[str]]:
    """What is noted beside a file's name, by its place in the diff."""
    protected = ",".join(each.indexes or "" for each in changes.holds or () if each.reason == "ProtectedPath")
    marks: dict[int, list[str]] = {}
    for mark, indexes in (("protected path", protected), ("changed by setup", changes.from_setup or "")):
        for index in parse_indexes(indexes):
            marks.setdefault(index, []).append(mark)
    return marks


def setup_note(changes: Changes) -> str | None:
    if not (count := len(parse_indexes(changes.from_setup or ""))):
        return None
    return f"Setup, and not the agent, changed {count:,} of the {changes.file_count:,} files."
