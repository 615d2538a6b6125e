import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentrota.api.run import Run
from agentrota.api.run_trigger import Trigger
from agentrota.prompt import MAX_MEMORY_BYTES
from agentrota.rules.automation.memory import ANNOTATION, is_news, merge, notes, refreshed_at

AT = datetime(2027, 3, 1, 4, tzinfo=UTC)


def refresh(config_map, edits, identity="one", at=AT):
    return merge(config_map, "team", f"Done.\n\n```memory\n{json.dumps(edits)}\n```\n", identity, at)


def test_a_refresh_adds_updates_and_removes():
    first, _ = refresh(None, {"a": "1", "b": "2", "same": "3"})
    assert first["metadata"]["name"] == "agentrota-memory"
    edits = {"a": "one", "b": None, "same": "3", "c": "x", "d": "y", "never-was": None}
    second, report = refresh(first, edits, "two", AT + timedelta(days=1))
    assert report == "2 added, 1 updated, 1 removed"
    assert second["data"] == {"a": "one", "same": "3", "c": "x", "d": "y"}
    assert (refreshed_at(None), refreshed_at(second)) == (None, AT + timedelta(days=1))


def test_merging_again_changes_nothing_and_reports_the_same():
    first, report = refresh(None, {"a": "1"})
    second, _ = refresh(first, {"a": "2"}, "two")
    assert refresh(second, {"a": "1"}) == (second, report)


@pytest.mark.parametrize("wanted", ["the agent's", None])
def test_what_a_person_wrote_changed_or_deleted_stays_so(wanted):
    kept, _ = refresh(None, {"changed": "1", "deleted": "2"})
    kept["data"] = mine = {"changed": "mine", "README": "mine too"}
    for identity in ("two", "three"):
        kept, report = refresh(kept, dict.fromkeys(["changed", "deleted", "Readme"], wanted), identity)
        assert kept["data"] == mine
        assert report == f"0 added, 0 updated, 0 removed, {3 if wanted else 2} left as a person edited it"


def test_without_its_annotation_every_note_is_a_persons():
    kept, _ = refresh(None, {"a": "1"})
    assert not notes(kept)[0].by_person
    kept["metadata"]["annotations"][ANNOTATION] = "oops"
    assert notes(kept)[0].by_person


@pytest.mark.parametrize(
    "result",
    [
        '```memory\n{"old": "quoted"}\n```\r\n```Memory\r\n{"Test Runner": "Run ```x```."}\r\n```\r\nBye.',
        '  ```memory {\n "test-runner": " Run ```x```.\n"\n}',
    ],
)
def test_the_last_block_counts_however_a_model_lays_it_out(result):
    assert merge(None, "team", result, "one", AT)[0]["data"] == {"test-runner": "Run ```x```."}


@pytest.mark.parametrize("result", ["All done.", "```memory\n[]\n```", '```memory\n{"a": '])
def test_a_result_without_edits_says_so_and_leaves_the_runs_for_the_next_refresh(result):
    kept, report = merge(None, "team", result, "one", AT)
    assert refreshed_at(kept) is None
    assert report.startswith("nothing changed: the result does not end with")


def test_the_memory_stays_within_its_limit_and_a_removal_makes_room():
    kept, report = refresh(None, {f"n{number}": "x" * 2000 for number in range(20)} | {"big": "x" * 2049})
    assert report == "16 added, 0 updated, 0 removed, 5 refused as too large or malformed"
    assert sum(map(len, kept["data"].values())) <= MAX_MEMORY_BYTES
    assert refresh(kept, {"new": "y" * 2000, "n0": None}, "two")[1] == "1 added, 0 updated, 1 removed"


@given(st.dictionaries(st.text(), st.none() | st.text(st.characters()) | st.integers() | st.lists(st.text())))
def test_any_edits_give_a_valid_config_map(edits):
    for key, text in refresh(None, edits)[0]["data"].items():
        assert re.fullmatch(r"\w[-.\w]{0,252}", key, re.ASCII)
        assert text.encode()


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ({}, True),
        ({"completionTime": AT}, False),
        ({"completionTime": None}, False),
        ({"progress": {}}, False),
        ({"settings": {"prompt": "x", "memory": "Refresh"}}, False),
        ({"settings": {"prompt": "x", "memory": "None"}}, False),
    ],
)
def test_news_is_other_work_that_ended_since(status, expected):
    status = {
        "progress": {"turn": {"ended": ["turn-1-1"]}},
        "completionTime": AT + timedelta(seconds=1),
        **status,
    }
    run = Run.model_validate({"metadata": {}, "spec": {"automationRef": {"name": "a"}}, "status": status})
    assert is_news(run, AT) is expected
    given_outside_text = run.spec.but(trigger=Trigger(type="Event", data={"event_title": "Note this."}))
    assert not is_news(run.but(spec=given_outside_text), AT)
