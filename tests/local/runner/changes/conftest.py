import itertools
import tempfile
from pathlib import Path

import pytest

from agentrota import diff
from agentrota.api.assignments import ApplyAssignment
from agentrota.api.remote import GitCredential, Remote
from agentrota.runner.apply.main import carry_out
from agentrota.runner.apply.report import Report
from tests.support.forges import Host
from tests.support.worktrees import LocalVolume, put

_numbers = itertools.count(1)


class ApplyRun:
    """A run's worktrees and records, with the operator's part in handing them to an apply Job."""

    def __init__(self, folder, *repositories, secret=None, **settings):
        self.name = f"nightly-{next(_numbers)}"
        self.branch = f"agentrota/{self.name}"
        self.volume = LocalVolume(folder / self.name)
        self.settings = settings
        self.records, self.decided, self.pull_requests, self.remotes = {}, [], [], []
        for name, repository in zip(("api", "web"), repositories, strict=False):
            self.volume.clone(repository, name)
            server = repository.host if hasattr(repository, "host") else repository.gitea
            url = repository.ssh_url if secret and "identity" in secret else repository.url
            credential = GitCredential(**(secret or server.https_secret()))
            commit = self.volume.bases[-1].commit
            self.remotes.append(
                Remote(name=name, url=url, branch="main", commit=commit, credential=credential)
            )
        self.folder = self.volume.layout.working_folder([remote.name for remote in self.remotes])

    def turn(self, files=None, record=None):
        put(self.folder, files or {})
        self.step = f"turn-{len(self.records) + 1}-1"
        self.records[self.step] = record or self.volume.record()
        return self

    def assignment(self, *files, **fields):
        usual = {
            "identity": f"uid/apply-{next(_numbers)}",
            "namespace": "team",
            "automation": "nightly",
            "run": self.name,
            "branch": self.branch,
            "repositories": self.remotes,
            "diff": self.step,
            "digest": diff.digest(self.records[self.step]),
            "files": list(files) or None,
            "decided": self.decided,
            "by": "dev@example.com",
            "pull_requests": self.pull_requests,
            "result": "Tidy the docs.\n\nDetails follow.",
        }
        return ApplyAssignment(**usual | self.settings | fields)

    def carry_out(self, assignment):
        self.report = Report()
        with tempfile.TemporaryDirectory(dir=self.volume.layout.root) as folder:
            return carry_out(assignment, lambda step, _: self.records.get(step), Path(folder), self.report)

    def apply(self, *files, **fields):
        outcome = self.carry_out(self.assignment(*files, **fields))
        updated = {each.url for each in outcome.pull_requests}
        self.decided = [*(each for each in self.decided if each.url not in updated), *outcome.files]
        self.pull_requests = outcome.pull_requests or self.pull_requests
        return outcome

    def propose(self, *files, **fields):
        return self.apply(*files, pull_request=True, **fields)

    def merged(self):
        self.decided = [each.but(state="Applied") for each in self.decided]


@pytest.fixture
def start(tmp_path):
    return lambda *repositories, **settings: ApplyRun(tmp_path, *repositories, **settings)


@pytest.fixture(scope="session")
def github(tmp_path_factory):
    with Host(tmp_path_factory.mktemp("github")) as host:
        yield host


@pytest.fixture(scope="session")
def gitlab(tmp_path_factory):
    with Host(tmp_path_factory.mktemp("gitlab"), "GitLab") as host:
        yield host
