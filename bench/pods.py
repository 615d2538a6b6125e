"""From a due time to the agent's first model request, with real pods: ours, and a CronJob's.

The CronJob starts the same Claude Code directly, with the key in its environment. It has no volume, no
checkout and no NetworkPolicy. The two take turns, half a minute apart, so that neither slows the other.
"""

import statistics
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from agentrota.api.base import stamp
from bench.report import HEADER, Measurement
from tests.support.cluster import NODE, HelmRelease, LocalCluster
from tests.support.gitea import Gitea
from tests.support.kube import Object
from tests.support.model import Model
from tests.support.team import Team

ROUNDS = 3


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
        "schedule": f"{datetime.fromtimestamp(due, UTC):%M %H} * * *",
        "timeZone": "UTC",
        "jobTemplate": {"spec": {"template": {"spec": pod}}},
    }
    return {"kind": "CronJob", "metadata": {"name": name}, "spec": spec}


def first_request_lag(model: Model, name: str, due: int, patience: int = 120) -> float:
    read = 0
    while time.time() < due + patience:
        if len(model.requests) > read:
            read = len(model.requests)
            arrived = time.time()
            if model.seen(f"This is {name}."):
                return arrived - due
        time.sleep(0.01)
    raise TimeoutError(f"{name} sent no request in {patience} s.")


def measure(folder: Path, rounds: int = ROUNDS) -> list[Measurement]:
    ours, theirs = [], []
    with (
        LocalCluster.joined() as cluster,
        HelmRelease(cluster) as release,
        Gitea(folder / "gitea", NODE) as gitea,
        Model(NODE) as model,
    ):
        release.install({})
        team, repository = Team(release, release.isolated, gitea, model, folder), gitea.repository()
        for number in range(rounds):
            due = (int(time.time()) + 5) // 60 * 60 + 60
            team.kube.create(_cron_job(team, f"cronjob-{number}", due), team.namespace)
            name, moment = f"automation-{number}", stamp(datetime.fromtimestamp(due + 30, UTC))
            team.automation(name, team.agent(), repository, prompt=f"This is {name}.", schedule=moment)
            theirs.append(first_request_lag(model, f"cronjob-{number}", due))
            ours.append(first_request_lag(model, name, due + 30))
            team.reaches(team.first_run(name), "Succeeded")
    figure, baseline = statistics.median(ours), statistics.median(theirs)
    return [
        Measurement(
            f"Due time to the agent's first model request, real pods (median of {rounds})",
            f"{figure:.1f} s, {figure / baseline:.1f} times the baseline",
            f"A CronJob that starts the agent directly: {baseline:.1f} s",
            "At most 2.5 times",
            figure <= 2.5 * baseline,
        )
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(HEADER, *measure(Path(scratch)), sep="\n")
