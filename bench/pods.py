"""From a due time to the agent's first model request, with real pods: ours, and a CronJob's.

The CronJob starts the same Claude Code directly, with the key in its environment. It has no volume, no
checkout and no NetworkPolicy. The two take turns, so that neither slows the other.

Some network plugins apply a NetworkPolicy before the pod starts. Others wait until the kubelet has reported
the pod's address, which it does once a second. Both are measured. A due time is always a whole second, so
each would meet the same wait. The benchmark therefore creates our runs itself, spread evenly over the second.
"""

import math
import os
import statistics
import time
from pathlib import Path

from bench import setting
from bench.report import Measurement
from tests.support.cluster import NODE, HelmRelease, LocalCluster
from tests.support.gitea import Gitea
from tests.support.kube import Object
from tests.support.model import Model
from tests.support.team import Team
from tests.support.waiting import eventually

CRON_JOBS, RUNS_BETWEEN = 3, 3


def _cron_job(team: Team, name: str, due: int) -> Object:
    variables = {
        "HOME": "/tmp",
        "ANTHROPIC_BASE_URL": team.model.url,
        "ANTHROPIC_API_KEY": team.model.key,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    container = {
        "name": "agent",
        "image": f"localhost/agentrota-session:{team.release.tag}",
        "command": ["claude", "--print", f"This is {name}."],
        "env": [{"name": key, "value": value} for key, value in variables.items()],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    restricted = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    pod = {"restartPolicy": "Never", "securityContext": restricted, "containers": [container]}
    spec = {
        "schedule": setting.cron_for(due),
        "timeZone": "UTC",
        "jobTemplate": {"spec": {"template": {"spec": pod}}},
    }
    return {"kind": "CronJob", "metadata": {"name": name}, "spec": spec}


def first_request_lag(model: Model, name: str, due: float, patience: int = 120) -> float:
    read = 0
    while time.time() < due + patience:
        if len(model.requests) > read:
            read = len(model.requests)
            arrived = time.time()
            if model.seen(f"This is {name}."):
                return arrived - due
        time.sleep(0.01)
    raise TimeoutError(f"{name} sent no request in {patience} s.")


def _volumes(team: Team) -> list[Object]:
    volumes = team.kube.list("PersistentVolume")
    return [each for each in volumes if each["spec"]["claimRef"]["namespace"] == team.namespace]


def run_lag(team: Team, automation: str, label: str, part_of_second: float, patience: int = 120) -> float:
    """From the moment at which a run is created to its first model request. Waits until the run has ended."""
    team.kube.patch("Automation", automation, team.namespace, {"spec": {"prompt": f"This is {label}."}})
    due = math.ceil(time.time()) + 1 + part_of_second
    setting.sleep_until(due)
    run = team.start(automation)
    lag = first_request_lag(team.model, label, due, patience)
    team.reaches(run, "Succeeded")
    # Clearing up after this run must not slow the next.
    eventually(lambda: not _volumes(team), what="its volume to go")
    os.sync()
    return lag


def _measurement(plugin: str, lags: list[float], baseline: float) -> Measurement:
    figure = statistics.median(lags)
    return Measurement(
        f"Due time to the agent's first model request, {plugin} (median of {len(lags)})",
        f"{figure:.2f} s, {figure / baseline:.1f} times; from {min(lags):.2f} to {max(lags):.2f} s",
        f"A CronJob that starts the agent directly: {baseline:.2f} s",
        "At most 2.5 times",
        figure <= 2.5 * baseline,
    )


def measure(folder: Path) -> list[Measurement]:
    early_lags, late_lags, theirs = [], [], []
    with (
        LocalCluster.joined() as cluster,
        HelmRelease(cluster) as release,
        Gitea(folder / "gitea", NODE) as gitea,
        Model(NODE) as model,
    ):
        release.install({})
        late = Team(release, release.isolated, gitea, model, folder)
        early, runs = late.moved_to(release.early), CRON_JOBS * RUNS_BETWEEN
        for team in (early, late):
            team.automation("tiny", team.agent(), gitea.repository())
        for number in range(CRON_JOBS):
            due = int(setting.minute_after(5))
            late.kube.create(_cron_job(late, f"cronjob-{number}", due), late.namespace)
            theirs.append(first_request_lag(model, f"cronjob-{number}", due))
            for place in range(number, runs, CRON_JOBS):
                early_lags.append(run_lag(early, "tiny", f"early {place}", place / runs))
                late_lags.append(run_lag(late, "tiny", f"late {place}", place / runs))
    baseline = statistics.median(theirs)
    return [
        _measurement("with policies in force before a pod starts", early_lags, baseline),
        _measurement("with policies that wait for the kubelet's report", late_lags, baseline),
    ]
