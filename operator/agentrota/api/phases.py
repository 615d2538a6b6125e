"""A run's life cycle: its phases, their reasons and the allowed transitions, and the same for its changes.

The tests check each status write against these tables, and docs/reference/lifecycle.md is generated from
them. The functions that make the transitions are in `rules.run`.
"""

from typing import Literal, NamedTuple

TriggerType = Literal["Manual", "Schedule", "Webhook", "Event", "Card", "Files", "Chain"]

Phase = Literal[
    "Pending",
    "Queued",
    "Preparing",
    "Running",
    "Waiting",
    "Succeeded",
    "Failed",
    "Stopped",
    "Skipped",
    "Missed",
]
# A run in one of these phases holds a session.
WORKING: frozenset[Phase] = frozenset({"Preparing", "Running"})
OPEN: frozenset[Phase] = WORKING | {"Queued", "Waiting"}
CLOSED: frozenset[Phase] = frozenset({"Succeeded", "Failed", "Stopped", "Skipped", "Missed"})

# What each phase and reason means. None is the phase without a reason.
REASONS: dict[Phase, dict[str | None, str]] = {
    "Pending": {None: "Not yet admitted."},
    "Queued": {
        None: "It is about to ask for a session.",
        "Busy": "Another run of its Automation is open.",
        "Full": "Every session is in use.",
        "Cooldown": "It waits for its trigger's cooldown to end.",
    },
    "Preparing": {None: "The checkout, `session.setup` and the precondition run."},
    "Running": {None: "The agent works.", "Checking": "The checks in `verify.checks` run on its changes."},
    "Waiting": {
        "Question": "The agent has asked a question. The run has no pod and no session.",
        "UsageLimit": "The model's account has reached a usage limit.",
        "Idle": "The agent is done, and the run stays open for `session.idleTimeout`.",
    },
    "Succeeded": {None: "The agent finished its work, and its changes passed any checks."},
    "Failed": {
        "InvalidAutomation": "The spec cannot be used, or one of its Secrets is missing.",
        "Unreadable": "A memory refresh found a memory that a later version wrote.",
        "InvalidInput": "An input is missing or wrong, or the subject that a person named cannot be used.",
        "CheckoutFailed": "The clone or `session.setup` failed. The message has the cause.",
        "AgentFailed": "The agent failed. The message has the cause.",
        "ChecksFailed": "A check failed, and the agent's retries or its budget are used up.",
        "PreconditionFailed": "The precondition exited with neither 0 nor 1, or took too long.",
        "ServiceFailed": "One of `session.services` did not start, or its port did not answer.",
        "StartFailed": (
            "No pod started within `session.startTimeout`, for lack of an image, a volume or quota. "
            "An error that waiting cannot fix is reported within a minute."
        ),
        "NotIsolated": "The cluster does not enforce the NetworkPolicy, or another policy allows more.",
        "Timeout": "A step took longer than its limit.",
        "OutOfMemory": "The pod reached its memory limit.",
        "VolumeFull": "The run's volume or the pod's own disk is full.",
        "OverBudget": "A cost limit was reached.",
        "JobLost": "Its Job was deleted, or its pod was evicted ten times in one turn.",
    },
    "Stopped": {
        "Requested": "Someone stopped it.",
        "Unanswered": "Nobody wrote within `session.waitTimeout`.",
        "CardLeft": "Its card left the column while it queued.",
        "Restored": "It was open when the backup that it came from was made.",
    },
    "Skipped": {
        "Busy": "Another run of its Automation was open.",
        "Full": "Every session was in use.",
        "QueueFull": "Its Automation's queue was full.",
        "Suspended": "Its Automation was paused.",
        "Cooldown": "A later event in the same cooldown took its place.",
        "OverBudget": "`limits.costPerDayUSD` was reached.",
        "TooManyFailures": "`limits.consecutiveFailures` was reached.",
        "NoRepository": "The trigger names no repository.",
        "NoMatchingRepository": "The trigger's repository is not one of the Automation's.",
        "NoCard": "The Automation works only on cards, and was started without one.",
        "NothingToReport": "The agent said so, or a memory refresh had nothing to read.",
        "NothingToDo": "The precondition exited with 1.",
        "Stranger": "The event's sender has no write access to a public repository.",
        "NotOwner": "A member tried to run an Automation that is not theirs.",
        "Restored": "It is a copy from a backup, with nothing to bring back.",
        "ChangesPending": "An earlier run's work was undecided, and `changes.whenPending` is `Skip`.",
        "NoPullRequest": "`changes.target` is `Subject`, and the trigger names no pull request.",
        "OwnCommit": "The event is the push of a run's own commit.",
        "OwnLabel": "The event is a label that a run has just added.",
        "Duplicate": "Its trigger has had a run already.",
    },
    "Missed": {"TooLate": "It was later than `gracePeriod`."},
}

_FOLLOW_UP: dict[Phase, str] = {"Queued": "follow-up"}

# The phases that may follow each phase, and when. A run from a backup starts in the phase that was saved.
TRANSITIONS: dict[Phase, dict[Phase, str]] = {
    "Pending": {
        "Queued": "must wait",
        "Preparing": "admitted",
        "Running": "admitted, nothing to prepare",
        "Failed": "invalid spec or input",
        "Stopped": "stopped",
        "Skipped": "not admitted",
        "Missed": "too late",
    },
    "Queued": {
        "Preparing": "gets a session",
        "Running": "gets a session, has its worktree",
        "Succeeded": "the pull request to follow up on has ended",
        "Failed": "invalid spec or over budget",
        "Stopped": "stopped",
        "Skipped": "no longer wanted",
    },
    "Preparing": {"Running": "prepared", "Failed": "error", "Stopped": "stopped", "Skipped": "nothing to do"},
    "Running": {
        "Preparing": "needs a new worktree",
        "Waiting": "question, usage limit or idle",
        "Succeeded": "done",
        "Failed": "error or failed checks",
        "Stopped": "stopped",
        "Skipped": "nothing to report",
    },
    "Waiting": {
        "Queued": "follow-up, or the usage limit ends",
        "Succeeded": "idle time ends",
        "Stopped": "stopped or unanswered",
    },
    "Succeeded": _FOLLOW_UP,
    "Failed": _FOLLOW_UP,
    "Stopped": _FOLLOW_UP,
    "Skipped": _FOLLOW_UP,
    "Missed": {},
}

ChangesState = Literal[
    "NoChanges",
    "PendingReview",
    "Applying",
    "Conflict",
    "PartlyApplied",
    "Applied",
    "Proposed",
    "Discarded",
    "Expired",
    "TooLarge",
    "LeftOut",
    "PushUnconfirmed",
]
# A person can apply or discard these.
REVIEWABLE: frozenset[ChangesState] = frozenset({"PendingReview", "Conflict", "PartlyApplied"})
UNDECIDED: frozenset[ChangesState] = REVIEWABLE | {
    "Applying",
    "Proposed",
    "TooLarge",
    "LeftOut",
    "PushUnconfirmed",
}

CHANGES_STATES: dict[ChangesState, str] = {
    "NoChanges": "The agent changed no file.",
    "PendingReview": "Files wait for a decision, and none is applied.",
    "Applying": "A Job is pushing files.",
    "Conflict": "Some of the chosen files have changed on the branch since the checkout.",
    "PartlyApplied": "Some files are applied, and others wait for a decision.",
    "Applied": "Every file is on the branch.",
    "Proposed": "No file waits for a decision, and some are in an open pull request.",
    "Discarded": "What was not applied was discarded or replaced, or its pull request was closed.",
    "Expired": "Nobody decided within `changes.expireAfter`.",
    "TooLarge": "No diff could be recorded, so the worktree is kept.",
    "LeftOut": "All of the agent's work is outside the diff, such as on another branch.",
    "PushUnconfirmed": "A push may have landed, and the branch cannot be read yet.",
}

# The end of a turn records a new diff, which starts in one of these states.
AFTER_A_TURN: tuple[ChangesState, ...] = ("NoChanges", "PendingReview", "Proposed", "TooLarge", "LeftOut")

_DROPPED: dict[ChangesState, str] = {"Discarded": "discard or replacement", "Expired": "expiry"}
_DECIDED: dict[ChangesState, str] = {"Applying": "apply", **_DROPPED, "Proposed": "the rest is dropped"}
_PUSHED: dict[ChangesState, str] = {
    "Applied": "all pushed",
    "PartlyApplied": "some pushed",
    "Proposed": "pull request opened",
    "PendingReview": "files remain",
    "Conflict": "branch changed",
    "Discarded": "pull request closed",
}

# The states that may follow each state while the diff stays the same, and when.
CHANGES_TRANSITIONS: dict[ChangesState, dict[ChangesState, str]] = {
    "NoChanges": {},
    "PendingReview": {**_DECIDED, "PartlyApplied": "pull request merged"},
    "Applying": {**_PUSHED, "PushUnconfirmed": "no answer"},
    "Conflict": _DECIDED,
    "PartlyApplied": _DECIDED,
    "Applied": {},
    "Proposed": {"Applied": "merged", "Discarded": "closed", "Applying": "update"},
    "Discarded": {},
    "Expired": {},
    "TooLarge": _DROPPED,
    "LeftOut": _DROPPED,
    "PushUnconfirmed": {**_PUSHED, "Expired": "expiry"},
}


class RunState(NamedTuple):
    """The part of a run's status that the tables are about."""

    phase: Phase = "Pending"
    reason: str | None = None
    changes: ChangesState | None = None


def violation(before: RunState, after: RunState) -> str | None:
    """Says why the tables do not allow a status write, or returns None if they do."""
    if after.reason not in REASONS[after.phase]:
        return f"{after.phase} has no reason {after.reason}."
    if after.phase != before.phase and after.phase not in TRANSITIONS[before.phase]:
        return f"{after.phase} cannot follow {before.phase}."
    allowed = {before.changes, *(CHANGES_TRANSITIONS[before.changes] if before.changes else ())}
    if before.phase in WORKING:
        allowed.update(AFTER_A_TURN)
    if after.changes not in allowed:
        return f"The changes cannot go from {before.changes} to {after.changes} in phase {before.phase}."
    return None
