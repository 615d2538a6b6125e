"""From a due time to the first model request, with a large repository and a real install: warm and cold.

The repository has 500 MB of history that does not compress, a tenth of it in its newest commit. Setup
installs 200 wheels with pip from a server on the node: those in constraints.txt, and small made-up ones.
"""

import contextlib
import functools
import random
import statistics
import sys
import threading
from collections.abc import Iterator
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench.pods import run_lag
from bench.report import Measurement
from tests.support.cluster import NODE, HelmRelease, LocalCluster
from tests.support.gitea import Gitea, GiteaRepository
from tests.support.model import Model
from tests.support.processes import run
from tests.support.registries import wheel
from tests.support.team import Team
from tests.support.tools import ROOT

PACKAGES, WARM_ROUNDS = 200, 5
_COMMITS, _FILES, _FILE_BYTES = 10, 1000, 50_000


def _wheels(folder: Path) -> list[str]:
    run(
        sys.executable,
        "-m",
        "pip",
        "download",
        "-q",
        "--no-deps",
        "-r",
        ROOT / "constraints.txt",
        "-d",
        folder,
    )
    for number in range(PACKAGES - len(list(folder.glob("*.whl")))):
        name, content = wheel(f"filler{number}", "1.0")
        (folder / name).write_bytes(content)
    return ["==".join(each.name.split("-")[:2]) for each in folder.glob("*.whl")]


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def _serving(folder: Path) -> Iterator[int]:
    with ThreadingHTTPServer((NODE, 0), functools.partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def _repository(gitea: Gitea, requirements: list[str]) -> GiteaRepository:
    repository, seeded = gitea.repository({"requirements.txt": "\n".join(requirements)}), random.Random(1)
    with repository.editing() as folder:
        (folder / "data").mkdir()
        for _ in range(_COMMITS):
            for number in range(_FILES):
                (folder / "data" / str(number)).write_bytes(seeded.randbytes(_FILE_BYTES))
            gitea.git("-c", "core.compression=0", "add", "--all", cwd=folder)
            gitea.git("commit", "-qm", "More data", cwd=folder)
        (folder / "done").touch()
    return repository


def measure(folder: Path) -> list[Measurement]:
    requirements = _wheels(folder / "wheels")
    with (
        LocalCluster.joined() as cluster,
        HelmRelease(cluster) as release,
        Gitea(folder / "gitea", NODE) as gitea,
        Model(NODE) as model,
        _serving(folder / "wheels") as port,
    ):
        release.install({})
        team, repository = (
            Team(release, release.isolated, gitea, model, folder),
            _repository(gitea, requirements),
        )
        source = f"--no-index --find-links http://{NODE}:{port}/ --trusted-host {NODE}"
        session = {
            "setup": f"python -m venv ~/v\n~/v/bin/pip install -q --no-deps {source} -r requirements.txt",
            "network": {"allow": [{"to": [{"ipBlock": {"cidr": f"{NODE}/32"}}], "ports": [{"port": port}]}]},
        }
        team.automation("large", team.agent(), repository, session=session)
        lag = functools.partial(run_lag, team, "large", patience=900)
        cold = lag("cold", 0)
        cache = {"spec": {"session": {"cache": {"keyFiles": ["requirements.txt"]}}}}
        team.kube.patch("Automation", "large", team.namespace, cache)
        filling, lags = lag("filling", 0), []
        for number in range(WARM_ROUNDS):
            repository.api("POST", f"/contents/new-{number}", {"content": "bmV3Cg=="})
            lags.append(lag(f"warm {number}", number / WARM_ROUNDS))
    warm = statistics.median(lags)
    return [
        Measurement(
            f"The same, warm: 500 MB of git and {len(requirements)} packages (median of {WARM_ROUNDS})",
            f"{warm:.1f} s, {cold / warm:.1f} times quicker; {filling:.1f} s when it fills the cache",
            f"With no cache: {cold:.1f} s",
            "At least 5 times quicker",
            cold >= 5 * warm,
        )
    ]
