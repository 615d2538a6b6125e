"""The status of an Automation, which only the operator writes."""

from pydantic import Field

from agentrota.api.base import ATOMIC, Conditions, Model, Time
from agentrota.api.names import LEDGER_FORMAT
from agentrota.api.phases import ChangesState, Phase, TriggerType


class HistoryEntry(Model):
    run: str
    """The AutomationRun's name."""
    trigger: TriggerType
    """What started it."""
    subject: str | None = None
    """The card, pull request or issue."""
    phase: Phase
    """How it ended."""
    reason: str | None = None
    """Why."""
    start_time: Time
    """When it started, or was refused."""
    duration: str | None = None
    """How long it took."""
    working_time: str | None = None
    """How much of that it was at work, if it also waited for a person or a session."""
    cost_usd: float | None = None
    """What it cost."""
    changes: ChangesState | None = None
    """Where its changes stand."""
    delivered: list[str] | None = None
    """The channels that got its result."""


class Counted(Model):
    cost_usd: float = 0
    """The part of the run's cost that is in the day's sum."""
    turn: int = 0
    """Its last turn that is in the count of failures."""


class Ledger(Model):
    format: int = LEDGER_FORMAT
    """The ledger's format version."""
    active_since: Time | None = None
    """When the Automation was created or resumed. Nothing from before starts a run. Unset while suspended."""
    resumed_at: Time | None = None
    """When it was last resumed, if the object showed that. A trigger from before is skipped."""
    spec_hash: str | None = None
    """A hash of the spec without suspend. It tells a pause and a resume from two other edits."""
    schedule: str | None = None
    """A hash of the present schedule."""
    schedule_since: Time | None = None
    """When that schedule took effect."""
    run_requested: str | None = None
    """A hash of the last value of the run-requested annotation that was acted on."""
    requests: int = 0
    """How many times that value has changed."""
    day: str | None = None
    """The day that spentUSD is for."""
    spent_usd: float = 0
    """That day's cost so far."""
    failures: int = 0
    """Failed runs in a row."""
    generation: int = 0
    """The generation that those failures belong to."""
    counted: dict[str, Counted] = {}
    """What has been counted of each run that still exists."""
    rejected_diffs: dict[str, int] = {}
    """The hashes of pruned runs' diffs that a person closed or discarded, and when to forget each."""
    pruned: dict[str, int] = {}
    """The ends of the names of pruned runs whose trigger could come again, and when to forget each."""
    pruned_through: Time | None = None
    """The latest due time whose run was pruned."""
    cooldowns: dict[str, int] = {}
    """Hashes of the subjects of pruned runs, and when the cooldown of each ends."""


class BoardStatus(Model):
    key: str
    """Which board and column this is."""
    since: Time | None = None
    """When it was first read."""
    sequence: int = 0
    """Counts changes to the column, so that a card that returns gets a new run."""
    cards: dict[str, int] = {}
    """The cards seen in the column."""
    noted: dict[str, str] = {}
    """Cards that came back and started nothing, with when their column was set."""


class FilesStatus(Model):
    key: str
    """Which repository, branch and paths this is."""
    commit: str
    """The last commit that was read."""
    sequence: int = 0
    """Counts the branch's moves, so that a commit that returns gets a new run."""
    since: Time | None = None
    """When it was first read."""


class AutomationStatus(Model):
    observed_generation: int = Field(default=-1, json_schema_extra={"x-default": -1})
    """The generation that this status describes."""
    conditions: Conditions = []
    """Ready: it can run as written. Stalled: it cannot. Limited: a limit holds runs back."""
    schedule_description: str | None = None
    """The schedule in words."""
    next_run_time: Time | None = None
    """The next due time."""
    last_schedule_time: Time | None = None
    """The last due time that got a run."""
    active_runs: list[str] = []
    """The open runs."""
    history: list[HistoryEntry] = []
    """Closed runs, newest first."""
    webhook_url: str | None = None
    """The webhook's URL, without its token. Only a path where the install has no publicURL."""
    webhook_fingerprint: str | None = None
    """The start of the hash of the webhook's token."""
    boards: list[BoardStatus] = []
    """What was last seen on each board."""
    files: list[FilesStatus] = []
    """What was last seen on each watched branch."""
    ledger: Ledger = Field(default_factory=Ledger, json_schema_extra=ATOMIC)
    """The operator's bookkeeping: what must outlive a pruned run."""
