"""What the end of a checkout or a turn means for its run."""

from datetime import datetime

from agentrota.api.base import duration, stamp
from agentrota.api.changes import Branch
from agentrota.api.progress import Ending
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.api.step_outcomes import MAX_SUMMARY_BYTES, CheckoutOutcome, StepReport, Tokens, TurnOutcome
from agentrota.api.text import clip
from agentrota.rules.conditions import with_condition, without_condition
from agentrota.rules.network import isolation
from agentrota.rules.run import (
    attachments,
    checking,
    lifecycle,
    proposals,
    recording,
    step_results,
    turn_inputs,
)
from agentrota.rules.run.snapshots import with_warm_start
from agentrota.rules.run.step_results import MAX_ATTEMPTS, StepResult

# Pods that try to store a waiting result, for four minutes each. A step's key has room for four digits.
MAX_STORING_ATTEMPTS = 9000


def after_checkout(run: Run, key: str, result: StepResult, now: datetime) -> RunStatus:
    status, outcome = run.status, result.report.outcome
    if isinstance(outcome, CheckoutOutcome) and outcome.result == "Done":
        status = _with_checkout_warning(status, outcome.message, now)
        status = status.but(conditions=with_warm_start(status.conditions, result.report.cache, now))
        branches = [
            Branch(repository=each.name, branch=each.branch, commit=each.commit) for each in outcome.bases
        ]
        heads = (each.pull_request_commit for each in outcome.bases if each.pull_request_commit)
        status = status.but(repositories=branches or None, subject_commit=next(heads, None))
    if step_results.is_checked_out(status, result):
        status = turn_inputs.hand_over(run.but(status=status)).with_worktree(base=key)
        return lifecycle.after_preparing(status, now)
    ending = step_results.checkout_failure(status, key, result)
    if ending is None and status.progress.worktree.checkout < status.turn + MAX_ATTEMPTS:
        return lifecycle.next_checkout(status, now)
    return lifecycle.close(status, ending or step_results.cause(status, key, result), now)


def _with_checkout_warning(status: RunStatus, warning: str, now: datetime) -> RunStatus:
    kind = "CheckoutComplete"
    if not warning:
        return status.but(conditions=without_condition(status.conditions, kind))
    return status.but(conditions=with_condition(status.conditions, kind, False, "NotFetched", warning, now))


def after_turn(run: Run, key: str, result: StepResult, now: datetime) -> RunStatus:
    report, progress = result.report, run.status.progress
    outcome = report.outcome if isinstance(report.outcome, TurnOutcome) else None
    status = _recorded(run.status, key, report, outcome, now)
    if outcome:
        status = attachments.after_turn(status, key, outcome.attachments)
        status = proposals.after_turn(run.but(status=status), key, outcome.proposals, now)
    if outcome and outcome.result == "AgentFailed" and report.usage and report.usage.over_budget:
        outcome = _over_budget(status, outcome)
    if progress.active_step.salvage and not (outcome and outcome.recovered):
        return _after_salvage(run.but(status=status), progress.active_step.salvage, result, now)
    if outcome and outcome.result != "Interrupted":
        return _concluded(run.but(status=status), outcome, report.claimed, now)
    if (
        step_results.was_disrupted(status, result)
        and progress.turn.attempt < MAX_ATTEMPTS
        and not run.spec.stop
    ):
        return lifecycle.next_attempt(
            status, now, "Its pod was evicted. The conversation goes on in a new one."
        )
    unstarted = not (report.claimed or progress.active_step.ending or run.spec.stop)
    if unstarted and step_results.missed_the_gateway(result) and progress.turn.attempt < MAX_ATTEMPTS:
        return lifecycle.next_attempt(
            status, now, f"Its pod could not begin. {step_results.gateway_trouble(result)}"
        )
    ending = lifecycle.STOPPED if run.spec.stop else step_results.cause(status, key, result)
    if report.claimed:
        status = turn_inputs.mark_received(status)
    if outcome is None and status.progress.worktree.unrecorded:
        return _salvage(status, ending, result, now)
    return lifecycle.close(status, ending, now)


def _salvage(status: RunStatus, ending: Ending, result: StepResult, now: datetime) -> RunStatus:
    message = "Its pod is gone. Another records what it left."
    if cause := step_results.gateway_trouble(result):
        message = (
            "The turn's result waits on the run's volume until it can be written to the record store "
            f"({result.record_store}). {cause}"
        )
    return lifecycle.next_attempt(status, now, message).with_step(salvage=ending)


def _after_salvage(run: Run, ending: Ending, result: StepResult, now: datetime) -> RunStatus:
    status, attempt = run.status, run.status.progress.turn.attempt
    if result.report.outcome:
        return lifecycle.close(status, ending, now)
    if step_results.gateway_trouble(result) and attempt < MAX_STORING_ATTEMPTS:
        return (
            lifecycle.close(status, lifecycle.STOPPED, now)
            if run.spec.stop
            else _salvage(status, ending, result, now)
        )
    if step_results.was_disrupted(status, result) and attempt < MAX_ATTEMPTS:
        return _salvage(status, ending, result, now)
    return lifecycle.close(status, ending, now)


def without_volume(run: Run, now: datetime) -> RunStatus:
    """The run's claim was deleted, and the step's pod has not started."""
    progress = run.status.progress
    status = run.status.with_worktree(unrecorded=False)
    lost = (
        " What the agent had done since its changes were last recorded is lost."
        * progress.worktree.unrecorded
    )
    said = f'Its PersistentVolumeClaim "{progress.worktree.volume}" was deleted.{lost}'
    if ending := progress.active_step.salvage:
        return lifecycle.close(status, ending.but(message=f"{said} {ending.message}"), now)
    status = lifecycle.on_new_volume(run.but(status=status), now)
    return status.but(message=f"{said} It goes on with a new one.")


def _recorded(
    status: RunStatus, key: str, report: StepReport, outcome: TurnOutcome | None, now: datetime
) -> RunStatus:
    if report.claimed:
        status = status.with_worktree(untouched=False)
    if report.usage:
        cost = report.usage.cost_usd
        status = status.but(cost_usd=cost and round(cost, 6), tokens=report.usage.tokens)
    elif outcome and (outcome.cost_usd is not None or outcome.tokens):
        status = _with_own_figures(status, outcome)
    if outcome is None:
        return status.with_worktree(unrecorded=status.progress.worktree.unrecorded or report.claimed)
    status = status.with_turn(ended=[*status.progress.turn.ended, key])
    if outcome.recovered or not (status.progress.active_step.salvage or outcome.result == "Interrupted"):
        status = status.but(summary=clip(outcome.summary, MAX_SUMMARY_BYTES) or None)
    if outcome.isolated is not None:
        status = isolation.after_probe(status, outcome.isolated, now)
    # A pod that never claimed its turn has not looked at the worktree.
    if report.claimed or (status.progress.active_step.salvage and outcome.result == "Done"):
        return recording.after_turn(status, key, outcome, report.changes_digest, now)
    return status


def _with_own_figures(status: RunStatus, outcome: TurnOutcome) -> RunStatus:
    before, more = status.tokens or Tokens(), outcome.tokens or Tokens()
    return status.but(
        cost_usd=round((status.cost_usd or 0) + (outcome.cost_usd or 0), 6),
        tokens=Tokens(
            input=before.input + more.input,
            cached=before.cached + more.cached,
            output=before.output + more.output,
        ),
    )


def _concluded(run: Run, outcome: TurnOutcome, claimed: bool, now: datetime) -> RunStatus:
    status, session = run.status, lifecycle.settings_of(run.status).session
    patience = now + duration(session.wait_timeout)
    how_to_write = lifecycle.how_to_write(run)
    if outcome.result == "UsageLimit":
        resumes = outcome.resets_at is not None and status.progress.turn.attempt < MAX_ATTEMPTS
        until = min(max(outcome.resets_at or now, now), patience) if resumes else patience
        then = f"It goes on at {stamp(until)}." if resumes else f"To go on: {how_to_write}"
        status = lifecycle.wait(status, "UsageLimit", f"{outcome.message} {then}".strip(), until, now)
        return status.with_turn(resumes=resumes)
    if claimed and outcome.result != "NotIsolated":
        status = turn_inputs.mark_received(status)
    if outcome.result == "Question":
        status = lifecycle.wait(
            status, "Question", f"The agent asks. To answer: {how_to_write}", patience, now
        )
        return status.but(question=outcome.message)
    if outcome.result not in ("Done", "NothingToReport"):
        return lifecycle.close(status, lifecycle.failure(outcome.result, outcome.message), now)
    nothing_to_report = outcome.message if outcome.result == "NothingToReport" else None
    if checking.are_due(status):
        return checking.start(run.but(status=status.with_checks(nothing_to_report=nothing_to_report)), now)
    return lifecycle.finish(run.but(status=status), nothing_to_report, now)


def _over_budget(status: RunStatus, outcome: TurnOutcome) -> TurnOutcome:
    """The outcome of an agent that failed after the model proxy refused it for a cost limit."""
    limit = lifecycle.settings_of(status).limits.cost_per_run_usd
    if limit is not None and (status.cost_usd or 0) >= round(limit, 6):
        message = "The run has spent its budget. Raise spec.limits.costPerRunUSD."
    else:
        fix = "A message makes it go on tomorrow, or once spec.limits.costPerDayUSD is raised."
        message = f"The Automation has spent the day's budget. {fix}"
    return outcome.but(result="OverBudget", message=message)
