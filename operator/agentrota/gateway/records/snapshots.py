"""Keeps this install's snapshots in the record store, within the chart's `cache.maxSize`."""

import contextlib
from collections.abc import AsyncIterator
from datetime import timedelta

from agentrota.api.base import now
from agentrota.clients.kube import Client, Kind
from agentrota.clients.records import Store
from agentrota.gateway.context import GatewayContext
from agentrota.rules.run import snapshots
from agentrota.rules.run.snapshots import SnapshotName, StoredSnapshot


class SnapshotStore:
    def __init__(self, store: Store, client: Client, install_id: str) -> None:
        self._store, self._client, self._root = store, client, f"cache/{install_id}"

    async def generation(self, namespace: str, automation: str) -> str | None:
        found = await self._client.find(Kind.AUTOMATION, namespace, automation)
        return None if found is None else snapshots.generation_of(found["metadata"].get("annotations", {}))

    async def current(self, namespace: str, automation: str) -> list[StoredSnapshot]:
        """Lists an Automation's snapshots, and deletes those that are cleared or have expired."""
        stored = await self._list(namespace, automation)
        generation = await self.generation(namespace, automation) if stored else None
        outdated = [each for each in stored if snapshots.is_outdated(each, generation, now())]
        await self._delete(outdated)
        return [each for each in stored if each not in outdated]

    async def sweep(self) -> None:
        for namespace, automation in {
            (each.name.namespace, each.name.automation) for each in await self._list()
        }:
            await self.current(namespace, automation)

    async def find(self, name: SnapshotName, age: timedelta) -> StoredSnapshot | None:
        return snapshots.fitting(await self._list(name.namespace, name.automation), name, age, now())

    def read(self, snapshot: StoredSnapshot) -> AsyncIterator[bytes]:
        return self._store.download(f"{self._root}/{snapshot.path}", range(snapshot.size))

    async def write(
        self, name: SnapshotName, age: timedelta, content: AsyncIterator[bytes], size: int, limit: int
    ) -> None:
        # Room is made first, so that snapshots never take the space that the runs' records need.
        await self._delete(snapshots.displaced(await self._list(), name, size, limit))
        await self._store.upload(f"{self._root}/{name.path(now() + age)}", content)

    async def _list(self, *folders: str) -> list[StoredSnapshot]:
        found = []
        for each in await self._store.objects("/".join([self._root, *folders])):
            # Someone else's file is no reason to fail a run.
            with contextlib.suppress(ValueError):
                path = each["path"].removeprefix(f"{self._root}/")
                found.append(StoredSnapshot.at(path, each["last_modified"], each["size"]))
        return found

    async def _delete(self, dropped: list[StoredSnapshot]) -> None:
        for each in dropped:
            await self._store.delete([f"{self._root}/{each.path}"])


async def snapshot_store(context: GatewayContext) -> SnapshotStore:
    return SnapshotStore(context.store, context.client, await context.install_id())
