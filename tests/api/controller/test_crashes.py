"""The operator is killed just before and just after each kind of write, while runs come and go."""

import random
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from agentrota.api.base import stamp
from tests.support import observer
from tests.support.scripted import AGENT, CHECKED, checking_mistakes
from tests.support.tripwire import Tripwire
from tests.support.waiting import eventually

MAX_SESSIONS = 4
WRITES = [
    r"^POST \S+/automationruns\b",
    r"^POST \S+/jobs\b.*-checkout-1-",
    r"^POST \S+/persistentvolumeclaims\b",
    r'^PATCH \S+/automationruns/\S+/status\b.*"phase": "Preparing"',
    r'^PATCH \S+/automationruns/\S+/status\b.*"phase": "Running"',
    r"^POST \S+/networkpolicies\b",
    r"^POST \S+/jobs\b.*-turn-1-1-",
    r'^PATCH \S+/automationruns/\S+/status\b.*"phase": "Succeeded"',
    r"^DELETE \S+/jobs/",
    r"^DELETE \S+/persistentvolumeclaims/",
    r"^DELETE \S+/networkpolicies/",
    r"^PATCH \S+/automationruns/[^/ ]+ ",
    r"^PATCH \S+/automations/\S+/status\b",
    r"^DELETE \S+/automationruns/",
]
SPEC = {"repositories": [{"url": "https://git.invalid/acme/api"}], "historyLimit": 1, "whenFull": "Queue"}


class Work:
    """Keeps every kind of write coming: a few runs at a time, scheduled and manual, queued and skipped."""

    def __init__(self, team):
        self.team, self.moments, self._last = team, {}, 0.0
        self.created = datetime.fromisoformat(
            team.kube.get(
                "Automation", team.automation("minutely", AGENT, schedule="* * * * *", **SPEC), team.namespace
            )["metadata"]["creationTimestamp"]
        )
        team.automation("manual", AGENT, **SPEC)

    def unfinished(self):
        runs = self.team.kube.list("AutomationRun", self.team.namespace)
        return [run for run in runs if not run.get("status", {}).get("progress", {}).get("settled")]

    def top_up(self):
        if time.monotonic() - self._last > 1.5 and len(self.unfinished()) <= MAX_SESSIONS + 2:
            self._last = time.monotonic()
            name, moment = (
                f"once-{len(self.moments)}",
                datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=3),
            )
            self.team.automation(name, AGENT, schedule=stamp(moment), **SPEC)
            created = self.team.kube.get("Automation", name, self.team.namespace)["metadata"][
                "creationTimestamp"
            ]
            self.moments[name] = [moment] if created < stamp(moment) else []
            self.team.start("manual")

    def due_until(self, end):
        first = self.created.replace(second=0) + timedelta(minutes=1)
        minutes = [first + timedelta(minutes=n) for n in range(int((end - first).total_seconds() // 60) + 1)]
        return {**self.moments, "minutely": minutes}


@pytest.mark.timeout(900)
def test_no_crash_loses_or_repeats_a_run_or_breaks_a_limit(control_plane, team, agents):
    crashes = [(write, after) for write in WRITES for after in (False, True)]
    random.Random(7).shuffle(crashes)
    with (
        control_plane.operator_away(),
        Tripwire(control_plane.apiserver) as wire,
        observer.Watch(team.kube, observer.RUNS) as runs,
        observer.Watch(team.kube, observer.JOBS) as jobs,
    ):
        work = Work(team)
        for write, after in crashes:
            assert control_plane.crash_at(wire, write, after, work.top_up, maxSessions=MAX_SESSIONS)
        control_plane.start_operator(maxSessions=MAX_SESSIONS)
        expected = work.due_until(datetime.now(UTC))

        eventually(lambda: not observer.due_times(runs, expected)[0], what="a run for every due time")
        eventually(lambda: not work.unfinished(), timeout=120, what="every run to end")

        assert observer.due_times(runs, expected) == ([], [])
        assert observer.lifecycle_violations(runs) == []
        assert observer.repeated_turns(jobs) == []
        assert observer.limit_violations(runs, MAX_SESSIONS) == []
        last = {run["metadata"]["name"]: run.get("status", {}) for _, _, run in runs.events()}
        assert {(each["phase"], each.get("reason")) for each in last.values()} == {
            ("Succeeded", None),
            ("Skipped", "Busy"),
        }
        succeeded = sorted(name for name, each in last.items() if each["phase"] == "Succeeded")
        assert sorted(turn.pod.run for turn in agents.turns) == succeeded
    # A kind of write that the operator gains must join the list.
    kinds = [write.partition(".*")[0] for write in WRITES] + [r"/events\b", r"/leases\b"]
    assert [write for write in wire.writes if not any(re.search(kind, f"{write} ") for kind in kinds)] == []


# In the order in which a run with a precondition, a failed check and a retry makes them.
STATUS = r"^PATCH \S+/automationruns/\S+/status\b"
CHECK_WRITES = [
    rf'{STATUS}.*"key": "precondition-1"',
    r"^POST \S+/jobs\b.*-precondition-1-",
    rf'{STATUS}.*"key": "turn-1-1"',
    rf'{STATUS}.*"key": "fresh-checkout-2"',
    r"^POST \S+/persistentvolumeclaims\b.*-checks-2-",
    r"^POST \S+/jobs\b.*-fresh-checkout-2-",
    rf'{STATUS}.*"key": "checks-1-2"',
    r"^POST \S+/jobs\b.*-checks-1-2-",
    rf'{STATUS}.*"key": "turn-2-1"',
    r"^DELETE \S+/persistentvolumeclaims/\S+-checks-2-",
    r"^POST \S+/jobs\b.*-turn-2-1-",
    rf'{STATUS}.*"phase": "Succeeded"',
]


def test_no_crash_loses_or_repeats_a_check_or_a_retry(control_plane, team, agents):
    with (
        control_plane.operator_away(),
        Tripwire(control_plane.apiserver) as wire,
        observer.Watch(team.kube, observer.RUNS) as runs,
    ):
        run = team.start(team.automation("checked", AGENT, **SPEC, **CHECKED))
        for write, after in ((write, after) for write in CHECK_WRITES for after in (False, True)):
            assert control_plane.crash_at(wire, write, after, timeout=60)
        control_plane.start_operator()

        assert [each["state"] for each in team.reaches(run, "Succeeded")["checks"]] == ["Passed"]
        eventually(lambda: not team.below(run, "PersistentVolumeClaim"), what="the volumes to go")
        assert checking_mistakes(agents, run) == []
        assert observer.lifecycle_violations(runs) == []
