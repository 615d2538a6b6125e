import os
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from agentrota import actions
from agentrota.actions.decide import commit_subjects
from agentrota.actions.review import conflicting_decision, target_text
from agentrota.api.outputs import Output
from agentrota.api.run import Run
from agentrota.api.text import counted
from agentrota.cli import changes, conflicts, options, proposals
from agentrota.cli.cluster import Cluster, on_cluster
from agentrota.cli.terminal import Failure, confirm, note, one_line, show_lines, warn
from agentrota.diff.text import listed
from agentrota.rules.run import check_results, decisions, proposal_text
from agentrota.rules.run.review import prefers_pull_request


@on_cluster
async def command(
    cluster: Cluster,
    name: options.RunName,
    files: changes.Files = None,
    pull_request: Annotated[
        bool, typer.Option("--pull-request", help="Open a pull request instead of pushing to the branch.")
    ] = False,
    merge: Annotated[
        bool, typer.Option("--merge", help="After a conflict, merge the changes with those on the branch.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="After a conflict, replace the files that it named.")
    ] = False,
    branch: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Apply to this branch, not the one that was checked out."),
    ] = None,
    allow_secrets: Annotated[
        bool, typer.Option("--allow-secrets", help="Also push files that add a Secret's value.")
    ] = False,
    message: Annotated[
        str | None,
        typer.Option(
            "--message", "-m", metavar="TEXT", help="The commit message, in place of the agent's title."
        ),
    ] = None,
    edit: Annotated[
        bool, typer.Option("--edit", "-e", help="Edit the commit message in $EDITOR first.")
    ] = False,
    proposal: proposals.Named = None,
    files_only: proposals.FilesOnly = False,
    digest: changes.Digest = None,
    wait: changes.Wait = 300,
) -> None:
    """Commit all or some of a run's changes, and post its proposals."""
    if merge and overwrite:
        raise typer.BadParameter("Give --merge or --overwrite. To do both, name the files of each in turn.")
    run = await actions.get_run(cluster.client, cluster.namespace, name)
    digest, pending = actions.decidable(run, "Apply", digest), run.status.changes
    posts = proposals.chosen(run, "Apply", proposal, files_only=files_only or bool(files and not proposal))
    no_files = decisions.refusal_for_files(pending, "Apply")
    if posts and not files and (proposal or (no_files and not decisions.has_work_without_diff(pending))):
        if pull_request or merge or overwrite or branch or message or edit:
            raise typer.BadParameter(
                "No file is chosen, so leave out the options for a commit, or name files."
            )
        await _post(cluster, run, digest, posts, wait)
        return
    if no_files or pending is None:
        alone = " To post a proposal all the same, name it with --proposal." if posts else ""
        raise Failure(f'Run "{run.metadata.name}": {no_files}{alone}')
    review = await actions.review(cluster.client, run)
    chosen = review.choose(files, pull_request=pull_request)
    marks = changes.marks_of(run, review.diff.files)
    show_lines((changes.headline(file, marks=marks[file]) for file in chosen), stderr=True)
    proposals.show_chosen(run, posts, whole=True)
    note(f"Digest: {digest}")
    changes.show_warnings(run)
    changes.show_checks(run)
    # It covers only a conflict that has been reported, never whatever the branch holds by now.
    commit = pending.conflict_commit if merge or overwrite else None
    if commit:
        attempt = conflicting_decision(run)
        branch = branch or (attempt.branch if attempt else None)
        message = message or (attempt.message if attempt else None)
        left_out = {file.name for file in review.diff.files} - {file.name for file in chosen}
        await conflicts.show(cluster, run, left_out, overwriting=overwrite)
        effect = (
            "This overwrites others' changes to: " if overwrite else "This merges with others' changes to: "
        )
        note(
            (effect, "yellow"),
            one_line(", ".join(conflicts.names(pending, left_out)) or "none of these files"),
        )
    elif merge or overwrite:
        note(f"No conflict is known yet, so {'--merge merges' if merge else '--overwrite replaces'} nothing.")
    with_secrets = [file.name for file in chosen if file.added_secrets]
    if with_secrets and not allow_secrets:
        _confirm_secrets(cluster, with_secrets)
    subjects = list(dict.fromkeys(commit_subjects(run, (file.repository for file in chosen)).values()))
    if edit:
        message = _edited(message or "\n".join(subjects))
    for subject in subjects if message is None else message.strip().splitlines()[:1]:
        note(f"Commit: {one_line(subject)}")
    states = dict(zip(review.diff.files, review.states, strict=True))
    if caution := check_results.caution(run.status, sum(states[file] == "Pending" for file in chosen)):
        warn(caution)
        await cluster.confirm("Go on anyway?")
    if not pull_request and prefers_pull_request(run.status):
        warn("This run's changes are meant for a pull request. Without --pull-request they go around it.")
    what = counted(len(chosen), "file")
    where = target_text(run, (file.repository for file in chosen), branch, urls=True)
    push = f"Open a pull request with {what} against {where}" if pull_request else f"Push {what} to {where}"
    await cluster.confirm(f"{push}, and post {proposal_text.listing(posts)}?" if posts else f"{push}?")
    decided = await actions.apply(
        cluster.client,
        run,
        digest,
        [file.name for file in chosen] if files else None,
        proposals=[each.name for each in posts] if run.status.outputs else None,
        pull_request=pull_request,
        merge=commit if merge else None,
        overwrite=commit if overwrite else None,
        branch=branch,
        message=message,
        allow_secrets=bool(with_secrets),
    )
    await changes.await_outcome(cluster, decided, wait)


async def _post(cluster: Cluster, run: Run, digest: str, posts: list[Output], wait: int) -> None:
    proposals.show_chosen(run, posts, whole=True)
    note(f"Digest: {digest}")
    warn(proposal_text.caution(run))
    await cluster.confirm(f"Post {proposal_text.listing(posts)}?")
    decided = await actions.apply(cluster.client, run, digest, [], proposals=[each.name for each in posts])
    await changes.await_outcome(cluster, decided, wait)


def _confirm_secrets(cluster: Cluster, names: list[str]) -> None:
    """--yes does not answer this question, so that a script never pushes a Secret's value by accident."""
    if options.typed(cluster.invocation, "yes"):
        raise Failure(
            f"Nothing was done, because a Secret's value was added to {listed(names)}. "
            "Name only the other files, or add --allow-secrets."
        )
    confirm(f"Everyone who can read the repository will have the Secret's value in {listed(names)}. Go on?")


def _edited(text: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "message.txt")
        path.write_text(f"{text}\n")
        # Through a shell, as git does, because the variable may hold arguments.
        if code := subprocess.run(["sh", "-c", f'{editor} "$1"', "sh", path], check=False).returncode:
            raise Failure(f"The editor ({editor}) exited with code {code}, so nothing is applied.")
        return path.read_text(errors="replace")
