from datetime import datetime, timedelta

import pytest

from agentrota.api import names
from agentrota.api.base import now
from agentrota.clients.kube import ApiError
from agentrota.controller.state import AUTOMATION, RUN
from tests.support.scripted import AGENT

WRITE_STATUS = "PATCH automations/status"
MISSPELLED = {"session": {"network": {"allow": [{"too": [{"podSelector": {}}]}]}}}


def status_of(team):
    return team.kube.get("Automation", "tidy", team.namespace).get("status", {})


def conditions(team):
    return {each["type"]: each for each in status_of(team)["conditions"]}


def edit(team, patch):
    team.kube.patch("Automation", "tidy", team.namespace, patch)


@pytest.fixture
async def long_history(team, operator):
    """Two closed runs, where one is kept."""
    team.automation("tidy", AGENT, historyLimit=1)
    for name in ("first", "second"):
        spec = {"automationRef": {"name": "tidy"}, "stop": True}
        team.kube.create({"kind": "AutomationRun", "metadata": {"name": name}, "spec": spec}, team.namespace)
        await operator.settle(RUN, name)


async def test_status_is_written_once_and_not_again_while_nothing_changes(team, operator):
    team.automation("tidy", AGENT, schedule="0 0 29 2 *", timeZone="UTC")

    requeue_after = await operator.reconcile(AUTOMATION, "tidy")
    assert operator.writes == [WRITE_STATUS]
    assert (conditions(team)["Ready"]["status"], status_of(team)["observedGeneration"]) == ("True", 1)
    assert requeue_after > datetime.fromisoformat(status_of(team)["nextRunTime"]) > now()

    await operator.reconcile(AUTOMATION, "tidy")
    assert operator.writes == []


async def test_a_status_that_was_worked_out_from_an_old_spec_is_not_stored(team, operator):
    team.automation("tidy", AGENT)
    await operator.see()
    edit(team, {"spec": {"suspend": True}})

    with pytest.raises(ApiError) as conflict:
        await operator.reconcile(AUTOMATION, "tidy", stale=True)
    assert (conflict.value.status, status_of(team).get("conditions")) == (409, None)

    await operator.reconcile(AUTOMATION, "tidy", stale=True)
    assert conditions(team)["Ready"]["reason"] == "Suspended"


async def test_a_missing_secret_is_looked_for_again_and_a_wrong_spec_is_not(team, operator):
    team.automation("tidy", AGENT | {"baseURL": team.model.url, "secretRef": {"name": "later"}})

    assert await operator.reconcile(AUTOMATION, "tidy") < now() + timedelta(minutes=1)
    assert (list(conditions(team)), conditions(team)["Ready"]["status"]) == (["Ready"], "False")

    edit(team, {"spec": {"schedule": "at teatime"}})
    assert await operator.reconcile(AUTOMATION, "tidy") is None
    assert conditions(team)["Stalled"]["reason"] == "InvalidSchedule"


@pytest.mark.parametrize(
    ("defaults", "spec", "blames_defaults"), [(MISSPELLED, {}, True), ({}, MISSPELLED, False)]
)
async def test_a_mistake_in_the_defaults_is_said_to_be_there(
    team, new_operator, defaults, spec, blames_defaults
):
    team.automation("tidy", AGENT, **spec)

    await (await new_operator(defaults=defaults)).reconcile(AUTOMATION, "tidy")

    message = conditions(team)["Stalled"]["message"]
    assert message.startswith("spec.session.network.allow[0].too is no known field")
    assert message.endswith("It comes from the chart's value defaults.") == blames_defaults


async def test_a_request_gets_one_run_though_its_status_write_fails(team, operator):
    team.automation("tidy", AGENT)
    await operator.reconcile(AUTOMATION, "tidy")
    edit(team, {"metadata": {"annotations": {names.RUN_REQUESTED: "now"}}})
    operator.refuse(WRITE_STATUS)

    with pytest.raises(ApiError):
        await operator.reconcile(AUTOMATION, "tidy")
    await operator.settle(AUTOMATION, "tidy")

    assert len(team.runs("tidy")) == 1
    assert status_of(team)["ledger"]["requests"] == 1


async def test_history_is_pruned_only_after_the_status_is_stored(team, operator, long_history):
    operator.refuse(WRITE_STATUS)

    with pytest.raises(ApiError):
        await operator.reconcile(AUTOMATION, "tidy")
    assert operator.writes == [WRITE_STATUS]

    await operator.reconcile(AUTOMATION, "tidy")
    assert operator.writes == [WRITE_STATUS, "DELETE automationruns"]
    assert team.runs("tidy") == ["second"]


async def test_a_run_that_has_just_got_a_message_is_not_pruned(team, operator, long_history):
    team.kube.patch("AutomationRun", "first", team.namespace, {"spec": {"messages": [{"text": "Go on."}]}})

    with pytest.raises(ApiError) as conflict:
        await operator.reconcile(AUTOMATION, "tidy", stale=True)

    assert (conflict.value.status, operator.writes[-1]) == (409, "DELETE automationruns")
    assert team.runs("tidy") == ["first", "second"]
