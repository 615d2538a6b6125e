from agentrota import actions
from agentrota.cli import changes, options, proposals
from agentrota.cli.cluster import Cluster, on_cluster
from agentrota.cli.terminal import Failure, note, show_lines
from agentrota.rules.run import decisions, proposal_text, review_text


@on_cluster
async def command(
    cluster: Cluster,
    name: options.RunName,
    proposal: proposals.Named = None,
    files_only: proposals.FilesOnly = False,
    digest: changes.Digest = None,
    wait: changes.Wait = 300,
) -> None:
    """Drop the changes and proposals of a run that are still pending."""
    run = await actions.get_run(cluster.client, cluster.namespace, name)
    digest = actions.decidable(run, "Discard", digest)
    posts = proposals.chosen(run, "Discard", proposal, files_only=files_only)
    no_files = decisions.refusal_for_files(run.status.changes, "Discard")
    if no_files and not posts:
        raise Failure(f'Run "{run.metadata.name}": {no_files}')
    pending = None if proposal or no_files else run.status.changes
    if pending and decisions.discarded_count(pending):
        try:
            review = await actions.review(cluster.client, run)
            files = review.in_state(*decisions.discarded_states(pending))
            marks = changes.marks_of(run, review.diff.files)
            show_lines((changes.headline(file, marks=marks[file]) for file in files), stderr=True)
        except actions.ActionError as error:
            # Changes that cannot be shown can still be discarded.
            note(error.message)
    proposals.show_chosen(run, posts, whole=False)
    changes.show_warnings(run)
    files_text = review_text.what_discarding_drops(pending) if pending else ""
    dropped = filter(None, (files_text, proposal_text.listing(posts)))
    await cluster.confirm(f"Discard {' and '.join(dropped)} of run {run.metadata.name}?")
    names = [each.name for each in posts] if run.status.outputs else None
    decided = await actions.discard(cluster.client, run, digest, names, files=pending is not None)
    await changes.await_outcome(cluster, decided, wait)
