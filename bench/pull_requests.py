"""How many requests an hour it takes to follow 500 open pull requests that do not change."""

import asyncio
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

from agentrota.api.base import now, stamp
from agentrota.api.install import Install
from agentrota.api.remote import GitCredential, Remote
from agentrota.api.run import Run
from agentrota.clients.outbound import outbound_client
from agentrota.controller.pull_requests import PullRequestReader
from bench.report import Measurement
from tests.support.forges import Host, Hosted

COUNT, QUOTA = 500, 5000


def measure(folder: Path) -> Iterator[Measurement]:
    with Host(folder) as host:
        requests, counted, unpaced = asyncio.run(_follow(host, host.repository()))
    yield Measurement(
        f"Following {COUNT} unchanged pull requests, with CI, reviews and conflicts",
        f"{requests:,.0f} requests an hour, {counted:,.0f} of them not answered 304",
        f"{unpaced:,} when each is read once a minute",
        f"At most {QUOTA:,}",
        requests <= QUOTA,
    )


async def _follow(host: Host, repository: Hosted) -> tuple[float, float, int]:
    """Reads each twice. The second reading's requests and its interval give the hourly figures."""

    async def remote(*_: object, **__: object) -> Remote:
        credential = GitCredential(password=host.token)
        return Remote(name="api", url=repository.url, forge="GitHub", credential=credential)

    runs = [_run(repository, number) for number in range(1, COUNT + 1)]
    requests = counted = 0.0
    async with outbound_client(Install()) as http:
        reader = PullRequestReader(http, SimpleNamespace(remote=remote))
        for measured in (False, True):
            host.statuses.clear()
            for run in runs:
                start, urls = len(host.statuses), [run.status.changes.pull_requests[0].url]
                reading = await reader.read(run, urls, None, awaited=False)
                times = measured * timedelta(hours=1) / max(reading.least_interval, timedelta(minutes=1))
                requests += times * len(host.statuses[start:])
                counted += times * sum(status != 304 for status in host.statuses[start:])
    return requests, counted, 60 * len(host.statuses)


def _run(repository: Hosted, number: int) -> Run:
    repository.add_pull(f"branch-{number}")["updated_at"] = stamp(now() - timedelta(days=1))
    follow_up = {"ci": True, "reviews": True, "conflicts": True}
    settings = {
        "prompt": "Work.",
        "repositories": [{"name": "api", "url": repository.url}],
        "changes": {"pullRequest": {"followUp": follow_up}},
    }
    pull = {"repository": "api", "number": number, "url": f"{repository.url}/pull/{number}"}
    status = {"settings": settings, "changes": {"state": "Proposed", "pullRequests": [pull]}}
    return Run.model_validate({"metadata": {}, "spec": {"automationRef": {"name": "a"}}, "status": status})
