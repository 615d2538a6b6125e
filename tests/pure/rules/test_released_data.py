"""What version 0.1.0 stored opens whole."""

from datetime import datetime

import pytest

from agentrota.api import names
from agentrota.api.automation import Automation
from agentrota.api.conversation import Entry
from agentrota.api.network import Outbound
from agentrota.api.progress import FORMAT_1_FIELDS
from agentrota.api.run import Run
from agentrota.clients.records import Place, Store, spend_of
from agentrota.diff import record
from agentrota.gateway.records.routes import OUTCOME
from agentrota.rules.automation import ledger, memory
from agentrota.rules.run.step_table import step_of
from agentrota.rules.run.summaries import summarize_run
from tests.support import released
from tests.support.released import ReleasedRun


def values(stored, path=""):
    """Each value of a JSON document, by its path."""
    if isinstance(stored, dict | list):
        inner = stored.items() if isinstance(stored, dict) else enumerate(stored)
        return {at: value for key, each in inner for at, value in values(each, f"{path}.{key}").items()}
    return {path: stored}


def lost(stored, model):
    """The values of the spec and the status that the model does not give back."""
    opened = values(model.dump())
    before = values({part: stored[part] for part in ("spec", "status")})
    return {path: value for path, value in before.items() if opened.get(path) != value}


def moved(path):
    """Where a value of format 1's status.progress is now."""
    name, dot, rest = path.removeprefix(".status.progress.").partition(".")
    return ".status.progress." + ".".join(FORMAT_1_FIELDS[name]) + dot + rest


async def opened(case, folder):
    """The run, and each of its records by step and name."""
    fixture = ReleasedRun.load(case)
    fixture.write_records(folder)
    run, store = Run.model_validate(fixture.manifest), Store(f"file://{folder}", Outbound())
    place = Place(run.metadata.namespace, run.metadata.uid)
    pointers = [path.split("/")[3:] for path in fixture.records if path.endswith(".json")]
    keys = [(step, name.removesuffix(".json")) for step, name in pointers if step != "spend"]
    return run, {key: await store.read(place, *key) for key in keys}, await spend_of(store, place)


def test_the_fixtures_have_every_phase_state_of_changes_and_kind_of_record():
    runs = [ReleasedRun.load(case) for case in released.cases()]
    statuses = [run.manifest["status"] for run in runs]
    kinds = {path.split("/")[4].partition(".")[0] for run in runs for path in run.records}

    assert len({status["phase"] for status in statuses}) == 10
    assert len({status["changes"]["state"] for status in statuses if "changes" in status}) == 10
    assert {"claim", "outcome", "changes", "conversation", "result", "asked"} <= kinds


@pytest.mark.parametrize("case", released.cases())
def test_a_run_loses_no_value(case):
    stored = ReleasedRun.load(case).manifest
    run, facts = Run.model_validate(stored), summarize_run(stored)

    # The migration works these out again from the decisions and the pull requests.
    replaced = (".status.progress.proposals", ".status.progress.unproposed")
    missing = {path: value for path, value in lost(stored, run).items() if not path.startswith(replaced)}
    now = values(run.dump())
    assert {path: now.get(moved(path)) for path in missing} == missing
    assert (facts.phase, facts.settled) == (run.status.phase, run.status.progress.settled)
    assert facts.changes == stored["status"].get("changes", {}).get("state")


def test_an_apply_that_was_under_way_is_still_the_active_step():
    stored = ReleasedRun.load("applying").manifest

    assert stored["status"]["progress"]["applies"] == 2
    assert Run.model_validate(stored).status.progress.active_step.key == "apply-2"
    assert summarize_run(stored).applying


@pytest.mark.parametrize("case", released.cases())
async def test_a_runs_records_open_and_agree_with_its_status(case, tmp_path):
    run, records, spend = await opened(case, tmp_path)
    status = ReleasedRun.load(case).manifest["status"]

    for (step, name), content in records.items():
        assert content is not None
        if name == "outcome":
            assert OUTCOME.validate_json(content).step == step_of(step).outcome
        if name == "conversation":
            assert "prompt" in [Entry.model_validate_json(line).kind for line in content.splitlines()]
    assert all((step, "outcome") in records for step in run.status.progress.turn.ended)
    if step := status.get("changes", {}).get("step"):
        content = records[step, "changes"]
        assert record.digest(content) == status["changes"]["digest"]
        assert len(record.read(content).files) == status["changes"]["fileCount"]
    if spend:
        assert (spend.cost_usd, spend.tokens) == (run.status.cost_usd, run.status.tokens)


async def test_a_diff_keeps_its_edits_its_rename_and_its_binary_file(tmp_path):
    _, records, _ = await opened("pending-review", tmp_path)
    diff = record.read(records["turn-1-1", "changes"])

    assert [file.name for file in diff.files] == ["a", "b", "d", "e.bin"]
    for part in (b"-1\n+2\n", b"rename from c\nrename to d\n", b"GIT binary patch"):
        assert part in diff.patch()


def test_the_ledger_keeps_the_days_cost_its_pruned_runs_and_its_cooldown():
    stored = released.load("automation")
    automation = Automation.model_validate(stored)
    kept, then = automation.status.ledger, automation.metadata.creation_timestamp
    event = ReleasedRun.load("succeeded-event").manifest["metadata"]["name"]

    assert lost(stored, automation) == {}
    assert ledger.tally(automation, kept, [], then).spent_usd == kept.spent_usd > 0
    assert names.lock_of(event) in kept.pruned
    assert kept.cooldowns[ledger.subject_key("acme/api#12")] > then.timestamp()


def test_the_memory_still_tells_a_persons_note_from_a_refreshs():
    stored = released.load("memory")
    edits = '```memory\n{"tests": "Use make test.", "deploys": null}\n```'
    then = datetime.fromisoformat(stored["metadata"]["creationTimestamp"])

    merged, _ = memory.merge(stored, "team-a", edits, "a-later-refresh", then)

    assert memory.refreshed_at(stored) <= then
    assert merged["data"] == {"tests": "Use make test.", "deploys": "Never on Fridays."}
