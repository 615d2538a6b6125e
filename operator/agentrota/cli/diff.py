import gc
import sys
from typing import Annotated

import typer

from agentrota import actions
from agentrota.api.base import Json
from agentrota.api.changes import FileState
from agentrota.api.phases import REVIEWABLE
from agentrota.api.run import Run
from agentrota.api.text import counted
from agentrota.cli import changes, conflicts, options, proposals
from agentrota.cli.cluster import Cluster, on_cluster
from agentrota.cli.diff_output import show_file
from agentrota.cli.pager import paged
from agentrota.cli.terminal import note, one_line, show_data, show_lines, warn
from agentrota.diff import File
from agentrota.diff.masking import has_masks
from agentrota.diff.text import listed, visible
from agentrota.rules.run import check_results, decisions, proposal_text, review_text
from agentrota.rules.run.proposals import awaiting
from agentrota.rules.run.review import prefers_pull_request


@on_cluster
async def command(
    cluster: Cluster,
    name: options.RunOrAutomation,
    files: changes.Files = None,
    patch: Annotated[bool, typer.Option("--patch", help="Print a patch for `git apply`.")] = False,
    stat: Annotated[bool, typer.Option("--stat", help="Only list the files.")] = False,
    no_pager: Annotated[bool, typer.Option("--no-pager", help="Do not use $PAGER.")] = False,
    output: options.Output = None,
) -> None:
    """Show what a run changed, file by file, and what it proposes to post."""
    if patch + stat + bool(output) > 1:
        raise typer.BadParameter("Give only one of --patch, --stat and --output.")
    run = await cluster.run_named(name)
    name, status = run.metadata.name, run.status.changes
    digest, outputs = decisions.digest_of(run.status), [] if files else run.status.outputs or []
    if (status and status.state in ("NoChanges", "LeftOut")) or (
        outputs and not (status and status.file_count)
    ):
        if output:
            state = status.state if status else "NoChanges"
            show_data({"state": state, "files": [], **_noted(run)}, output)
            return
        show_lines(proposals.lines(run, [] if patch else outputs, whole=not stat))
        note(actions.why_no_diff(run))
        changes.show_warnings(run)
        _hint(cluster, run, files)
        return
    # A large diff is a million objects that all live until the command ends, so collecting only takes time.
    gc.disable()
    review = await actions.review(cluster.client, run)
    assert status is not None
    chosen = review.select(files or ())
    states = dict(zip(review.diff.files, review.states, strict=True))
    marks = changes.marks_of(run, review.diff.files)
    if output:
        checks = {"checks": [each.dump() for each in check_results.current(run.status)]}
        noted = _noted(run) | (checks if check_results.verdict(run.status) else {})
        described = [_described(file, states[file], marks[file]) for file in chosen]
        show_data({"state": status.state, "digest": digest, "files": described, **noted}, output)
        return
    if patch:
        for file in chosen:
            _write(review.diff.patch_of(file))
        sys.stdout.flush()
        if masked := [file.name for file in chosen if has_masks([file])]:
            warn(f"The patch has *** in place of a Secret's value in {listed(masked)}.")
        changes.show_warnings(run)
        changes.show_checks(run)
        return
    with paged(not no_pager):
        for file in chosen:
            show_file(changes.headline(file, states[file], marks[file]), None if stat else file)
        for line in proposals.lines(run, outputs, whole=not stat):
            show_file(line, None)
    files_text = counted(len(review.diff.files), "file")
    note(one_line(f"{files_text} changed: {review_text.outline(status)}. {status.message or ''}"))
    await conflicts.show(cluster, run)
    changes.show_warnings(run)
    changes.show_checks(run)
    _hint(cluster, run, files)


def _hint(cluster: Cluster, run: Run, files: list[str] | None) -> None:
    status, digest = run.status.changes, decisions.digest_of(run.status) or ""
    warn(proposal_text.caution(run))
    if (status and status.state in REVIEWABLE and status.pending_count) or (
        awaiting(run.status) and not files
    ):
        way = ["--pull-request"] if prefers_pull_request(run.status) else []
        command = cluster.line("apply", run.metadata.name, *_as_arguments(files), *way, "--digest", digest)
        note(f"Apply with: {command}")


def _noted(run: Run) -> Json:
    noted = ("unfinished", "leftOut", "madeOn", "holds", "descriptions", "replacedBy")
    found = run.status.changes.dump() if run.status.changes else {}
    outputs = [each.dump() for each in run.status.outputs or ()]
    posts = {"digest": run.status.review_digest, "outputs": outputs} if outputs else {}
    return {key: value for key, value in found.items() if key in noted} | posts


def _as_arguments(files: list[str] | None) -> list[str]:
    return [f"./{name}" if name.startswith("-") else name for name in files or ()]


def _write(patch: bytes) -> None:
    """A pipe gets the exact bytes. A terminal gets none that it would obey or hide."""
    if sys.stdout.isatty():
        sys.stdout.write(visible(patch))
    else:
        sys.stdout.buffer.write(patch)


def _described(file: File, state: FileState, marks: list[str]) -> Json:
    return {
        "name": file.name,
        **({"oldName": file.old_name} if file.old_name else {}),
        "kind": file.kind,
        "added": file.added,
        "removed": file.removed,
        "binary": file.binary,
        "notes": [*file.notes, *marks],
        "state": state,
        "applied": state == "Applied",
    }
