"""Removes the branches that were pushed for a pull request that could not be opened."""

from pathlib import Path

from agentrota.api.assignments import ApplyAssignment
from agentrota.api.changes import Branch
from agentrota.api.step_outcomes import ApplyOutcome
from agentrota.api.text import clip
from agentrota.clients.git import Git, GitError, reaching
from agentrota.runner.apply.clone import start_repository


def remove_branches(assignment: ApplyAssignment, folder: Path) -> ApplyOutcome:
    remotes = {remote.name: remote for remote in assignment.repositories}
    sentences, left = [], []
    for number, branch in enumerate(assignment.remove_branches):
        (place := folder / str(number)).mkdir()
        remote, subject = remotes[branch.repository], f"The branch {branch.branch} of {branch.repository}"
        try:
            with reaching(remote, assignment.outbound, place) as git:
                start_repository(git, remote)
                removed = _remove(git, branch)
            sentences.append(f"{subject} {'is removed' if removed else 'stays: someone has pushed to it'}.")
        except GitError as error:
            left.append(branch)
            sentences.append(f"{subject} could not be removed. To try again, discard again. {error}")
    return ApplyOutcome(result="Removed", message=clip(" ".join(sentences), 3000), branches=left)


def _remove(git: Git, branch: Branch) -> bool:
    ref = f"refs/heads/{branch.branch}"
    tips = {
        name: commit for commit, name in map(str.split, git.text("ls-remote", "origin", ref).splitlines())
    }
    if tips.get(ref) == branch.commit:
        git.run("push", "-q", f"--force-with-lease={ref}:{branch.commit}", "origin", f":{ref}")
    return tips.get(ref) in (None, branch.commit)
