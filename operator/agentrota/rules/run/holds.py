"""Why a run's changes wait for a person, even where they would go to a pull request by themselves."""

from agentrota.api.changes import Changes, Hold, parse_indexes


def holds(changes: Changes) -> list[Hold]:
    """All that still stand. The messages have names in them that are the agent's own text."""
    found = [each for each in changes.holds or () if _stands(each, changes)]
    for each in changes.made_on or ():
        commit = f"{each.ref} ({each.commit[:12]})" if each.ref else f"commit {each.commit[:12]}"
        message = (
            f"Made on {commit} of {each.repository}, not on the commit that was checked out. "
            "Only the agent's edits are shown."
        )
        found.append(Hold(reason="MadeOnOtherCommit", message=message))
    for work in changes.left_out or ():
        found.append(Hold(reason="WorkLeftOut", message=f"Left out of the diff: {work.message}"))
    return found + [each for each in _after_replacement(changes) if _stands(each, changes)]


def _after_replacement(changes: Changes) -> list[Hold]:
    """A repository in which the run still has its own pull request is not held."""
    own = {each.repository for each in changes.pull_requests or () if each.state == "Open"}
    places = ",".join(each.indexes for each in changes.fingerprints or () if each.repository not in own)
    message = (
        f"The later run {changes.replaced_by} has replaced this run's earlier changes. In a pull request, "
        "these would take the place of that run's."
    )
    return [Hold(reason="Replaced", message=message, indexes=places)] if changes.replaced_by else []


def _stands(hold: Hold, changes: Changes) -> bool:
    """A hold ends when a person has decided on all its files."""
    if not changes.pending_count:
        return False
    pending = {index for index, state in enumerate(changes.states()) if state == "Pending"}
    return hold.indexes is None or not pending.isdisjoint(parse_indexes(hold.indexes))
