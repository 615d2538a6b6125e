"""python -m bench.chaos: every-minute Automations on two replicas, while leaders and the API server fail.

The Job controller is real, and scripted pods complete its Jobs through the real gateway. Each fault strikes
just after a due time, when the operator has the most in hand.
"""

import argparse
import itertools
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from agentrota.api import names
from bench import setting
from tests.support import observer
from tests.support.control_plane import ControlPlane, Operator
from tests.support.scripted import CHECKED, Agents, checking_mistakes
from tests.support.waiting import eventually

MAX_SESSIONS = 50
TAKEOVER = {"kill": 20, "freeze": 20, "clean stop": 3}


class Faults:
    def __init__(self, control_plane: ControlPlane) -> None:
        self._control_plane = control_plane
        self.leader = control_plane.operator
        self.leases: dict[str, list[float]] = {fault: [] for fault in TAKEOVER}
        self.takeovers: dict[str, list[float]] = {fault: [] for fault in TAKEOVER}
        self.outages: list[float] = []
        self._standby = self._new_standby()

    def _new_standby(self) -> Operator:
        return self._control_plane.start_operator().says("waiting for the Lease")

    def _replace_leader(self, fault: str, number: int) -> None:
        began = time.monotonic()
        self.leader.send(number)
        for event, times in (("took the Lease", self.leases), ("leading", self.takeovers)):
            while not self._standby.has_said(event):
                assert time.monotonic() - began < 120, self._standby.log()
                time.sleep(0.02)
            times[fault].append(time.monotonic() - began)
        self.leader.send(signal.SIGCONT)
        eventually(lambda: self.leader.exit_code() is not None, what="the old leader to exit")
        self.leader, self._standby = self._standby, self._new_standby()

    def kill(self) -> None:
        self._replace_leader("kill", signal.SIGKILL)

    def freeze(self) -> None:
        self._replace_leader("freeze", signal.SIGSTOP)

    def stop(self) -> None:
        self._replace_leader("clean stop", signal.SIGTERM)

    def restart_api_server(self) -> None:
        began = time.monotonic()
        self._control_plane.apiserver.restart()
        self.outages.append(time.monotonic() - began)
        time.sleep(5)
        if self._standby.has_said("leading"):
            eventually(lambda: self.leader.exit_code() is not None, what="the old leader to exit")
            self.leader, self._standby = self._standby, self._new_standby()


def _unfinished(control_plane: ControlPlane, namespace: str) -> list[str]:
    runs = control_plane.kube.list("AutomationRun", namespace)
    return [r["metadata"]["name"] for r in runs if not r.get("status", {}).get("progress", {}).get("settled")]


def _seconds(times: list[float]) -> str:
    return ", ".join(f"{each:.1f} s" for each in times)


def _replay(control_plane: ControlPlane, *watches: observer.Watch) -> None:
    """Every change since they were made, from etcd's own history. A live watch has a gap at each restart."""
    control_plane.stop_operators()
    control_plane.apiserver.restart("--watch-cache=false")
    for watch in watches:
        with watch:
            heard = -1
            while heard < len(watch.lines):
                heard = len(watch.lines)
                time.sleep(5)


def run(folder: Path, count: int, minutes: int, seed: int, *, with_checks: bool) -> int:
    chance = random.Random(seed)
    with ControlPlane(
        folder, flags=["--etcd-compaction-interval=0"], maxSessions=MAX_SESSIONS
    ) as control_plane:
        kube, namespace, faults = (
            control_plane.kube,
            setting.namespace_with_secrets(control_plane),
            Faults(control_plane),
        )
        control_plane.node.behaviours[namespace] = agents = Agents()
        first, everyone = setting.minute_after(20), [f"job-{number}" for number in range(count)]
        checked = everyone[::10] if with_checks else []
        setting.sleep_until(first - 20)

        def create(name: str) -> None:
            manifest = setting.automation(name, "* * * * *")
            manifest["spec"] |= {"historyLimit": 2, "whenFull": "Queue"}
            manifest["spec"] |= CHECKED if name in checked else {}
            kube.create(manifest, namespace)

        runs, jobs = observer.Watch(kube, observer.RUNS), observer.Watch(kube, observer.JOBS)
        setting.in_parallel(create, everyone)
        strikes = itertools.cycle([faults.kill, faults.freeze, faults.restart_api_server, faults.stop])
        times = [first + 60 * minute for minute in range(minutes)]
        for due, strike in zip(times, strikes, strict=False):
            setting.sleep_until(due + chance.uniform(0.05, 3))
            print(f"{time.strftime('%X')} {strike.__name__}", file=sys.stderr, flush=True)
            strike()
        setting.sleep_until(times[-1] + 50)
        setting.in_parallel(
            lambda name: kube.patch("Automation", name, namespace, {"spec": {"suspend": True}}), everyone
        )
        eventually(lambda: not _unfinished(control_plane, namespace), timeout=600, what="every run to end")
        _replay(control_plane, runs, jobs)
        expected = {name: [datetime.fromtimestamp(each, UTC) for each in times] for name in everyone}
        lost, doubled = observer.due_times(runs, expected)
        starts = Counter((turn.pod.run, turn.assignment["turn"]) for turn in agents.turns)
        checked_runs = {
            body["metadata"]["name"]
            for _, _, body in runs.events()
            if body["spec"]["automationRef"]["name"] in checked and body.get("status", {}).get("turn")
        }
        findings = {
            "Due times with more than one run": doubled,
            "Turns started twice": [run for run, times in starts.items() if times > 1],
            "Checks or retries lost or started twice": [
                mistake for name in checked_runs for mistake in checking_mistakes(agents, name)
            ],
            "Lost due times": lost,
            "Slow takeovers": [
                f"{fault}: {each:.1f} s"
                for fault, all_ in faults.takeovers.items()
                for each in all_
                if each > TAKEOVER[fault]
            ],
            "Writes outside the life cycle": observer.lifecycle_violations(runs),
            "Limit violations": observer.limit_violations(runs, MAX_SESSIONS),
        }
        last = {body["metadata"]["name"]: body.get("status", {}) for _, _, body in runs.events()}
    print(f"{count * minutes:,} due times, {len(last):,} runs, {len(jobs.added()):,} Jobs")
    for (phase, reason), number in Counter((s.get("phase"), s.get("reason")) for s in last.values()).items():
        print(f"  {phase} {reason or ''}: {number:,}")
    made = Counter(
        (labels[names.STEP_LABEL], labels[names.RUN_LABEL])
        for labels in (job["metadata"]["labels"] for _, job in jobs.added())
    )
    kinds = Counter((step, count, last[run].get("phase")) for (step, run), count in made.items())
    for (step, count, phase), number in sorted(kinds.items()):
        print(f"  {phase} with {count} {step} Jobs: {number:,}")
    for fault in TAKEOVER:
        lease, work = _seconds(faults.leases[fault]), _seconds(faults.takeovers[fault])
        print(f"{fault}: the standby has the Lease after {lease}, and works after {work}")
    print(f"API server away: {_seconds(faults.outages)}")
    for what, found in findings.items():
        print(f"{what}: {len(found)}", *found[:5], sep="\n  ")
    return int(any(findings.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--automations", type=int, default=200)
    parser.add_argument("--no-checks", action="store_true", help="by default a tenth of them have checks")
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(
            run(Path(scratch), given.automations, given.minutes, given.seed, with_checks=not given.no_checks)
        )
