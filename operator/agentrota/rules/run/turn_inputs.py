"""What starts a follow-up turn, and what that turn is told.

People's messages are in spec.messages, which only people write. Everything else, such as a failed check or a
review on a pull request, is a `TurnInput` that the operator keeps in status. So an input never counts against
the limit on messages, and the agent never takes it for a person's words.
"""

from agentrota.api.phases import CLOSED
from agentrota.api.progress import MAX_INPUT_BYTES, MAX_INPUTS, InputKind, TurnInput
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.api.text import last_bytes


def add(
    status: RunStatus,
    kind: InputKind,
    text: str = "",
    *,
    rebase: bool = False,
    pull_request: str | None = None,
) -> RunStatus:
    """Queues an input, which starts a turn as a message would. Of a long text, the end is kept.

    Record that its cause is handled in the same status, so that a crash neither loses nor repeats it.
    """
    queued = [
        *(status.progress.turn.next_inputs or ()),
        _input(kind, text, rebase).but(pull_request=pull_request),
    ]
    return status.with_turn(next_inputs=queued[-MAX_INPUTS:])


def keep_for_next_turn(status: RunStatus, kind: InputKind, text: str) -> RunStatus:
    """Adds an input that starts no turn. A turn that something else starts is told it."""
    return status.with_turn(inputs=[*(status.progress.turn.inputs or ()), _input(kind, text)][-MAX_INPUTS:])


def _input(kind: InputKind, text: str, rebase: bool = False) -> TurnInput:
    return TurnInput(kind=kind, text=last_bytes(text, MAX_INPUT_BYTES), rebase=rebase or None)


def without_stale(status: RunStatus) -> RunStatus:
    """Drops the waiting inputs about a pull request that has ended, or that another run has taken over."""
    pulls = (status.changes and status.changes.pull_requests) or ()
    valid = {None, *(each.url for each in pulls if each.state == "Open")}
    kept = [each for each in status.progress.turn.next_inputs or () if each.pull_request in valid]
    return status.with_turn(next_inputs=kept or None)


def has_unread(run: Run) -> bool:
    """Whether a message or an input waits for a turn. While spec.stop is set, none starts one."""
    turn = run.status.progress.turn
    return bool(run.spec.standing_messages(turn.messages_read) or turn.next_inputs) and not run.spec.stop


def withdrawable(run: Run) -> list[int]:
    """The places of the messages that can still be kept from the agent.

    A run that has ended may have some from a turn whose agent never started.
    """
    turn = run.status.progress.turn
    first = turn.first_message if run.status.phase in CLOSED else turn.messages_read
    return list(run.spec.standing_messages(first))


def has_nothing_to_tell(run: Run) -> bool:
    """Whether the messages of a follow-up were all withdrawn, and its inputs have lapsed."""
    return bool(run.status.turn and not (run.status.progress.turn.resumes or has_unread(run)))


def hand_over(run: Run) -> RunStatus:
    """Gives every waiting message and input to the turn that is about to start."""
    turn = run.status.progress.turn
    inputs = [*(turn.inputs or ()), *(turn.next_inputs or ())][-MAX_INPUTS:]
    return run.status.with_turn(messages_read=len(run.spec.messages), inputs=inputs or None, next_inputs=None)


def mark_received(status: RunStatus) -> RunStatus:
    """An agent has had this turn's messages and inputs, so the next turn does not repeat them."""
    return status.with_turn(first_message=status.progress.turn.messages_read, inputs=None)


def asks_for_rebase(run: Run, first_message: int) -> bool:
    """Whether a message from that place on, or an input that no agent has had, asks for a rebase."""
    turn = run.status.progress.turn
    inputs = (*(turn.inputs or ()), *(turn.next_inputs or ()))
    return any(each.rebase for each in run.spec.standing_messages(first_message).values()) or any(
        each.rebase for each in inputs
    )
