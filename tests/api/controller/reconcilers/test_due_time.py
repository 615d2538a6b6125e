from datetime import datetime, timedelta

import pytest

from agentrota.api.base import condition, stamp
from agentrota.clients.kube import ApiError
from agentrota.controller.automation import due_time
from agentrota.controller.state import AUTOMATION, DUE, RUN
from tests.support.scripted import AGENT

DAY = timedelta(days=1)


@pytest.fixture
def set_clock(monkeypatch):
    return lambda moment: monkeypatch.setattr(due_time, "now", lambda: moment)


@pytest.fixture
def due(team):
    """The first due time of the Automation `nightly`."""
    team.automation("nightly", AGENT, schedule="0 0 * * *", timeZone="UTC")
    created = team.kube.get("Automation", "nightly", team.namespace)["metadata"]["creationTimestamp"]
    return datetime.fromisoformat(created).replace(hour=0, minute=0, second=0) + DAY


def triggers(team):
    return [run["spec"]["trigger"] for run in team.kube.list("AutomationRun", team.namespace)]


async def test_before_the_due_time_it_only_asks_to_be_called_then(operator, due, set_clock):
    set_clock(due - timedelta(microseconds=1))

    assert await operator.reconcile(DUE, "nightly") == due
    assert operator.writes == []


async def test_at_the_due_time_one_write_creates_the_run(team, operator, due, set_clock):
    set_clock(due)

    assert await operator.reconcile(DUE, "nightly") == due + DAY
    assert operator.writes == ["POST automationruns"]
    assert triggers(team) == [{"type": "Schedule", "scheduledFor": stamp(due)}]
    assert [(key.kind, key.name) for key in operator.enqueued] == [(RUN, *team.runs("nightly"))]

    await operator.reconcile(DUE, "nightly", stale=True)
    assert operator.writes == []


async def test_a_lost_answer_leaves_one_run(team, operator, due, set_clock):
    set_clock(due)
    operator.lose_answer("POST automationruns")
    with pytest.raises(ApiError):
        await operator.reconcile(DUE, "nightly")

    assert await operator.reconcile(DUE, "nightly", stale=True) == due + DAY
    assert operator.writes == ["POST automationruns"]
    assert len(triggers(team)) == 1


async def test_due_times_that_passed_unseen_get_one_run_for_the_last(team, operator, due, set_clock):
    set_clock(due + 2.5 * DAY)

    assert await operator.reconcile(DUE, "nightly") == due + 3 * DAY
    assert triggers(team) == [{"type": "Schedule", "scheduledFor": stamp(due + 2 * DAY), "dueTimes": 3}]


@pytest.mark.parametrize("spec", [{"suspend": True}, {"schedule": None}, {"schedule": "at teatime"}])
async def test_without_a_schedule_in_force_nothing_is_due(team, operator, due, set_clock, spec):
    team.kube.patch("Automation", "nightly", team.namespace, {"spec": spec})
    set_clock(due)

    assert await operator.reconcile(DUE, "nightly") is None
    assert operator.writes == []


async def test_a_refused_run_shows_in_ready_until_one_is_created(operator, due, set_clock):
    async def ready():
        assert AUTOMATION in [key.kind for key in operator.enqueued]
        await operator.reconcile(AUTOMATION, "nightly")
        automation = operator.context.state.automations.get(operator.namespace, "nightly").parse()
        return condition(automation.status.conditions, "Ready")

    set_clock(due)
    operator.refuse("POST automationruns", "Runs need a cost center.")
    with pytest.raises(ApiError):
        await operator.reconcile(DUE, "nightly")
    refused = await ready()
    assert (refused.status, refused.reason) == ("False", "RunRefused")
    assert refused.message.endswith("Runs need a cost center.")

    await operator.reconcile(DUE, "nightly")
    assert (await ready()).status == "True"
