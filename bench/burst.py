"""1,000 Automations due in one minute, beside as many CronJobs. Each has a new API server to itself."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from bench import setting
from bench.report import Measurement, percentile
from tests.support.apiserver import ApiServer
from tests.support.kube import Object
from tests.support.observer import JOBS, Watch

COUNT, ROUNDS = 1000, 3
_TIME_TO_CREATE = 25
_TUNED = ("--kube-api-qps=1000", "--kube-api-burst=1000", "--concurrent-cron-job-syncs=50")


class Burst(NamedTuple):
    p99: float
    control_plane_cpu: float
    """In seconds, of the API server and etcd, until the last Job."""


def _control_plane_cpu(server: ApiServer) -> float:
    return setting.cpu_seconds(server.pid) + setting.cpu_seconds(server.etcd_pid)


def _burst(server: ApiServer, namespace: str, manifest: Callable[[str, str], Object]) -> Burst:
    kube, due = server.kube, setting.minute_after(_TIME_TO_CREATE)
    schedule = setting.cron_for(due)
    setting.in_parallel(lambda n: kube.create(manifest(f"job-{n}", schedule), namespace), range(COUNT))
    assert time.time() < due - 5, "This machine is too busy to create the objects in time."
    with Watch(kube, JOBS) as jobs:
        setting.sleep_until(due)
        before = _control_plane_cpu(server)
        for _ in range(12_000):
            time.sleep(0.05)
            # Each Job's first event is its creation, and nothing here changes a Job.
            if len(jobs.lines) >= COUNT:
                break
        cpu = _control_plane_cpu(server) - before
        lags = setting.lags(jobs, due)
    assert len(lags) == COUNT, f"{len(lags)} Jobs were made for {COUNT} due times."
    return Burst(percentile(lags, 0.99), cpu)


def _cron_job(name: str, schedule: str) -> Object:
    pod = {"restartPolicy": "Never", "containers": [{"name": "agent", "image": "unused"}]}
    spec = {"schedule": schedule, "timeZone": "Etc/UTC", "jobTemplate": {"spec": {"template": {"spec": pod}}}}
    return {"kind": "CronJob", "metadata": {"name": name}, "spec": spec}


def cron_jobs(folder: Path, flags: Sequence[str]) -> Burst:
    with ApiServer(folder, crds=False, controllers=["cronjob"], controller_flags=flags) as server:
        return _burst(server, server.new_namespace(), _cron_job)


def automations(folder: Path) -> Burst:
    with setting.without_jobs(folder) as control_plane:
        return _burst(
            control_plane.apiserver, setting.namespace_with_secrets(control_plane), setting.automation
        )


def measure(folder: Path) -> list[Measurement]:
    rounds = [
        (automations(folder / f"ours-{number}"), cron_jobs(folder / f"tuned-{number}", _TUNED))
        for number in range(ROUNDS)
    ]
    (ours, our_cpu), (tuned, tuned_cpu) = (sorted(each)[ROUNDS // 2] for each in zip(*rounds, strict=True))
    default = cron_jobs(folder / "default", ()).p99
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
            f"{ours:.1f} s; the API server and etcd use {our_cpu:.1f} s of CPU",
            f"{tuned:.1f} s, tuned to 1,000 requests/s and 50 workers; {tuned_cpu:.1f} s of CPU",
            "No slower",
            ours <= tuned,
        ),
    ]
