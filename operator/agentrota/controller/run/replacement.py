"""Carries out changes.whenPending for a run that has changes. Each run only ever changes its own status."""

from datetime import datetime

from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.controller.context import Context, Result
from agentrota.rules.run import earlier_runs, proposals
from agentrota.rules.run.summaries import RunSummary


async def step(context: Context, run: Run, now: datetime) -> Result[RunStatus]:
    stored = run.status
    run = run.but(status=earlier_runs.noting_rejections(run))
    undecided = (run.status.changes and run.status.changes.undecided) or not proposals.are_final(run.status)
    if undecided and not earlier_runs.is_busy(run):
        own, others = same_work(context, run)
        run = run.but(status=earlier_runs.after_replacement(run, own, others, now))
        if earlier_runs.may_repeat_a_rejection(run):
            rejected = {key for each in others for key in each.rejected_diffs} | _remembered(
                context, run, own
            )
            run = run.but(status=earlier_runs.without_repeated_rejections(run, rejected, now))
    return Result(run.status, has_pending_work=run.status != stored)


def same_work(context: Context, run: Run) -> tuple[RunSummary, list[RunSummary]]:
    """The run's own summary, and those of the other runs of its Automation and subject."""
    runs = context.state.slots.stored(run.metadata.namespace, run.spec.automation_ref.name)
    own = next(each for each in runs if each.name == run.metadata.name)
    return own, [each for each in runs if each.name != own.name and each.is_same_work(own)]


def _remembered(context: Context, run: Run, own: RunSummary) -> set[str]:
    """The rejected diffs of runs that have left the history."""
    known = context.state.automations.get(run.metadata.namespace, own.automation)
    if known is None or known.unreadable:
        return set()
    return set(known.parse().status.ledger.rejected_diffs)
