"""Reading records from a real S3 server over a link that breaks, and records of a later version."""

import asyncio
import contextlib
import json
import os
import random
from urllib.parse import urlsplit

import pytest

from agentrota.api.network import Outbound
from agentrota.clients.records import Damaged, Place, Store, StoreError, spend_of
from hack.node.expose import copy
from tests.support.seaweed import Seaweed

MIB = 1 << 20
PLACE = Place("team-a", "a-uid")
CONTENT = random.Random(1).randbytes(24 * MIB)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with Seaweed(tmp_path_factory.mktemp("s3")) as server:
        yield server


@contextlib.asynccontextmanager
async def store_behind(s3, monkeypatch, allowance):
    """A store whose connections are each cut once they have brought `allowance()` bytes."""

    async def serve(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(
            "127.0.0.1", urlsplit(s3.env["AWS_ENDPOINT_URL"]).port
        )
        sending, brought = asyncio.create_task(copy(reader, far_writer)), 0
        with contextlib.suppress(OSError), contextlib.closing(writer), contextlib.closing(far_writer):
            while (data := await far_reader.read(1 << 16)) and (
                brought := brought + len(data)
            ) <= allowance():
                writer.write(data)
                await writer.drain()
        sending.cancel()

    # `async with` would wait for the store's idle connections, since Python 3.12.
    with contextlib.closing(await asyncio.start_server(serve, "127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        for name, value in (s3.env | {"AWS_ENDPOINT_URL": address}).items():
            monkeypatch.setenv(name, value)
        yield Store(s3.url, Outbound())


async def written(store, content=CONTENT):
    async def chunks():
        yield content

    return await store.write(PLACE, "turn-1-1", "changes", chunks())


async def read(store, record, span=None):
    return b"".join([chunk async for chunk in await store.open(PLACE, "turn-1-1", "changes", record, span)])


async def test_a_download_that_keeps_breaking_resumes_where_it_broke(s3, monkeypatch):
    async with store_behind(s3, monkeypatch, lambda: 2 * MIB) as store:
        record = await written(store)

        assert await read(store, record) == CONTENT
        assert await read(store, record, range(5, 12 * MIB)) == CONTENT[5 : 12 * MIB]


async def test_a_download_that_brings_nothing_more_fails_as_the_record_stores_fault(s3, monkeypatch):
    allowance = [len(CONTENT)]
    async with store_behind(s3, monkeypatch, lambda: allowance[0]) as store:
        chunks = await store.open(PLACE, "turn-1-1", "changes", await written(store))
        allowance[0] = 0

        with pytest.raises(StoreError, match="The record store failed"):
            await anext(chunks)


async def test_a_file_is_read_in_parts_and_its_early_end_is_noticed(tmp_path):
    store = Store(f"file://{tmp_path}", Outbound())
    record = await written(store)
    assert await read(store, record, range(5, 2 * MIB + 9)) == CONTENT[5 : 2 * MIB + 9]

    chunks = await store.open(PLACE, "turn-1-1", "changes", record)
    os.truncate(next(tmp_path.rglob(f"*{record.sha256}*")), MIB + 1)
    with pytest.raises(StoreError):
        [chunk async for chunk in chunks]


async def test_an_empty_record_is_read(tmp_path):
    store = Store(f"file://{tmp_path}", Outbound())

    assert await read(store, await written(store, b"")) == b""


async def test_a_record_of_a_later_version_is_neither_taken_for_damaged_nor_replaced(tmp_path):
    store, later = Store(f"file://{tmp_path}", Outbound()), json.dumps({"format": 2, "parts": []}).encode()
    paths = [PLACE.path("turn-1-1", "changes.json"), PLACE.path("spend", "replica.json")]
    for path in paths:
        await store.put(path, later)

    for attempt in (store.find(PLACE, "turn-1-1", "changes"), written(store, b"x"), spend_of(store, PLACE)):
        with pytest.raises(StoreError, match="has format 2, and this version reads up to 1") as raised:
            await attempt
        assert not isinstance(raised.value, Damaged)

    assert [await store.get(path) for path in paths] == [later, later]
