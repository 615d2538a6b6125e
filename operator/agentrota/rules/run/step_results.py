"""What holds for every step: how long it may take, and why one that has no outcome ended.

A step's own outcome is believed first. Without one, its pod and its Job say what happened.
"""

from dataclasses import dataclass
from datetime import timedelta

from agentrota.api import steps
from agentrota.api.base import duration, duration_text
from agentrota.api.progress import Ending
from agentrota.api.run_status import RunStatus
from agentrota.api.step_outcomes import CheckoutOutcome, StepReport, TurnOutcome
from agentrota.rules.run import lifecycle, step_table
from agentrota.rules.run.pod_summaries import JobSummary, PodSummary

MAX_ATTEMPTS = 10
# A pod keeps its own timeout, and then needs a while to record what it has.
SLACK = timedelta(minutes=5)
SALVAGE_TIMEOUT = timedelta(minutes=5)
# Time for a Secret that is applied just after its Automation.
PATIENCE = timedelta(seconds=20)

# The reason of a run whose runner claimed a step and then ended without a result.
_NO_RESULT = {"turn": "AgentFailed", "checks": "ChecksFailed", "precondition": "PreconditionFailed"}


@dataclass(frozen=True)
class StepResult:
    """What is left of a step once its pod has ended."""

    job: JobSummary | None
    pod: PodSummary | None
    report: StepReport
    record_store: str = ""
    gateway_url: str = ""
    """What a new pod would be given."""


def time_allowed(status: RunStatus, key: str) -> timedelta:
    """From a step's beginning until it is ended from outside."""
    settings, step = lifecycle.settings_of(status), step_table.step_of(key, status)
    timeout = settings.session.timeout
    if step is step_table.SALVAGE:
        work = SALVAGE_TIMEOUT
    elif step is step_table.CHECKS:
        work = sum((duration(check.timeout or timeout) for check in settings.verify.checks), SLACK)
    elif step.isolated:
        work = duration(timeout) + SLACK
    else:
        work = timedelta(
            seconds=steps.CHECKOUT_TIMEOUT_SECONDS if step.setup else steps.APPLY_TIMEOUT_SECONDS
        )
    return start_timeout(status) + work


def start_timeout(status: RunStatus) -> timedelta:
    return duration(lifecycle.settings_of(status).session.start_timeout)


def cannot_start(status: RunStatus, waited: timedelta, cause: str, *, permanent: bool) -> Ending | None:
    """The ending of a step whose pod has not started, once it is time to give up."""
    limit = start_timeout(status)
    if waited < (min(limit, PATIENCE) if permanent else limit):
        return None
    cause = cause.rstrip(". ") or "Kubernetes gives no cause"
    within = "" if permanent else f" within session.startTimeout ({duration_text(limit)})"
    return lifecycle.failure("StartFailed", f"The pod did not start{within}: {cause}.")


def overran(status: RunStatus, key: str) -> Ending:
    step = step_table.step_of(key)
    if step.setup:
        limit = duration_text(timedelta(seconds=steps.CHECKOUT_TIMEOUT_SECONDS))
        return lifecycle.failure("Timeout", f"The checkout and session.setup took longer than {limit}.")
    if step is step_table.TURN:
        limit = lifecycle.settings_of(status).session.timeout
        return lifecycle.failure("Timeout", f"The turn took longer than {limit}. Raise session.timeout.")
    limit = duration_text(time_allowed(status, key))
    return lifecycle.failure("Timeout", f"The step {key} did not end within {limit}.")


def cause(status: RunStatus, key: str, result: StepResult) -> Ending:
    """How a run ends whose step has left no outcome."""
    job, pod, step = result.job, result.pod, step_table.step_of(key)
    if status.progress.active_step.ending:
        return status.progress.active_step.ending
    if pod and pod.out_of_memory:
        message = "The pod ran out of memory. Raise session.pod.resources.limits.memory."
        return lifecycle.failure("OutOfMemory", message)
    if pod and pod.out_of_disk:
        message = "Raise the ephemeral-storage limit in session.pod.resources."
        return lifecycle.failure("VolumeFull", f"{pod.last_words} {message}")
    if job is None:
        return lifecycle.failure("JobLost", f"The Job of {key} was deleted before it finished.")
    if job.reason == "DeadlineExceeded":
        return overran(status, key)
    if pod is None or pod.disrupted:
        return lifecycle.failure("JobLost", f"The pod of {key} was evicted or deleted too many times.")
    if not pod.started:
        return lifecycle.failure("StartFailed", f"The pod did not start: {pod.obstacle or pod.last_words}")
    if step.setup:
        if pod.exit_code == steps.ExitCode.NOT_ISOLATED:
            return lifecycle.failure("NotIsolated", steps.NOT_ISOLATED)
        return lifecycle.failure(
            "CheckoutFailed", pod.last_words or "The checkout's pod ended with no message."
        )
    reason = _NO_RESULT[step.name] if result.report.claimed else "StartFailed"
    return lifecycle.failure(reason, f"The pod ended without a result. {pod.last_words}".strip())


def was_disrupted(status: RunStatus, result: StepResult) -> bool:
    """Whether the cluster took the pod away, and nobody meant to end the run."""
    job, pod = result.job, result.pod
    if status.progress.active_step.ending or job is None or job.reason == "DeadlineExceeded":
        return False
    if pod and (pod.out_of_memory or pod.out_of_disk):
        return False
    outcome = result.report.outcome
    told_to_end = isinstance(outcome, TurnOutcome) and outcome.result == "Interrupted"
    return pod is None or pod.disrupted or pod.deadline is not None or told_to_end


def gateway_trouble(result: StepResult) -> str:
    """Why the pod gave up on the gateway, if it did."""
    pod = result.pod
    if pod is None or pod.exit_code not in (steps.ExitCode.GATEWAY_SILENT, steps.ExitCode.GATEWAY_FAILING):
        return ""
    return pod.last_words.rpartition("\n")[2] or "The gateway is unavailable."


def missed_the_gateway(result: StepResult) -> bool:
    """Whether the store was down or the gateway has moved. Silence at its present address would recur."""
    pod = result.pod
    if pod and pod.exit_code == steps.ExitCode.GATEWAY_SILENT:
        return pod.gateway_url != result.gateway_url
    return bool(gateway_trouble(result))


def deserves_another_pod(status: RunStatus, result: StepResult) -> bool:
    """Whether a step that left no outcome failed for a cause that a new pod may not meet."""
    ending = status.progress.active_step.ending
    return not ending and (was_disrupted(status, result) or missed_the_gateway(result))


def is_checked_out(status: RunStatus, result: StepResult) -> bool:
    """Whether a checkout's clone and its setup have both succeeded."""
    outcome, job, pod = result.report.outcome, result.job, result.pod
    if status.progress.active_step.ending or not (outcome and outcome.result == "Done"):
        return False
    # The outcome comes before setup. If its script has run, only the Job and its pod know how that went.
    restored = result.report.cache and result.report.cache.is_warm
    set_up = restored or (job and job.state == "Complete") or (pod and pod.succeeded)
    return bool(set_up) or not lifecycle.settings_of(status).session.setup


def checkout_failure(status: RunStatus, key: str, result: StepResult) -> Ending | None:
    """How a checkout that did not succeed ends the run. Returns None if another pod should try."""
    outcome, pod = result.report.outcome, result.pod
    undisturbed = result.job and pod and not (pod.disrupted or pod.deadline)
    failed = isinstance(outcome, CheckoutOutcome) and outcome.result != "Done"
    if outcome and failed and undisturbed and not status.progress.active_step.ending:
        return lifecycle.failure(outcome.result, outcome.message)
    return None if deserves_another_pod(status, result) else cause(status, key, result)
