"""The table of steps. A step is one Job of a run, and its key, such as turn-2-1, starts with its name.

A step is isolated and has no right unless its row grants one. The Job builder, the operator's driver and the
gateway all go by this table.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from agentrota.api import names
from agentrota.api.run_status import RunStatus
from agentrota.api.steps import RecordName


@dataclass(frozen=True)
class Step:
    name: names.StepName
    command: str
    """The runner's command that carries it out."""
    outcome: str
    """The `step` of the outcome that it must upload."""
    latest: Callable[[RunStatus], list[int]]
    """The numbers in the key of the last such step that a run has begun."""
    volume: Literal["Worktree", "Checks"] | None = None
    """The claim that it mounts: the agent's, or one that no agent has touched. None is an empty folder."""
    network: Literal["session", "checkout", "apply"] = "session"
    """Its pod's step label, by which NetworkPolicies select it. Only `session` is isolated."""
    git_credential: Literal["Read", "Write"] | None = None
    model: bool = False
    """Whether it may use the model and the tool servers."""
    records: tuple[RecordName, ...] = ()
    """What it may upload besides its outcome."""
    untrusted: bool = False
    """Whether the agent or the repository's code runs in it, in the Automation's image and with its URLs."""
    setup: bool = False
    """Whether session.setup follows in the same pod, in a container with no credential."""
    cache: Literal["Read", "Write"] | None = None
    """Its access to the Automation's snapshots. Write includes Read."""
    services: bool = False
    """Whether session.services run beside it."""
    repeatable: bool = False
    """Whether running it twice does no harm. Its Job then retries, and is created again if it is lost."""

    @property
    def isolated(self) -> bool:
        return self.network == "session"


CHECKOUT = Step(
    "checkout",
    command="checkout",
    outcome="checkout",
    latest=lambda status: [status.progress.worktree.checkout],
    volume="Worktree",
    network="checkout",
    git_credential="Read",
    setup=True,
    cache="Write",
)
PRECONDITION = Step(
    "precondition",
    command="checks",
    outcome="checks",
    latest=lambda status: [status.progress.checks.number],
    volume="Worktree",
    records=("output",),
    untrusted=True,
    services=True,
)
TURN = Step(
    "turn",
    command="turn",
    outcome="session",
    latest=lambda status: [status.turn, status.progress.turn.attempt],
    volume="Worktree",
    model=True,
    records=("conversation", "result", "state", "changes", "secrets", "attachments"),
    untrusted=True,
    services=True,
)
# An attempt of a turn that starts no agent, and only records what a dead pod left.
SALVAGE = replace(TURN, model=False, untrusted=False, services=False)
FRESH_CHECKOUT = replace(
    CHECKOUT, name="fresh-checkout", latest=PRECONDITION.latest, volume="Checks", cache="Read"
)
CHECKS = replace(
    PRECONDITION,
    name="checks",
    latest=lambda status: [status.turn, status.progress.checks.number],
    volume="Checks",
)
# It never sees the worktree, whose .git is the agent's.
APPLY = Step(
    "apply",
    command="apply",
    outcome="apply",
    latest=lambda status: [status.progress.apply.number],
    network="apply",
    git_credential="Write",
    records=("conflicts",),
    repeatable=True,
)

STEPS = {step.name: step for step in (CHECKOUT, PRECONDITION, TURN, FRESH_CHECKOUT, CHECKS, APPLY)}


def step_of(key: str, status: RunStatus | None = None) -> Step:
    """Returns the row for a step's key. Only the run's status tells a salvage from a turn."""
    step = STEPS[names.step_name(key)]
    return SALVAGE if step is TURN and status and status.progress.active_step.salvage else step


def has_begun(status: RunStatus, key: str) -> bool:
    """Whether the status shows that this step has been started."""
    return [int(number) for number in re.findall(r"\d+", key)] <= step_of(key).latest(status)


def claim_name(status: RunStatus, key: str) -> str | None:
    """The PersistentVolumeClaim that the step mounts."""
    match step_of(key).volume:
        case "Worktree":
            return status.progress.worktree.volume
        case "Checks":
            return status.progress.checks.volumes[-1]
    return None
