from dataclasses import replace

import pytest

from agentrota.api.step_outcomes import StepReport
from agentrota.api.steps import ExitCode
from agentrota.rules.run import lifecycle, outcomes, recording, step_results
from agentrota.rules.run.pod_summaries import JobSummary, summarize_pod
from tests.support.samples import NOW, run

COMPLETE, FAILED = (JobSummary("job", "uid", "run", "run-uid", state) for state in ("Complete", "Failed"))
CHECKED_OUT = {"outcome": {"step": "checkout", "result": "Done"}}


def begun(**settings):
    admitted = run(status={"settings": {"prompt": "Work.", **settings}}, messages=[{"text": "First."}])
    return admitted.but(status=lifecycle.begin(admitted, NOW, has_volume=False))


def pod(**status):
    ended = {"state": {"terminated": {"exitCode": 1, "reason": "Error", "message": "last words"}}}
    return summarize_pod(
        {"metadata": {"name": "pod"}, "status": {"phase": "Failed", "containerStatuses": [ended], **status}}
    )


def after(current, job, its_pod=None, **report):
    key = current.status.progress.active_step.key
    judge = outcomes.after_checkout if key.startswith("checkout") else outcomes.after_turn
    result = step_results.StepResult(
        job, its_pod, StepReport.model_validate(report), gateway_url="http://192.0.2.1:8081"
    )
    return current.but(status=judge(current, key, result, NOW))


def test_a_job_that_completes_with_no_outcome_has_not_succeeded():
    salvaging = after(begun(), COMPLETE, pod(), claimed=True)
    ended = after(salvaging, COMPLETE, outcome={"step": "session", "result": "Done"})

    assert salvaging.status.progress.active_step.key == "turn-1-2"
    assert (ended.status.phase, ended.status.reason) == ("Failed", "AgentFailed")


def test_evictions_end_after_a_bounded_number_of_attempts():
    current, evicted = begun(), pod(reason="Evicted", message="The node was low on resource: memory.")
    for _ in range(outcomes.MAX_ATTEMPTS):
        assert current.status.phase == "Running"
        current = after(
            current, FAILED, evicted, claimed=True, outcome={"step": "session", "result": "Interrupted"}
        )

    assert (current.status.reason, current.status.turn) == ("JobLost", 1)


def test_a_pod_evicted_for_its_own_use_of_disk_is_not_tried_again():
    evicted = pod(
        reason="Evicted",
        message="Pod ephemeral local storage usage exceeds the total limit of containers 1Gi.",
    )
    assert after(begun(), FAILED, evicted).status.reason == "VolumeFull"


@pytest.mark.parametrize(
    ("job", "its_pod", "expected"),
    [
        (COMPLETE, None, ("turn-1-1", None)),
        (FAILED, pod(), (None, "CheckoutFailed")),
        (FAILED, pod(conditions=[{"type": "DisruptionTarget", "status": "True"}]), ("checkout-2", None)),
        (None, None, (None, "JobLost")),
    ],
)
def test_only_its_job_says_whether_setup_went_well(job, its_pod, expected):
    status = after(begun(session={"setup": "npm ci"}), job, its_pod, **CHECKED_OUT).status
    assert (status.progress.active_step.key, status.reason) == expected


def test_a_message_that_no_agent_saw_is_kept_for_the_next_turn_and_starts_none():
    failed = after(begun(session={"setup": "npm ci"}), FAILED, pod(), **CHECKED_OUT)

    assert failed.status.progress.turn.first_message == 0
    assert lifecycle.without_session(failed, NOW) == failed.status


def test_the_proxys_figure_beats_the_agents_own():
    outcome = {"step": "session", "result": "Done", "costUSD": 0.01}
    assert after(begun(), COMPLETE, claimed=True, outcome=outcome, usage={"costUSD": 3}).status.cost_usd == 3


def test_work_that_no_pod_could_record_keeps_its_worktree():
    working = after(begun(repositories=[{"url": "https://h/acme/api"}]), COMPLETE, **CHECKED_OUT)
    salvaging = after(working, FAILED, pod(), claimed=True)

    unread = recording.keep_unrecorded(after(salvaging, FAILED, pod()).status, NOW)
    read = recording.keep_unrecorded(
        after(salvaging, COMPLETE, outcome={"step": "session", "result": "Done"}).status, NOW
    )

    assert (unread.phase, unread.changes.state, read.changes.state) == ("Failed", "TooLarge", "NoChanges")
    assert recording.keep_unrecorded(unread, NOW) == unread


def gave_up(cause="The gateway cannot use its record store now.", code=ExitCode.GATEWAY_FAILING):
    ended = {"exitCode": code, "message": f"POST /claim failed for 240 s. {cause}"}
    return pod(containerStatuses=[{"state": {"terminated": ended}}])


def test_a_result_waits_for_as_long_as_the_store_fails_and_then_counts_as_the_turns_own():
    current = after(begun(), FAILED, gave_up(), claimed=True)
    for _ in range(3 * outcomes.MAX_ATTEMPTS):
        current = after(current, FAILED, gave_up())
        assert current.status.phase == "Running"
        assert "waits on the run's volume" in current.status.message
        assert current.status.message.endswith("cannot use its record store now.")

    outcome = {"step": "session", "result": "Done", "summary": "Tidied.", "recovered": True}
    status = after(current, COMPLETE, claimed=True, outcome=outcome).status

    assert (status.phase, status.summary, status.turn, status.message) == ("Succeeded", "Tidied.", 1, None)


def test_a_stop_ends_the_wait_for_the_store_and_keeps_the_worktree():
    working = after(begun(repositories=[{"url": "https://h/acme/api"}]), COMPLETE, **CHECKED_OUT)
    waiting = after(working, FAILED, gave_up(), claimed=True)

    stopped = after(waiting.but(spec=waiting.spec.but(stop=True)), FAILED, gave_up()).status

    assert (stopped.phase, recording.keep_unrecorded(stopped, NOW).changes.state) == ("Stopped", "TooLarge")


def test_a_salvage_whose_claim_was_deleted_says_what_is_lost_and_keeps_no_worktree():
    working = after(begun(repositories=[{"url": "https://h/acme/api"}]), COMPLETE, **CHECKED_OUT)

    status = outcomes.without_volume(after(working, FAILED, pod(), claimed=True), NOW)

    assert (status.phase, recording.keep_unrecorded(status, NOW).changes) == ("Failed", None)
    assert "was deleted. What the agent had done" in status.message


@pytest.mark.parametrize(
    ("code", "address", "steps"),
    [
        (ExitCode.GATEWAY_FAILING, "192.0.2.1", ["checkout-2", "turn-1-2"]),
        (ExitCode.GATEWAY_SILENT, "192.0.2.9", ["checkout-2", "turn-1-2"]),
        (ExitCode.GATEWAY_SILENT, "192.0.2.1", [None, None]),
    ],
    ids=["the store was down", "the gateway has moved", "something blocks the pod"],
)
def test_a_step_that_could_not_begin_gets_another_pod_if_that_may_help(code, address, steps):
    waiting = [begun(session={"setup": "npm ci"}), begun()]

    ended = replace(gave_up(code=code), gateway_url=f"http://{address}:8081")

    assert [after(each, FAILED, ended).status.progress.active_step.key for each in waiting] == steps
