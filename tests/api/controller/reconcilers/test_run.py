import pytest

from agentrota.api.base import Metadata, now, stamp
from agentrota.api.run import new_run
from agentrota.api.run_trigger import Trigger
from agentrota.clients.kube import ApiError
from agentrota.controller.state import RUN
from agentrota.rules.run.step_results import PATIENCE
from tests.support.scripted import AGENT, HOLD
from tests.support.waiting import eventually

WRITE_STATUS = "PATCH automationruns/status"
CREATE_CLAIM, CREATE_JOB = "POST persistentvolumeclaims", "POST jobs"
REPOSITORIES = [{"url": "https://git.invalid/acme/api"}]


def pending_run(team, automation="tidy", **spec):
    """A manual run of a new Automation, as the command creates it."""
    team.automation(automation, AGENT, **{"prompt": HOLD, **spec})
    metadata = Metadata.model_validate(team.kube.get("Automation", automation, team.namespace)["metadata"])
    return team.kube.create(new_run(metadata, Trigger()), team.namespace)["metadata"]["name"]


def state(team, run):
    status = team.status(run)
    return status["phase"], status.get("reason")


def job_ends(team, run):
    eventually(lambda: team.below(run, "Job", "session")[0]["status"]["succeeded"], what="the Job to end")


async def test_a_turn_is_stored_before_its_job_exists_and_its_policies_come_first(team, operator):
    run = pending_run(team)

    await operator.reconcile(RUN, run)
    assert operator.writes == [WRITE_STATUS]
    assert team.status(run)["progress"]["activeStep"]["key"] == "turn-1-1"

    await operator.reconcile(RUN, run)
    assert operator.writes == [CREATE_CLAIM, *["POST networkpolicies"] * 2, CREATE_JOB, WRITE_STATUS]


async def test_a_checkouts_claim_comes_before_its_job(team, operator):
    run = pending_run(team, repositories=REPOSITORIES)

    await operator.reconcile(RUN, run)
    await operator.reconcile(RUN, run)

    assert operator.writes == [CREATE_CLAIM, CREATE_JOB, WRITE_STATUS]


async def test_under_a_backlog_the_checkouts_job_comes_first_and_takes_its_session(team, new_operator):
    operator = await new_operator(maxSessions=1)
    run, other = pending_run(team, repositories=REPOSITORIES), pending_run(team, "other")
    operator.backlog = 1

    await operator.reconcile(RUN, run)
    assert operator.writes == [CREATE_JOB]
    assert run in [key.name for key in operator.enqueued]

    await operator.reconcile(RUN, other)
    assert state(team, other) == ("Skipped", "Full")

    await operator.reconcile(RUN, run)
    assert (operator.writes, state(team, run)) == ([CREATE_CLAIM, WRITE_STATUS], ("Preparing", None))


async def test_a_run_whose_admission_may_have_been_stored_keeps_its_session(team, new_operator):
    operator = await new_operator(maxSessions=1)
    run, other = pending_run(team), pending_run(team, "other")
    operator.lose_answer(WRITE_STATUS)

    with pytest.raises(ApiError):
        await operator.reconcile(RUN, run)
    await operator.reconcile(RUN, other, stale=True)

    assert state(team, other) == ("Skipped", "Full")


async def test_a_run_whose_admission_is_refused_gives_its_session_back(team, new_operator):
    operator = await new_operator(maxSessions=1)
    run, other = pending_run(team), pending_run(team, "other")
    operator.refuse(WRITE_STATUS)

    with pytest.raises(ApiError):
        await operator.reconcile(RUN, run)
    await operator.reconcile(RUN, other)

    assert (state(team, run)[0], state(team, other)[0]) == ("Pending", "Running")


async def test_nothing_is_decided_on_an_old_version_of_the_run(team, operator):
    run = pending_run(team)
    await operator.see()
    team.kube.patch("AutomationRun", run, team.namespace, {"spec": {"stop": True}})

    with pytest.raises(ApiError) as conflict:
        await operator.reconcile(RUN, run, stale=True)
    await operator.reconcile(RUN, run, stale=True)

    assert (conflict.value.status, state(team, run)[0]) == (409, "Stopped")
    assert team.below(run, "Job") == []


async def test_a_turn_at_work_costs_no_writes_and_its_end_is_stored_before_the_clean_up(
    team, operator, agents
):
    run = pending_run(team)
    assert await operator.settle(RUN, run) is not None
    turn = agents.turn(run)
    await operator.reconcile(RUN, run)
    assert operator.writes == []

    turn.finish(summary="Tidied.")
    job_ends(team, run)
    await operator.reconcile(RUN, run)
    assert operator.writes == [WRITE_STATUS]
    assert (state(team, run)[0], team.status(run)["summary"]) == ("Succeeded", "Tidied.")

    await operator.reconcile(RUN, run)
    assert {"DELETE jobs", "DELETE persistentvolumeclaims", "DELETE networkpolicies"} <= set(operator.writes)
    assert await operator.settle(RUN, run) is None
    assert team.status(run)["progress"]["settled"] is True


async def test_a_new_operator_does_not_repeat_a_turn_whose_job_is_gone(team, operator, new_operator, agents):
    run = pending_run(team)
    await operator.reconcile(RUN, run)
    operator.refuse(WRITE_STATUS)
    with pytest.raises(ApiError):
        await operator.reconcile(RUN, run)
    agents.turn(run).finish(summary="Tidied.")
    job_ends(team, run)
    team.kube.delete("Job", team.below(run, "Job")[0]["metadata"]["name"], team.namespace)
    eventually(lambda: not team.below(run, "Job"), what="the Job to go")

    successor = await new_operator()
    await successor.reconcile(RUN, run)

    assert successor.writes == [WRITE_STATUS]
    assert (state(team, run)[0], len(agents.turns)) == ("Succeeded", 1)


async def test_a_deleted_run_wakes_the_one_that_queued_for_its_session(team, new_operator):
    operator = await new_operator(maxSessions=1)
    run, queued = pending_run(team), pending_run(team, "other", whenFull="Queue")
    await operator.reconcile(RUN, run)
    await operator.settle(RUN, queued)
    assert state(team, queued) == ("Queued", "Full")

    team.kube.delete("AutomationRun", run, team.namespace)
    await operator.see()
    assert queued in [key.name for key in operator.enqueued]

    await operator.reconcile(RUN, queued)
    assert state(team, queued)[0] == "Running"


async def test_a_quota_is_waited_for_longer_than_any_other_refusal(team, operator):
    run = pending_run(team)
    await operator.reconcile(RUN, run)
    began = {"activeStep": {"startTime": stamp(now() - PATIENCE)}}
    team.kube.status("AutomationRun", run, team.namespace, {"progress": began})

    operator.refuse(CREATE_JOB, "exceeded quota: jobs")
    assert await operator.reconcile(RUN, run) is not None
    assert team.status(run)["message"] == "Its pod has not started: exceeded quota: jobs"

    operator.refuse(CREATE_JOB, "Images must be signed.")
    await operator.reconcile(RUN, run)
    assert state(team, run) == ("Failed", "StartFailed")
    assert "Images must be signed." in team.status(run)["message"]


async def test_a_clean_up_that_fails_does_not_hold_up_a_follow_up(team, operator, agents):
    run = pending_run(team)
    await operator.settle(RUN, run)
    agents.turn(run).finish()
    job_ends(team, run)
    await operator.reconcile(RUN, run)
    team.kube.patch("AutomationRun", run, team.namespace, {"spec": {"messages": [{"text": "Go on."}]}})
    operator.refuse("DELETE jobs")

    with pytest.raises(ApiError):
        await operator.reconcile(RUN, run)

    assert operator.writes[-1] == WRITE_STATUS
    assert state(team, run)[0] == "Queued"
