"""Which records the sweep removes, and how they get into another store."""

import random
from datetime import timedelta

import pytest

from agentrota.api.base import now
from agentrota.api.network import Outbound
from agentrota.clients.records import OwnedRecords, Place, Store
from agentrota.clients.records.owner import GRACE_PERIOD
from tests.support.processes import run
from tests.support.seaweed import Seaweed
from tests.support.tools import PATH

MINE, THEIRS = Place("team-a", "mine"), Place("team-a", "theirs")
DAY = timedelta(days=1)


@pytest.fixture
async def store(tmp_path):
    store = Store(f"file://{tmp_path}/records", Outbound())
    for place in (MINE, THEIRS):
        await store.claim(place, "turn-1-1", "a-pod")
    return store


async def kept_after_sweep(store, install, living, later=timedelta(0)):
    await OwnedRecords(store, install).sweep("team-a", await store.places("team-a"), living, now() + later)
    return {place.uid for place in await store.places("team-a")}


async def test_an_install_removes_only_its_own_records_and_only_after_the_grace_period(store):
    await kept_after_sweep(store, "one", {"mine"})
    await kept_after_sweep(store, "other", {"theirs"})

    assert await kept_after_sweep(store, "one", set()) == {"mine", "theirs"}
    assert await kept_after_sweep(store, "one", set(), GRACE_PERIOD - DAY) == {"mine", "theirs"}
    assert await kept_after_sweep(store, "one", set(), GRACE_PERIOD + DAY) == {"theirs"}
    assert await store.paths("installs/one") == []


async def test_the_grace_period_starts_when_the_run_is_missed_and_anew_if_it_was_seen_again(store):
    await kept_after_sweep(store, "one", {"mine"})

    for living in (set(), {"mine"}, set()):
        assert "mine" in await kept_after_sweep(store, "one", living, 2 * GRACE_PERIOD)


async def test_records_are_copied_from_a_volume_to_s3_and_back_with_each_stores_own_credentials(
    store, tmp_path
):
    await store.put(MINE.path("turn-1-1", "large"), random.Random(1).randbytes(11 << 20))
    await store.put(MINE.path("turn-1-1", "empty"), b"")
    await OwnedRecords(store, "one").own(MINE)

    def copy(source, target, env):
        (config := tmp_path / "config.yaml").write_text(f"recordStore: {target}")
        return run(
            "agentrota", "records", "copy", source, "--config", config, env=env | {"PATH": PATH}, check=False
        )

    with Seaweed(tmp_path / "s3") as s3:
        volume, back = f"file://{tmp_path}/records", f"file://{tmp_path}/back"
        earlier = {f"EARLIER_{name}": value for name, value in s3.env.items()}
        assert copy(volume, s3.url, s3.env).stdout == "Copied 5 objects. 0 were there already.\n"
        assert copy(volume, s3.url, s3.env).stdout == "Copied 0 objects. 5 were there already.\n"
        assert copy(s3.url, back, earlier | {"AWS_SESSION_TOKEN": "of-the-present-store"}).returncode == 0
        assert "holds no records" in copy(f"{s3.url}-misspelt", back, earlier).stderr

    assert run("diff", "-r", tmp_path / "records", tmp_path / "back").stdout == ""
