"""What applying some files does to a tree, and what stands in the way. Nothing here runs git."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from agentrota.api.assignments import ApplyAssignment
from agentrota.api.changes import parse_indexes, states_by_index
from agentrota.diff import history
from agentrota.diff.choosing import pending_among
from agentrota.diff.files import SYMLINK, File, algorithm_of
from agentrota.diff.holds import file_holds
from agentrota.diff.text import listed, name_of
from agentrota.process.errors import StepError

Entry = tuple[str, str]
"""A mode and an object's id."""
Tree = Mapping[bytes, Entry]
Updates = dict[bytes, Entry | None]
"""None removes a path."""


class Refusal(StepError):
    """The changes stay pending, and this says why."""


def updates_of(files: Iterable[File], base: str) -> Updates:
    return _entries(history.after(files), base)


def _entries(versions: history.Versions, base: str) -> Updates:
    return {
        path: (version.mode, version.object_id(algorithm_of(base))) if version else None
        for (_, path), version in versions.items()
    }


def updated(tree: Tree, updates: Updates) -> Tree:
    return {path: entry for path, entry in {**tree, **updates}.items() if entry}


@dataclass(frozen=True)
class Plan:
    """For one repository."""

    base: str
    files: Sequence[File]
    """Those to apply now. For a pull request, all that it is to hold."""
    indexes: Mapping[str, Sequence[int]]
    """The places of those files, by the step of their diff."""
    others: Sequence[File]
    """Those that stay pending."""
    landed: Updates
    """What earlier diffs of this run have put on the target branch."""

    @property
    def updates(self) -> Updates:
        return updates_of(self.files, self.base)

    @property
    def olds(self) -> Updates:
        """Each path as the reviewer saw it before the change."""
        return _entries(history.before(self.files), self.base)

    def conflicts(self, tree: Tree) -> list[File]:
        """The files that in `tree` are not as the reviewer saw them, as wanted, or as this run left them.

        This is also what makes a record with a false old version harmless: it cannot hide a change.
        """
        olds = self.olds
        changed = {
            path
            for path, entry in self.updates.items()
            if tree.get(path) not in (olds[path], entry, self.landed.get(path, entry))
        }
        return [file for file in self.files if any(version.path in changed for version in file.versions)]

    def check_room(self, tree: Tree, updates: Updates) -> None:
        """git would quietly remove a file or link that is where a folder is needed, or the reverse."""
        result = updated(tree, updates)
        for path in result:
            for folder in _folders(path):
                if folder in result:
                    wanted, obstacle = (path, folder) if updates.get(path) else (folder, path)
                    raise Refusal(self._blocked(wanted, obstacle, result[obstacle]))

    def _blocked(self, wanted: bytes, obstacle: bytes, entry: Entry) -> str:
        name = listed([name_of(wanted)])
        for other in self.others:
            if other.old and other.old.path == obstacle:
                replaced = listed([other.old_name or other.name])
                return f"{name} takes the place of {replaced}. Apply them together."
        kind = "symbolic link" if entry[0] == SYMLINK else "file"
        return (
            f"{name} cannot be written: the {kind} {listed([name_of(obstacle)])} is in its way. Leave it out."
        )


def plans(assignment: ApplyAssignment, diffs: history.FilesByStep) -> dict[str, Plan]:
    """For each repository that has something to do."""
    files, decided = diffs[assignment.diff], states_by_index(assignment.decided, assignment.diff)
    chosen = set(pending_among(files, decided, assignment.files, pull_request=assignment.pull_request))
    _check_approval(assignment, [files[index] for index in sorted(chosen)])
    earlier = [group for group in assignment.decided if group.diff != assignment.diff]
    landed = history.files_in(earlier, diffs, "Applied")
    found = {}
    for remote in assignment.repositories:
        name, base = remote.name, remote.commit or ""
        own = [index for index, file in enumerate(files) if file.repository == name]
        indexes = {assignment.diff: [index for index in own if index in chosen]}
        # An open pull request must also lose the changes that the agent has taken back since.
        outdated = (
            assignment.pull_request
            and assignment.files is None
            and any(group.state == "Proposed" and group.repository == name for group in earlier)
        )
        if not indexes[assignment.diff] and not outdated:
            continue
        if assignment.pull_request:
            indexes = _with_proposed(assignment, diffs, name, own, chosen)
        found[name] = Plan(
            base=base,
            files=[diffs[step][index] for step, places in indexes.items() for index in places],
            indexes=indexes,
            others=[files[index] for index in own if index not in chosen and index not in decided],
            landed=updates_of((file for file in landed if file.repository == name), base),
        )
    return found


def _check_approval(assignment: ApplyAssignment, files: Sequence[File]) -> None:
    if assignment.by is None and not assignment.pull_request:
        raise Refusal("Only a person can apply changes to the branch. Use `agentrota apply`.")
    for hold in file_holds(files, assignment.protected_paths):
        if assignment.by is None:
            raise Refusal(f"{hold.message} Review the changes, then use `agentrota apply --pull-request`.")
        if hold.reason == "SecretAdded" and not assignment.allow_secrets:
            raise Refusal(
                f"{hold.message} Leave that out, or confirm it with `agentrota apply --allow-secrets` "
                "(allowSecrets in a decision)."
            )


def _with_proposed(
    assignment: ApplyAssignment,
    diffs: history.FilesByStep,
    repository: str,
    own: Sequence[int],
    chosen: set[int],
) -> dict[str, list[int]]:
    """The chosen files, and what the repository's pull request has already.

    A file that the agent has changed again keeps its earlier version there until the new one is chosen.
    """
    files, decided = diffs[assignment.diff], states_by_index(assignment.decided, assignment.diff)
    newest = [index for index in own if index in chosen or decided.get(index) == "Proposed"]
    unchosen = (index for index in own if index not in chosen and decided.get(index) in (None, "Rejected"))
    held_back = {where for index in unchosen for where in history.locations(files[index])}
    taken = {where for index in newest for where in history.locations(files[index])}
    indexes: dict[str, list[int]] = {}
    for group in assignment.decided:
        if (group.state, group.repository) == ("Proposed", repository) and group.diff != assignment.diff:
            for index in sorted(parse_indexes(group.indexes)) if group.diff in diffs else ():
                places = history.locations(diffs[group.diff][index])
                if not held_back.isdisjoint(places) and taken.isdisjoint(places):
                    indexes.setdefault(group.diff, []).append(index)
    return indexes | {assignment.diff: newest}


def _folders(path: bytes) -> Iterator[bytes]:
    while path := path.rpartition(b"/")[0]:
        yield path
