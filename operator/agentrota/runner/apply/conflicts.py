"""Files that changed on the target branch too: merging or overwriting them, or else reporting them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Literal

from agentrota.api.assignments import ApplyAssignment
from agentrota.api.conflicts import ArrivedCommit, ConflictReport, FileConflict
from agentrota.api.step_outcomes import ApplyOutcome
from agentrota.api.text import shorten
from agentrota.diff import File, Version
from agentrota.diff.masking import Masker
from agentrota.diff.text import listed, visible
from agentrota.runner.apply.clone import Change, Clone
from agentrota.runner.apply.plan import Plan, Tree
from agentrota.runner.apply.report import Report
from agentrota.runner.diffs import text_merge

# These have to fit in an outcome and in the run's status.
_NAMED_CONFLICTS = 100
_NAME_LENGTH = 512
# For each file, so that the report fits in its record.
_COMMITS_SHOWN = 10
_PATCH_CHARACTERS = 16_000
_LINE_CHARACTERS = 1000


def resolve(assignment: ApplyAssignment, clone: Clone, plan: Plan) -> Plan | None:
    """The plan to commit on the branch's newest commit. None if the decision does not cover a conflict."""
    conflicts = plan.conflicts(clone.tree(clone.head))
    if any(_changed_again(assignment, clone, conflicts).values()):
        return None
    if not conflicts or assignment.overwrite:
        return plan
    return merged(clone, plan) if assignment.merge else None


def subject_has_moved(assignment: ApplyAssignment, clone: Clone) -> bool:
    """Whether someone has pushed to the person's pull request since the checkout or the last conflict.

    Unlike on a shared branch, any push counts: its author may have made the same fix in another way.
    """
    if clone.name != assignment.subject_repository or assignment.target_branch:
        return False
    accepted = {clone.base, *(group.commit for group in assignment.decided if group.state == "Applied")}
    return clone.head not in accepted and not clone.head.startswith(_named_commits(assignment))


def moved_outcome(
    assignment: ApplyAssignment, work: Mapping[Clone, Plan], moved: Clone, report: Report
) -> ApplyOutcome:
    if any(plan.conflicts(clone.tree(clone.head)) for clone, plan in work.items()):
        found = outcome(assignment, work, report)
        commits = dict.fromkeys([*(found.conflict_commit or "").split(","), moved.head])
        return found.but(conflict_commit=",".join(commits))
    report.conflicts = ConflictReport(files=[])
    message = (
        f"The pull request's branch {moved.branch} has moved to {moved.head[:12]} since the checkout, so "
        "nothing was pushed to it. The chosen files are as they were: apply with --merge to commit on top, "
        "or have the agent redo its work there (`agentrota say --rebase`)."
    )
    return report.outcome("Conflict", message).but(conflict_count=0, conflict_commit=moved.head)


def _named_commits(assignment: ApplyAssignment) -> tuple[str, ...]:
    return tuple(re.findall("[0-9a-f]{7,64}", (assignment.merge or assignment.overwrite or "").lower()))


def merged(clone: Clone, plan: Plan) -> Plan | None:
    """The plan with each conflict merged onto the branch's newest commit. None if one does not merge."""
    conflicts = plan.conflicts(clone.tree(clone.head))
    theirs = clone.versions(conflicts)
    merges = {file: _merge(file, theirs) for file in conflicts}
    if None in merges.values():
        return None
    return replace(plan, files=[merges.get(file) or file for file in plan.files])


def _merge(file: File, theirs: Mapping[bytes, Version]) -> File | None:
    source, target = file.versions[0].path, file.versions[-1].path
    if source != target and target in theirs:
        return None
    result = text_merge.merge(file, theirs.get(source))
    return replace(file, new=result.version, edits=()) if result and result.clean else None


def _changed_again(assignment: ApplyAssignment, clone: Clone, files: Sequence[File]) -> dict[File, bool]:
    """Whether each is no longer as in the commit that the decision's merge or overwrite names."""
    named = _named_commits(assignment)
    if not named or not files:
        return dict.fromkeys(files, False)
    now = clone.tree(clone.head)
    seen = [clone.tree(commit) for commit in clone.history() if commit.startswith(named)]
    return {file: not any(_alike(file, now, tree) for tree in seen) for file in files}


def _alike(file: File, one: Tree, other: Tree) -> bool:
    return all(one.get(version.path) == other.get(version.path) for version in file.versions)


def outcome(assignment: ApplyAssignment, work: Mapping[Clone, Plan], report: Report) -> ApplyOutcome:
    """A merge or overwrite covers every file of the commits named here, so this lists unchosen ones too."""
    chosen = {clone: plan.conflicts(clone.tree(clone.head)) for clone, plan in work.items()}
    unchosen = {
        clone: replace(plan, files=plan.others).conflicts(clone.tree(clone.head))
        for clone, plan in work.items()
        if chosen[clone]
    }
    everything = [
        (clone, file) for each in (chosen, unchosen) for clone, files in each.items() for file in files
    ]
    shown = everything[:_NAMED_CONFLICTS]
    described = {
        file: conflict
        for clone in unchosen
        for file, conflict in _describe(
            assignment, clone, work[clone], [f for c, f in shown if c is clone]
        ).items()
    }
    report.conflicts = ConflictReport(files=[described[file] for _, file in shown])
    names = [file.name for files in chosen.values() for file in files]
    others = [file.name for files in unchosen.values() for file in files]
    message = f"Changed on the branch since the checkout: {listed(names)}"
    message += f" (and, not chosen, {listed(others, 5)})." if others else "."
    message += _advice(report.conflicts.files[: len(names)]) + (
        "" if report.pushes else " Nothing was pushed."
    )
    return report.outcome("Conflict", message).but(
        conflicts=[each.name for each in report.conflicts.files],
        conflict_count=len(everything),
        conflict_commit=",".join(clone.head for clone in unchosen),
    )


def _advice(conflicts: Sequence[FileConflict]) -> str:
    again = [each.name for each in conflicts if each.changed_again]
    overlapping = [each.name for each in conflicts if not each.mergeable]
    advice = f" Changed once more since the last conflict: {listed(again, 3)}." if again else ""
    if not overlapping:
        return f"{advice} The lines do not overlap: apply with --merge to keep both."
    return (
        f"{advice} Cannot be merged: {listed(overlapping, 3)}. Have the agent redo its work on the new base "
        "(`agentrota say --rebase`), or apply with --overwrite or --pull-request."
    )


def _describe(
    assignment: ApplyAssignment, clone: Clone, plan: Plan, files: Sequence[File]
) -> dict[File, FileConflict]:
    theirs, log = clone.versions(files), clone.changes_to(files)
    again, olds = _changed_again(assignment, clone, files), plan.olds
    described = {}
    for file in files:
        paths = [version.path for version in file.versions]
        # The branch's version at the path that conflicts. For a rename that can be the new one.
        path = paths[-1] if paths[-1] in theirs else paths[0]
        old = file.old if file.old and file.old.path == path else None
        change: Literal["Modified", "Deleted", "Added"] = (
            "Deleted" if path not in theirs else "Modified" if old else "Added"
        )
        masker = Masker(file.secret_values)
        described[file] = FileConflict(
            name=file.name[:_NAME_LENGTH],
            change=change,
            changed_again=again[file],
            mergeable=_merge(file, theirs) is not None,
            commits=_commits_since([each for each in log if each.path == path], olds.get(path)),
            arrived=_patch(File(file.repository, old, theirs.get(path)), masker),
            overwritten=_patch(File(file.repository, theirs.get(path), file.new), masker),
        )
    return described


def _commits_since(log: Sequence[Change], old: tuple[str, str] | None) -> list[ArrivedCommit]:
    """Those after the last one that gave the file the version which the agent started from."""
    newer = list(takewhile(lambda change: old is None or change.entry != old, log))[:_COMMITS_SHOWN]
    return [
        ArrivedCommit(id=each.commit, author=visible(each.author)[:100], subject=visible(each.subject)[:200])
        for each in newer
    ]


def _patch(file: File, masker: Masker) -> list[str]:
    if not file.versions:
        return []
    file = masker.file(text_merge.with_edits(file))
    lines, room = [f"\\ {note}" for note in file.notes], _PATCH_CHARACTERS
    patch = [
        text for hunk in file.hunks for text in (hunk.header, *(each.sign + each.text for each in hunk.lines))
    ]
    for number, text in enumerate(patch):
        lines.append(shorten(text, _LINE_CHARACTERS))
        if (room := room - len(lines[-1]) - 4) < 0 and (more := len(patch) - number - 1):
            return [*lines, f"\\ {more:,} more lines are not shown"]
    return lines
