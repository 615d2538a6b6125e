"""Moving recorded changes onto newer commits than the ones that they were made on."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from agentrota.api.remote import Base
from agentrota.clients.git import Git
from agentrota.diff import File, Version, history
from agentrota.diff.files import SUBMODULE, Mode
from agentrota.runner.diffs import text_merge
from agentrota.runner.diffs.base_objects import git_folder
from agentrota.runner.pod.layout import Layout


def onto(layout: Layout, bases: Sequence[Base], files: Sequence[File]) -> list[File]:
    """The same changes, starting from `bases`.

    Lines that overlap get git's conflict markers. Where there are no lines to merge, as in a file that was
    deleted or is binary, the branch's version stays. Either way the agent does the rest.
    """
    old, new = history.before(files), history.after(files)
    theirs: history.Versions = {}
    for base in bases:
        theirs |= _versions(layout, base, {path for repository, path in new if repository == base.name})
    # The branch's edits to a renamed file are at its old path.
    sources = {
        history.locations(file)[1]: history.locations(file)[0] for file in files if file.kind == "Renamed"
    }
    wanted: history.Versions = {}
    for where, version in new.items():
        source = where if theirs.get(where) else sources.get(where, where)
        start, other = old[source], theirs.get(source)
        if history.same(start, other):
            wanted[where] = version
        elif merge := text_merge.merge(File(where[0], start, version), other):
            wanted[where] = replace(merge.version, path=where[1])
            wanted |= {source: None} if source != where else {}
    return history.between(theirs, wanted)


def _versions(layout: Layout, base: Base, paths: set[bytes]) -> history.Versions:
    versions: history.Versions = {}
    if not (paths and base.commit):
        return versions
    with tempfile.TemporaryDirectory(prefix="rebase-") as scratch:
        git = Git(git_folder(layout, base, Path(scratch)))
        for line in git.run("ls-tree", "-rz", base.commit).stdout.split(b"\0")[:-1]:
            about, path = line.split(b"\t", 1)
            mode, _, object_id = about.decode().split()
            if path in paths:
                content = (
                    object_id.encode() if mode == SUBMODULE else git.run("cat-file", "blob", object_id).stdout
                )
                versions[base.name, path] = Version(path, cast(Mode, mode), content)
    return versions
