from datetime import UTC, datetime, timedelta

import pytest

from agentrota.api.run_status import RunStatus
from agentrota.api.run_trigger import MAX_TRIGGER_DATA_BYTES
from agentrota.api.triggers import BoardMoves, BoardTrigger
from agentrota.rules.automation.cards import ITEM, BoardSnapshot, Card, column_for, compare

START = datetime(2027, 3, 1, tzinfo=UTC)


def card(name, column="Ready", **more):
    return Card(name, column, **{"key": f"acme/api#{name}", "repository": "acme/api", "set_at": "t1", **more})


class Column:
    def __init__(self, **rule):
        self.rules = [BoardTrigger(board="acme/1", column=" READY", secretRef={"name": "s"}, **rule)]
        self.status, self.starts, self.clock = None, [], START
        self.facts = {"active_since": START, "generation": 1, "moved_out": {}, "room": 100}

    def see(self, *cards, pages=1, earlier=None, crash=False):
        self.clock += timedelta(minutes=1)
        reading = BoardSnapshot(self.clock, ["Ready"], {each.id: each for each in cards}, pages, earlier)
        status, starts = compare(self.rules, self.status, reading, **self.facts)
        self.status = self.status if crash else status
        self.starts += starts
        return [start.trigger.data[ITEM] for start in starts]

    def names(self):
        return {start.identity for start in self.starts}


def test_a_card_runs_when_it_enters_and_again_only_after_it_has_left():
    column = Column()

    assert column.see(card("old")) == []
    assert column.see(card("old"), card("new")) == ["new"]
    steady = column.status
    assert column.see(card("old"), card("new", set_at="t2")) == []
    assert column.status == steady
    assert column.see(card("old"), card("new", "Done")) == []
    assert column.see(card("old"), card("new")) == ["new"]
    assert len(column.names()) == 2


def test_a_crash_before_status_is_written_repeats_the_same_name():
    column = Column(includeExisting=True)

    assert column.see(card("a"), crash=True) == ["a"]
    assert column.see(card("b"), card("a")) == ["b", "a"]
    assert len(column.names()) == 2


def test_a_rule_that_is_put_back_does_not_meet_its_old_names():
    column = Column(includeExisting=True)
    column.see(card("a"))
    column.status, column.facts["generation"] = None, 3
    column.see(card("a"))

    assert len(column.names()) == 2


def test_what_arrived_during_a_pause_is_only_noted():
    column = Column(includeExisting=True)
    column.see()
    column.facts["active_since"] = column.clock + timedelta(seconds=30)

    assert column.see(card("a")) == []
    assert column.see(card("a"), card("b")) == ["b"]


def test_a_card_missed_between_pages_has_not_left():
    column = Column()
    column.see(card("a"), card("b"))

    column.see(pages=2)
    assert column.see(card("a"), pages=2, earlier=[]) == []
    assert column.see(card("a"), card("b"), pages=2, earlier=["a"]) == ["b"]


def test_a_card_that_we_moved_and_someone_put_back_between_readings_runs_again():
    column = Column(includeExisting=True)
    column.see(card("a"))
    column.facts["moved_out"] = {"a": "t1"}

    assert column.see(card("a")) == []
    assert column.see(card("a", set_at="t3")) == ["a"]
    assert len(column.names()) == 2


def test_cards_beyond_the_queue_wait_on_the_board():
    column = Column(includeExisting=True)
    column.facts["room"] = 2
    cards = [card(name) for name in "abc"]

    assert [column.see(*cards) for _ in range(3)] == [["a", "b"], ["c"], []]


def test_other_repositories_and_hidden_cards_start_nothing():
    column = Column(when={"repositories": ["ACME/api"]})
    column.see()

    assert column.see(card("a", repository="acme/web"), card("b", hidden=True), card("c")) == ["c"]


def test_the_longest_card_fits_in_a_run():
    column = Column(includeExisting=True)
    column.see(card("a", body="語" * 65536, title="語" * 1024))

    assert len("".join(column.starts[0].trigger.data.values()).encode()) < MAX_TRIGGER_DATA_BYTES


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ({"phase": "Queued"}, None),
        ({"phase": "Preparing"}, None),
        ({"phase": "Running", "turn": 1}, "doing"),
        ({"phase": "Preparing", "turn": 1}, None),
        ({"phase": "Succeeded", "turn": 1, "progress": {"turn": {"ended": ["turn-1-1"]}}}, "doing"),
        ({"phase": "Succeeded", "turn": 1, "changes": {"state": "PendingReview"}}, "review"),
        ({"phase": "Succeeded", "turn": 1, "changes": {"state": "Proposed"}}, "review"),
        ({"phase": "Running", "turn": 2, "changes": {"state": "PendingReview"}}, "doing"),
        (
            {
                "phase": "Succeeded",
                "turn": 1,
                "changes": {"state": "Applied"},
                "progress": {"followOn": {"cardColumn": "review"}},
            },
            None,
        ),
        ({"phase": "Failed", "changes": {"state": "PendingReview"}}, "blocked"),
        ({"phase": "Skipped"}, None),
    ],
)
def test_where_a_card_belongs(status, expected):
    moves = BoardMoves(started="doing", inReview="review", failed="blocked")

    assert column_for(moves, RunStatus.model_validate(status)) == expected


def test_a_moved_card_that_came_back_in_a_pause_stays_noted():
    column = Column()
    column.see()
    column.facts |= {"active_since": column.clock + timedelta(seconds=30), "moved_out": {"a": "t1"}}

    assert column.see(card("a", set_at="t2")) == []
    steady = column.status
    assert column.see(card("a", set_at="t2")) == [] and column.status == steady
    assert column.see(card("a", set_at="t3")) == ["a"]
