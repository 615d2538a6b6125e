from datetime import UTC, datetime, timedelta

import pytest

from agentrota.api.automation import AutomationSpec
from agentrota.api.remote import Base
from agentrota.rules.run import snapshots
from agentrota.rules.run.snapshots import SnapshotName, StoredSnapshot

NOW, DAY = datetime(2027, 1, 10, tzinfo=UTC), timedelta(days=1)


def stored(key, days_old, size=10, automation="nightly"):
    name = SnapshotName("team", automation, "g", "repository-my.api", key)
    return StoredSnapshot(name, NOW + (7 - days_old) * DAY, NOW - days_old * DAY, size)


def test_a_path_holds_all_of_a_snapshots_name():
    snapshot = stored("k", 1)
    assert StoredSnapshot.at(snapshot.path, snapshot.created, snapshot.size) == snapshot


def test_only_a_fresh_snapshot_of_the_same_automation_fits():
    own, others = stored("k", 3), [stored("k", 8), stored("other", 1), stored("k", 1, automation="weekly")]
    assert snapshots.fitting([own, *others], own.name, 7 * DAY, NOW) == own
    assert snapshots.fitting(others, own.name, 30 * DAY, NOW) is None
    assert snapshots.fitting([own], own.name, 2 * DAY, NOW) is None


def test_a_new_snapshot_displaces_the_one_it_replaces_and_then_the_oldest():
    replaced, newest, middle, oldest = stored("k", 1), stored("a", 2), stored("b", 3), stored("c", 4, size=1)
    held = [oldest, newest, replaced, middle]
    assert snapshots.displaced(held, replaced.name, 10, 31) == [replaced]
    assert snapshots.displaced(held, replaced.name, 10, 29) == [replaced, middle, oldest]


@pytest.mark.parametrize(
    "change",
    [
        {"session": {"setup": "npm install"}},
        {"session": {"setup": "npm ci", "env": [{"name": "NODE_ENV", "value": "test"}]}},
        {"session": {"setup": "npm ci", "files": [{"path": ".env", "secretRef": {"name": "env"}}]}},
        {"repositories": [{"url": "https://example.com/acme/web"}]},
        {"repositories": [{"url": "https://example.com/acme/api", "branch": "next"}]},
        {"repositories": [{"url": "https://example.com/acme/api", "paths": ["src"]}]},
    ],
)
def test_what_the_key_of_a_setup_covers(change):
    spec = {
        "prompt": "Go.",
        "session": {"setup": "npm ci"},
        "repositories": [{"url": "https://example.com/acme/api"}],
    }

    def key(changed, image="a", from_pod="b", branch="main", commit="1"):
        bases = [Base(name="api", branch=branch, commit=commit)]
        return snapshots.setup_key(AutomationSpec.model_validate(spec | changed), bases, image, from_pod)

    assert key({}) == key({"prompt": "Something else."}, commit="2")
    assert key({}) not in (
        key(change),
        key({}, image="c"),
        key({}, from_pod="c"),
        key({}, branch="a-pull-request"),
    )
