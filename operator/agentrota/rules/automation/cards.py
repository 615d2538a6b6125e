"""Decides which cards have entered or left a column, and which column a run's card should be in."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from agentrota.api.automation_status import BoardStatus
from agentrota.api.names import short_hash
from agentrota.api.outputs import AWAITING_PERSON
from agentrota.api.phases import UNDECIDED
from agentrota.api.run_status import RunStatus
from agentrota.api.run_trigger import Trigger
from agentrota.api.text import clip
from agentrota.api.triggers import BoardMoves, BoardTrigger

# What a card's run keeps in trigger.data beside the placeholders.
BOARD, ITEM, SET_AT = "card.board", "card.item", "card.setAt"


@dataclass(frozen=True, slots=True)
class Card:
    id: str
    column: str = ""
    set_at: str = ""  # when its column was last set
    hidden: bool = False  # the token may not see what it is
    key: str = ""
    title: str = ""
    url: str = ""
    repository: str = ""
    body: str = ""
    pull_request: int | None = None
    base_branch: str = ""


@dataclass(frozen=True)
class BoardSnapshot:
    """All cards of a board at one time. A read that failed or missed a page never becomes a snapshot."""

    started: datetime
    columns: Sequence[str]
    cards: Mapping[str, Card]
    pages: int = 1
    earlier: Collection[str] | None = None  # the cards of the reading before

    def has_left(self, card_id: str, column: str) -> bool:
        if card := self.cards.get(card_id):
            return not same(card.column, column)
        # A card that is dragged while the pages are read can be on none of them, so it must be missing twice
        # in a row.
        return self.pages == 1 or (self.earlier is not None and card_id not in self.earlier)


@dataclass(frozen=True)
class CardStart:
    trigger: Trigger
    identity: str


def same(one: str, other: str) -> bool:
    return one.casefold().split() == other.casefold().split()


def key_of(rule: BoardTrigger) -> str:
    """Rules on one column share a key, and so a card never starts two runs of one Automation."""
    column = " ".join(rule.column.casefold().split())
    return f"{rule.board.strip().lower()}/{short_hash(rule.api_url.rstrip('/'), column, length=8)}"


def rule_for(rules: Sequence[BoardTrigger], key: str, repository: str) -> BoardTrigger | None:
    for rule in rules:
        wanted = rule.when.repositories
        if key_of(rule) == key and (not wanted or any(same(name, repository) for name in wanted)):
            return rule
    return None


def compare(
    rules: Sequence[BoardTrigger],
    before: BoardStatus | None,
    reading: BoardSnapshot,
    *,
    active_since: datetime,
    generation: int,
    moved_out: Mapping[str, str],
    room: int,
) -> tuple[BoardStatus, list[CardStart]]:
    """Returns the status to store and the runs to create first. All of `rules` have the same key.

    A run's identity depends only on `before`, so a crash before status is written repeats the same names.
    `moved_out` gives, for cards that their latest run has moved, when their column had been set. Cards beyond
    `room` are left out of the status and start later, instead of being lost to a full queue.
    """
    key, column = key_of(rules[0]), rules[0].column
    # Starting from the generation keeps a rule that was removed and added again from reusing its old run
    # names.
    state = before or BoardStatus(key=key, sequence=generation * 10**9)
    first = state.since is None or state.since < active_since
    known = {card: entry for card, entry in state.cards.items() if not reading.has_left(card, column)}
    noted = {card: set_at for card, set_at in state.noted.items() if card in known}
    starts: list[CardStart] = []
    for card in reading.cards.values():
        if not same(card.column, column):
            continue
        # We moved it away, and someone put it back before any reading saw it gone.
        returned = moved_out.get(card.id, card.set_at) != card.set_at
        returned = returned and noted.get(card.id) != card.set_at
        if card.id in known and not returned:
            continue
        rule = rule_for(rules, key, card.repository)
        only_noted = first and not (before is None and rule and rule.include_existing)
        if not only_noted and (card.hidden or (rule and len(starts) >= room)):
            continue
        if rule and not only_noted:
            starts.append(CardStart(_trigger(key, card), f"{key}/{card.id}/{state.sequence}"))
        elif returned:
            noted[card.id] = card.set_at
        known[card.id] = state.sequence
    after = BoardStatus(
        key=key,
        since=reading.started.replace(microsecond=0) if first else state.since,
        sequence=state.sequence + (known != state.cards),
        cards=known,
        noted=noted,
    )
    return after, starts


def _trigger(key: str, card: Card) -> Trigger:
    return Trigger(
        type="Card",
        subject=card.key,
        url=card.url or None,
        repository=card.repository or None,
        pull_request=card.pull_request,
        base_branch=card.base_branch or None,
        data={
            "item.key": card.key,
            "item.title": clip(card.title, 2048),
            "item.url": card.url,
            "item.repo": card.repository,
            "item.status": card.column,
            "item.body": clip(card.body, 26 * 1024),
            BOARD: key,
            ITEM: card.id,
            SET_AT: card.set_at,
        },
    )


def column_for(moves: BoardMoves, status: RunStatus) -> str | None:
    """Returns the column that the card should be in now, or None to leave it where it is."""
    if status.phase == "Failed":
        return moves.failed
    undecided = (status.changes and status.changes.state in UNDECIDED) or any(
        each.state in AWAITING_PERSON for each in status.outputs or ()
    )
    if status.phase != "Running" and undecided and moves.in_review:
        return moves.in_review
    # A session so short that it was never seen running has still started.
    if status.phase == "Running" or (
        status.progress.turn.ended and status.progress.follow_on.card_column is None
    ):
        return moves.started
    return None
