"""Which snapshot fits a run, and which ones the cache drops.

Everything about a snapshot is in its path, so one listing of the store answers any question:
NAMESPACE/AUTOMATION/GENERATION.KEY.EXPIRY.CONTENT.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from agentrota.api.automation import AutomationSpec, Repository
from agentrota.api.base import Conditions, duration
from agentrota.api.cache import CLEARED_ANNOTATION, CacheReport, CacheSnapshot
from agentrota.api.remote import Base
from agentrota.api.run_status import WARM_START
from agentrota.rules.conditions import with_condition, without_condition

SETUP = "setup"


@dataclass(frozen=True)
class SnapshotName:
    namespace: str
    automation: str
    generation: str
    """Changes when the Automation's cache is cleared."""
    content: str
    key: str

    def path(self, expires: datetime) -> str:
        name = f"{self.generation}.{self.key}.{int(expires.timestamp())}.{self.content}"
        return f"{self.namespace}/{self.automation}/{name}"


@dataclass(frozen=True)
class StoredSnapshot:
    name: SnapshotName
    expires: datetime
    created: datetime
    size: int

    @classmethod
    def at(cls, path: str, created: datetime, size: int) -> Self:
        namespace, automation, file = path.split("/")
        generation, key, expires, content = file.split(".", 3)
        name = SnapshotName(namespace, automation, generation, content, key)
        return cls(name, datetime.fromtimestamp(int(expires), UTC), created, size)

    @property
    def path(self) -> str:
        return self.name.path(self.expires)

    def shown(self) -> CacheSnapshot:
        return CacheSnapshot(
            automation=self.name.automation,
            content=self.name.content,
            size=self.size,
            created=self.created,
            expires=self.expires,
        )


def generation_of(annotations: Mapping[str, str]) -> str:
    return _hash(annotations.get(CLEARED_ANNOTATION))[:8]


def repository_content(repository: Repository) -> str:
    return f"repository-{repository.folder}"


def repository_key(repository: Repository) -> str:
    return _hash(repository.url, repository.lfs, repository.paths)


def setup_key(settings: AutomationSpec, bases: Sequence[Base], image: str, from_pod: str) -> str:
    """`from_pod` stands for the key files, and the values of the variables and files.

    Each branch has its own key, because setup runs that branch's code and another branch must not inherit it.
    """
    session = settings.session
    repositories = [each.dump() for each in settings.repositories], [each.branch for each in bases]
    sources = [each.dump() for each in (*session.env, *session.files)]
    # These choose the processor that native code is built for.
    placement = session.pod.node_selector, session.pod.affinity
    return _hash(image, session.setup, sources, session.network.dump(), placement, repositories, from_pod)


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def max_age(settings: AutomationSpec) -> timedelta:
    return duration(settings.session.cache.max_age) if settings.session.cache else timedelta()


def is_outdated(snapshot: StoredSnapshot, generation: str | None, now: datetime) -> bool:
    """`generation` is None if the Automation is gone."""
    return snapshot.name.generation != generation or snapshot.expires <= now


def fitting(
    stored: Iterable[StoredSnapshot], name: SnapshotName, age: timedelta, now: datetime
) -> StoredSnapshot | None:
    fresh = (each for each in stored if each.name == name and now < min(each.expires, each.created + age))
    return max(fresh, key=lambda each: each.created, default=None)


def displaced(
    stored: Iterable[StoredSnapshot], name: SnapshotName, size: int, limit: int
) -> list[StoredSnapshot]:
    """What makes way for a new snapshot: those that it replaces, and then the oldest."""
    dropped, used = [], size
    for each in sorted(stored, key=lambda each: each.created, reverse=True):
        used += 0 if each.name == name else each.size
        if each.name == name or used > limit:
            dropped.append(each)
    return dropped


def with_warm_start(conditions: Conditions, report: CacheReport | None, now: datetime) -> Conditions:
    if report is None:
        return without_condition(conditions, WARM_START)
    if not report.is_warm:
        return with_condition(conditions, WARM_START, False, "CacheMiss", " ".join(report.misses), now)
    return with_condition(conditions, WARM_START, True, "CacheHit", "It started from the cache.", now)
