"""What an apply step has done so far."""

from dataclasses import dataclass, field

from agentrota.api.changes import Branch, FileGroup, PullRequest, format_indexes
from agentrota.api.conflicts import ConflictReport
from agentrota.api.step_outcomes import ApplyOutcome, ApplyResult
from agentrota.api.text import clip
from agentrota.diff.text import listed
from agentrota.runner.apply.clone import Clone
from agentrota.runner.apply.plan import Plan


@dataclass
class Report:
    files: list[FileGroup] = field(default_factory=list)
    pull_requests: list[PullRequest] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)
    commit: str | None = None
    conflicts: ConflictReport | None = None
    pushes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def applied(self, clone: Clone, plan: Plan, pushed: str | None) -> None:
        """`pushed` is None if the branch had these changes already."""
        group = FileGroup(state="Applied", diff="", indexes="", commit=pushed or clone.head)
        self._add(group, clone, plan)
        if pushed:
            self.commit = pushed
            self.pushes.append(f"{pushed[:12]} to {clone.branch} of {clone.name}")

    def proposed(self, clone: Clone, plan: Plan, number: int, url: str, tip: str) -> None:
        if any(each.url == url for each in self.pull_requests):
            return
        self.branches = [each for each in self.branches if each.repository != clone.name]
        self._add(FileGroup(state="Proposed", diff="", indexes="", commit=tip, url=url), clone, plan)
        self.pull_requests.append(PullRequest(repository=clone.name, number=number, url=url))

    def warn(self, url: str, text: str) -> None:
        """Notes something that the forge refused for a pull request that is open all the same."""
        self.pull_requests = [
            each.but(warning=clip(f"{each.warning or ''} {text}".strip(), 2000)) if each.url == url else each
            for each in self.pull_requests
        ]

    def pushed_branch(self, clone: Clone, branch: str, tip: str) -> None:
        """It counts as left behind until it has its pull request."""
        others = [each for each in self.branches if each.repository != clone.name]
        self.branches = [*others, Branch(repository=clone.name, branch=branch, commit=tip)]

    def outcome(self, result: ApplyResult, cause: str = "") -> ApplyOutcome:
        urls = [each.url for each in self.pull_requests if each.state == "Open"]
        done = [f"Pushed {listed(self.pushes, 20)}."] * bool(self.pushes) + [
            f"Proposed in {listed(urls, 20)}."
        ] * bool(urls)
        words = " ".join([*done, cause]).strip() or "The branch has these changes already."
        words = " ".join([words, *self.notes])
        return ApplyOutcome(
            result=result,
            message=clip("".join(c if c.isprintable() else " " for c in words), 4000),
            commit=self.commit,
            files=self.files,
            pull_requests=self.pull_requests,
            branches=self.branches,
        )

    def _add(self, group: FileGroup, clone: Clone, plan: Plan) -> None:
        self.files += [
            group.but(diff=step, indexes=format_indexes(indexes), repository=clone.name, branch=clone.branch)
            for step, indexes in plan.indexes.items()
            if indexes
        ]
