"""1,000 Automations due in one minute, beside as many CronJobs. Each has a new API server to itself."""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bench import setting
from bench.report import Measurement, percentile
from tests.support.apiserver import ApiServer
from tests.support.kube import Kube, Object
from tests.support.observer import JOBS, Watch

COUNT, ROUNDS = 1000, 3
_TIME_TO_CREATE = 25
_TUNED = ("--kube-api-qps=1000", "--kube-api-burst=1000", "--concurrent-cron-job-syncs=50")


def _p99(kube: Kube, namespace: str, manifest: Callable[[str, str], Object]) -> float:
    due = setting.minute_after(_TIME_TO_CREATE)
    schedule = setting.cron_for(due)
    setting.in_parallel(lambda n: kube.create(manifest(f"job-{n}", schedule), namespace), range(COUNT))
    assert time.time() < due - 5, "This machine is too busy to create the objects in time."
    with Watch(kube, JOBS) as jobs:
        setting.sleep_until(due)
        for _ in range(600):
            time.sleep(1)
            # Each Job's first event is its creation, and nothing here changes a Job.
            if len(jobs.lines) >= COUNT:
                break
        lags = setting.lags(jobs, due)
    assert len(lags) == COUNT, f"{len(lags)} Jobs were made for {COUNT} due times."
    return percentile(lags, 0.99)


def _cron_job(name: str, schedule: str) -> Object:
    pod = {"restartPolicy": "Never", "containers": [{"name": "agent", "image": "unused"}]}
    spec = {"schedule": schedule, "timeZone": "Etc/UTC", "jobTemplate": {"spec": {"template": {"spec": pod}}}}
    return {"kind": "CronJob", "metadata": {"name": name}, "spec": spec}


def cron_jobs(folder: Path, flags: Sequence[str]) -> float:
    with ApiServer(folder, crds=False, controllers=["cronjob"], controller_flags=flags) as server:
        return _p99(server.kube, server.new_namespace(), _cron_job)


def automations(folder: Path) -> float:
    with setting.without_jobs(folder) as control_plane:
        return _p99(control_plane.kube, setting.namespace_with_secrets(control_plane), setting.automation)


def measure(folder: Path) -> list[Measurement]:
    rounds = [
        (automations(folder / f"ours-{number}"), cron_jobs(folder / f"tuned-{number}", _TUNED))
        for number in range(ROUNDS)
    ]
    ours, tuned = map(statistics.median, zip(*rounds, strict=True))
    default = cron_jobs(folder / "default", ())
    return [
        Measurement(
            f"{COUNT:,} due in one minute: p99 lag to the first Job (median of {ROUNDS})",
            f"{ours:.1f} s",
            f"{default:.0f} s, the default CronJob controller",
            "12 times lower",
            ours * 12 <= default,
        ),
        Measurement(
            "The same",
            f"{ours:.1f} s",
            f"{tuned:.1f} s, tuned to 1,000 requests/s and 50 workers",
            "No slower",
            ours <= tuned,
        ),
    ]
