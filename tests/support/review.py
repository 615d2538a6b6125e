"""One run, taken through turns and decisions by the product's own rules, assignments and steps.

git and the git host are real. Only Kubernetes is left out, so that a step takes a fraction of a second.
"""

import asyncio
import base64
import itertools
import tempfile
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

from agentrota.api import names, phases
from agentrota.api.base import now
from agentrota.api.changes import Branch
from agentrota.api.install import Install
from agentrota.api.run import Decision, Message, Run
from agentrota.api.step_outcomes import CheckoutOutcome, TurnOutcome
from agentrota.clients.records import Place, Store
from agentrota.diff import read
from agentrota.gateway.steps.assignments import assignment_for
from agentrota.gateway.steps.identity import CallingStep
from agentrota.gateway.tls.authority import Authority
from agentrota.integrations.agents.conversation import Redactor
from agentrota.rules.run import applying, lifecycle, recording, review
from agentrota.runner.apply.main import carry_out
from agentrota.runner.apply.report import Report
from agentrota.runner.turn.turn_changes import TurnChanges
from tests.support.worktrees import LocalVolume, git, put

NAMES = ("api", "web")
_numbers = itertools.count(1)


class _Secrets:
    """An API server that has one Secret and nothing else."""

    def __init__(self, values):
        self.values = values

    async def get(self, *_):
        return {
            "data": {key: base64.b64encode(value.encode()).decode() for key, value in self.values.items()}
        }

    async def find(self, kind, *_):
        return await self.get() if kind.plural == "secrets" else None


class ReviewedRun:
    def __init__(self, folder: Path, *repositories, mode="Review"):
        name = f"nightly-{next(_numbers)}"
        self.folder, self.repositories = folder / name, dict(zip(NAMES, repositories, strict=False))
        listed = [
            {"name": key, "url": each.url, "secretRef": {"name": "git"}, "forge": "GitHub"}
            for key, each in self.repositories.items()
        ]
        settings = {"prompt": "Work.", "repositories": listed, "changes": {"mode": mode}}
        self.run = Run.model_validate(
            {
                "metadata": {"name": name, "namespace": "team", "uid": f"uid-{name}"},
                "spec": {"automationRef": {"name": "nightly"}},
                "status": {"phase": "Queued", "settings": settings},
            }
        )
        self.secret = repositories[0].host.https_secret()
        install = Install(record_store=f"file://{self.folder}/records")
        self.store, self.place = Store(install.record_store, install.outbound), Place("team", f"uid-{name}")
        self._context = SimpleNamespace(
            install=install,
            client=_Secrets(self.secret),
            store=self.store,
            keyring=SimpleNamespace(authorities=[Authority.create(now())]),
            http=lambda _: None,
        )
        self.volume: LocalVolume | None = None
        self.secrets: list[tuple[str, bytes]] = []
        self.now = now()

    @property
    def status(self):
        return self.run.status

    @status.setter
    def status(self, status):
        before, after = (
            phases.RunState(each.phase, each.reason, each.changes and each.changes.state)
            for each in (self.status, status)
        )
        assert phases.violation(before, after) is None
        # Through JSON, as the API server would keep it.
        self.run = Run.model_validate(self.run.but(status=status).dump())

    @property
    def changes(self):
        return self.status.changes

    @property
    def work(self):
        return self.volume.layout.working_folder(list(self.repositories))

    def files(self):
        return read(self.record(self.changes.step)).files if self.changes.file_count else []

    def states(self):
        return {file.name: state for file, state in zip(self.files(), self.changes.states(), strict=True)}

    def record(self, step, name="changes"):
        return asyncio.run(self.store.read(self.place, step, name))

    def turn(self, files=None, *, result="Done", act=None, rebase=None, settle=True):
        """`act` gets the working folder. `self.prompt` is what the agent was told."""
        if self.status.turn:
            self._append("messages", Message(text="Go on.", rebase=rebase))
            self.read_pull_requests()
        assert not review.holds_back_turn(self.run)
        self.status = lifecycle.without_session(self.run, self.now)
        self.status = lifecycle.begin(self.run, self.now, has_volume=self.volume is not None)
        if self.status.phase == "Preparing":
            self._check_out()
        key = self.status.progress.active_step.key
        assignment = self._assignment(key)
        self.prompt = assignment.prompt
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            step = TurnChanges(
                assignment, _Records(self, key), self.volume.layout, Path(scratch), Redactor([]), self.secrets
            )
            step.prepare()
            put(self.work, files or {})
            if act:
                act(self.work)
            outcome = step.record(TurnOutcome(result=result))
        stored = asyncio.run(self.store.find(self.place, key, "changes"))
        status = self.status.with_turn(
            ended=[*self.status.progress.turn.ended, key], first_message=len(self.run.spec.messages)
        )
        status = recording.after_turn(status, key, outcome, stored and stored.digest, self.now)
        if result == "Question":
            self.status = lifecycle.wait(status, "Question", "", self.now + timedelta(days=7), self.now)
        elif result == "Done":
            self.status = lifecycle.succeed(status, self.now)
        else:
            self.status = lifecycle.close(status, lifecycle.failure(result, "It broke."), self.now)
        if settle:
            self.settle()
        return self

    def apply(self, *files, **fields):
        return self.decide(action="Apply", **({"files": list(files)} if files else {"all": True}), **fields)

    def discard(self):
        return self.decide(action="Discard")

    def decide(self, **fields):
        """Returns what became of the decision, or None while it waits."""
        place = len(self.run.spec.decisions)
        self._append("decisions", Decision(digest=self.changes.digest, by="dev@example.com", **fields))
        self.settle()
        return self.status.decisions[place] if place < len(self.status.decisions) else None

    def read_pull_requests(self):
        if review.open_pull_requests(self.changes):
            states = [
                each.but(state=self.repositories[each.repository].pulls[each.number - 1]["state"].title())
                for each in self.changes.pull_requests
            ]
            status = applying.after_reading(self.status, states, self.now)
            self.status = status.with_follow_on(pull_requests_read=len(self.run.spec.messages))
            self.settle()

    def wait(self, **span):
        self.now += timedelta(**span)
        self.settle()

    def settle(self):
        for _ in range(20):
            before = self.status
            if before.progress.applying:
                self.status = applying.after_apply(before, before.changes, self._apply_step(), self.now)
            else:
                self.status = review.decide(self.run, self.now)
            if self.status == before:
                break
        else:
            raise AssertionError("The run does not come to rest.")
        if self.status.phase != "Waiting" and not self.changes.needs_volume:
            self.volume = None

    def _apply_step(self):
        assignment, self.report = (
            self._assignment(names.apply_key(self.status.progress.apply.number)),
            Report(),
        )
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            return carry_out(assignment, self.record, Path(scratch), self.report)

    def _check_out(self):
        key = self.status.progress.active_step.key
        self.volume = LocalVolume(self.folder / key)
        self.volume.layout.steps.mkdir()
        for remote in self._assignment(key).repositories:
            folder = self.volume.layout.work / remote.name
            git(self.folder, "clone", "-q", self.repositories[remote.name].bare, folder)
            git(folder, "checkout", "-q", "-B", self.status.branch, remote.commit or "HEAD")
            self.volume.checked_out(folder, "main")
        outcome = CheckoutOutcome(result="Done", bases=self.volume.bases)
        _Records(self, key).upload("outcome", outcome.model_dump_json().encode())
        branches = [
            Branch(repository=each.name, branch=each.branch, commit=each.commit) for each in outcome.bases
        ]
        self.status = lifecycle.next_attempt(
            self.status.but(repositories=branches).with_worktree(base=key), self.now
        )

    def _assignment(self, key):
        caller = CallingStep(self.place, self.run.metadata.name, key, "pod")
        return asyncio.run(assignment_for(self._context, caller, self.run, self.status.settings))

    def _append(self, field, value):
        spec = self.run.spec
        self.run = self.run.but(spec=spec.but(**{field: [*getattr(spec, field), value]}))


class _Records:
    """A step's view of the gateway."""

    def __init__(self, run: ReviewedRun, key: str):
        self._run, self._key = run, key

    def download(self, step, name, target):
        content = self._run.record(step, name)
        target.write_bytes(content or b"")
        return content is not None

    def upload(self, name, content):
        async def chunks():
            yield content if isinstance(content, bytes) else content.read_bytes()

        asyncio.run(self._run.store.write(self._run.place, self._key, name, chunks()))
