"""Pushes approved changes as one commit on each repository's target branch."""

import re
from collections.abc import Sequence

from agentrota.api.assignments import ApplyAssignment
from agentrota.api.step_outcomes import ApplyOutcome
from agentrota.clients.git import GitError
from agentrota.runner.apply import conflicts
from agentrota.runner.apply.clone import Clone
from agentrota.runner.apply.plan import Plan, Refusal, updated
from agentrota.runner.apply.report import Report
from agentrota.runner.apply.wording import NOT_LANDED, commit_message

_ATTEMPTS = 5


def apply(assignment: ApplyAssignment, work: Sequence[tuple[Clone, Plan]], report: Report) -> ApplyOutcome:
    """Checks every repository for conflicts before it pushes to any, and checks again whenever a branch has
    moved.
    """
    left = dict(work)
    for _ in range(_ATTEMPTS):
        for clone in list(left):
            if commit := clone.find(assignment.identity, clone.head):
                report.applied(clone, left.pop(clone), commit)
        if assignment.confirm_only and left:
            return report.outcome("NotLanded", NOT_LANDED)
        if moved := [clone for clone in left if conflicts.subject_has_moved(assignment, clone)]:
            return conflicts.moved_outcome(assignment, left, moved[0], report)
        resolved = {clone: conflicts.resolve(assignment, clone, plan) for clone, plan in left.items()}
        ready = {clone: plan for clone, plan in resolved.items() if plan}
        if len(ready) < len(left):
            return conflicts.outcome(assignment, left, report)
        commits = {clone: _commit(assignment, clone, plan) for clone, plan in ready.items()}
        for clone, commit in commits.items():
            if commit and not _push(clone, ready[clone], commit):
                break
            report.applied(clone, left.pop(clone), commit)
        else:
            return report.outcome("Applied")
    raise Refusal(f"The branch moved {_ATTEMPTS} times while the commit was made. Apply again.")


def _commit(assignment: ApplyAssignment, clone: Clone, plan: Plan) -> str | None:
    """Builds the commit. Returns None if the branch already has these changes."""
    tree, updates = clone.tree(clone.head), plan.updates
    if updated(tree, updates) == tree:
        return None
    plan.check_room(tree, updates)
    return clone.commit(clone.head, updates, plan.files, [clone.head], commit_message(assignment, clone.name))


def _push(clone: Clone, plan: Plan, commit: str) -> bool:
    """Pushes the commit. Returns False if someone else pushed to the branch first."""
    try:
        clone.push(commit, clone.branch, plan.files)
    except GitError as error:
        before = clone.head
        clone.refresh()
        if clone.head != before:
            return False
        if "[remote rejected]" not in error.stderr:
            raise
        said = " ".join(re.findall(r"^remote: +(\S.*?) *$", error.stderr, re.MULTILINE)) or error.stderr
        raise Refusal(
            f'{clone.git.subject} refused the push to "{clone.branch}". If the branch is protected, use '
            f"`agentrota apply --pull-request`. The server said: {said[:1000]}"
        ) from error
    return True
