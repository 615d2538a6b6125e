"""Stores write-once records, under v1/NAMESPACE/RUN-UID/STEP/.

A record is two objects: its bytes, named by their hash, and NAME.json, which points to them. Only the small
one needs the store's create-if-absent, so the large one can be uploaded in parts. The first writer to create
the small one wins.
"""

import asyncio
import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, ObjectStore, from_url

from agentrota.api import formats, names
from agentrota.api.base import Model
from agentrota.api.network import Outbound

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ClientConfig

_ROOT = "v1"
INSTALLS_FOLDER = "installs"
_FOLDERS = (_ROOT, INSTALLS_FOLDER)
_COPIES_AT_ONCE = 8
_CHUNK = 1 << 20
_READ_TIMEOUT = timedelta(seconds=30)
# obstore always limits a whole request, and a large record on a slow link must not reach that limit.
_REQUEST_TIMEOUT = timedelta(days=1)
# How often in a row a download may break without bringing any more of the record.
_RESUMES = 3

T = TypeVar("T")


class StoreError(Exception):
    """A call to the store failed. Retrying may help."""


class Damaged(StoreError):
    """The record was stored, but a part of it is missing or has changed. Asking again does not help."""


class Conflict(Exception):
    """The record exists, with other bytes."""


class Record(Model):
    format: Literal[1] = 1
    sha256: str
    size: int

    @property
    def digest(self) -> str:
        return f"sha256:{self.sha256}"


@dataclass(frozen=True)
class Place:
    """The prefix of one run's objects in the store. A later run of the same name has another UID."""

    namespace: str
    uid: str

    def path(self, *parts: str) -> str:
        return "/".join([_ROOT, self.namespace, self.uid, *parts])


def parse(validate: Callable[[object], T], content: bytes, path: str) -> T:
    """Reads a stored JSON object. One in a newer format raises StoreError, so callers wait and retry."""
    stored = json.loads(content)
    if message := formats.newer_format(f"The record {path}", stored, names.RECORD_FORMAT):
        raise StoreError(message)
    return validate(stored)


@contextlib.contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise StoreError(f"The record store failed: {cause}") from error


def _network(outbound: Outbound) -> "ClientConfig":
    # These replace all the client options that obstore would read from the environment.
    options: ClientConfig = {"allow_http": os.environ.get("AWS_ALLOW_HTTP", "").strip().lower() == "true"}
    if outbound.ca_bundle:
        options["root_certificate"] = outbound.ca_bundle
    if outbound.proxy_url:
        # A workload identity's credentials come from an agent on the node, which no proxy reaches.
        direct = ",".join([*outbound.no_proxy, "169.254.0.0/16"])
        options |= {"proxy_url": outbound.proxy_url, "proxy_excludes": direct}
    return options


def _open(url: str, outbound: Outbound) -> ObjectStore:
    if url.startswith("file:///"):
        return from_url(url, mkdir=True, automatic_cleanup=True)
    if url.startswith("s3://"):
        # Callers repeat their requests, and should hear of a failure well before their own deadlines.
        return from_url(
            url,
            client_options={**_network(outbound), "timeout": _REQUEST_TIMEOUT, "read_timeout": _READ_TIMEOUT},
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
        )
    raise StoreError("recordStore must be file:///FOLDER or s3://BUCKET/PREFIX.")


async def _chunks(objects: ObjectStore, path: str, span: range) -> AsyncIterator[bytes]:
    if isinstance(objects, LocalStore):
        # obstore's stream reads a file in small pieces, which takes six times the CPU.
        for start in span[::_CHUNK]:
            end = min(start + _CHUNK, span.stop)
            yield bytes(await obstore.get_range_async(objects, path, start=start, end=end))
    else:
        found = await obstore.get_async(objects, path, options={"range": (span.start, span.stop)})
        async for chunk in found.stream(_CHUNK):
            yield bytes(chunk)


def _sync(file: Path) -> None:
    with file.open("rb") as opened:
        os.fsync(opened.fileno())


class Store:
    def __init__(self, url: str, outbound: Outbound) -> None:
        with _failures():
            self._objects = _open(url, outbound)
        self.written: set[Place] = set()
        """The places that this process has written to, until the sweep has marked them as the install's."""

    async def write(self, place: Place, step: str, name: str, content: AsyncIterable[bytes]) -> Record:
        """Stores a record. Writing the same bytes again succeeds. If `content` raises, nothing is stored."""
        self.written.add(place)
        with tempfile.SpooledTemporaryFile(_CHUNK) as spool:
            hasher = hashlib.sha256()
            async for chunk in content:
                hasher.update(chunk)
                with _failures():
                    spool.write(chunk)
            record = Record(sha256=hasher.hexdigest(), size=spool.tell())
            if (stored := await self.find(place, step, name)) is None:
                spool.seek(0)
                with _failures():
                    path = place.path(step, f"{name}.{record.sha256}")
                    await obstore.put_async(self._objects, path, spool, max_concurrency=2)
                    await self._settle(path)
                pointer = record.model_dump_json().encode()
                stored = Record.model_validate_json(
                    await self.create(place.path(step, f"{name}.json"), pointer)
                )
        if stored != record:
            raise Conflict(f"The record {step}/{name} is already written, and cannot be changed.")
        return record

    async def find(self, place: Place, step: str, name: str) -> Record | None:
        pointer = await self.get(path := place.path(step, f"{name}.json"))
        try:
            return None if pointer is None else parse(Record.model_validate, pointer, path)
        except ValueError:
            raise Damaged(f"{step}/{name}.json in the record store cannot be read") from None

    async def open(
        self, place: Place, step: str, name: str, record: Record, span: range | None = None
    ) -> AsyncIterator[bytes]:
        """The record's bytes, or only those in `span`, which is not empty and lies within the record."""
        path = place.path(step, f"{name}.{record.sha256}")
        await self._check_size(path, record)
        return self.download(path, span or range(record.size))

    async def _check_size(self, path: str, record: Record) -> None:
        with _failures():
            try:
                size = (await obstore.head_async(self._objects, path))["size"]
            except FileNotFoundError:
                raise Damaged("it is gone from the record store") from None
        if size != record.size:
            raise Damaged(f"the record store holds {size:,} bytes of it instead of {record.size:,}")

    async def download(self, path: str, span: range) -> AsyncIterator[bytes]:
        """Resumes where a download broke. obstore does so itself only in a request's first seconds."""
        position, failures = span.start, 0
        while position < span.stop:
            try:
                with _failures():
                    async for chunk in _chunks(self._objects, path, range(position, span.stop)):
                        position, failures = position + len(chunk), 0
                        yield chunk
                if position < span.stop:
                    raise StoreError(f"The record store ended {path} after {position:,} bytes.")
            except StoreError:
                if (failures := failures + 1) > _RESUMES:
                    raise

    async def read(self, place: Place, step: str, name: str) -> bytes | None:
        """Reads a small record into memory. Returns None if there is none."""
        record = await self.find(place, step, name)
        return None if record is None else await self.get(place.path(step, f"{name}.{record.sha256}"))

    async def claim(self, place: Place, step: str, pod_uid: str) -> bool:
        """Claims a step for a pod. Returns True, also when asked again, only to the first pod that asked."""
        self.written.add(place)
        return await self.create(place.path(step, "claim"), pod_uid.encode()) == pod_uid.encode()

    async def claimant(self, place: Place, step: str) -> str | None:
        found = await self.get(place.path(step, "claim"))
        return None if found is None else found.decode()

    async def namespaces(self) -> list[str]:
        return await self._folders(_ROOT)

    async def places(self, namespace: str) -> list[Place]:
        return [Place(namespace, uid) for uid in await self._folders(f"{_ROOT}/{namespace}")]

    async def remove(self, place: Place) -> None:
        await self.delete(await self.paths(place.path()))

    async def delete(self, paths: list[str]) -> None:
        # Another replica may be removing the same.
        with _failures(), contextlib.suppress(FileNotFoundError):
            await obstore.delete_async(self._objects, paths)

    async def get(self, path: str) -> bytes | None:
        with _failures(), contextlib.suppress(FileNotFoundError):
            return bytes(await (await obstore.get_async(self._objects, path)).bytes_async())
        return None

    async def put(self, path: str, content: bytes) -> None:
        with _failures():
            await obstore.put_async(self._objects, path, content)

    async def upload(self, path: str, content: AsyncIterator[bytes]) -> None:
        """Streams a large object. If `content` raises, nothing is stored."""
        with _failures():
            await obstore.put_async(self._objects, path, content, max_concurrency=2)

    async def create(self, path: str, content: bytes) -> bytes:
        """Creates the object unless it exists.

        Returns its content afterwards: `content`, or what was there before.
        """
        with _failures(), contextlib.suppress(AlreadyExistsError):
            await obstore.put_async(self._objects, path, content, mode="create")
            await self._settle(path)
            return content
        if (earlier := await self.get(path)) is None:
            raise StoreError(f"The record store is still writing {path}.")
        return earlier

    async def paths(self, prefix: str) -> list[str]:
        return list(await self.times(prefix))

    async def times(self, prefix: str) -> dict[str, datetime]:
        """When each object under `prefix` was written, by path."""
        return {each["path"]: each["last_modified"] for each in await self.objects(prefix)}

    async def objects(self, prefix: str) -> "Sequence[ObjectMeta]":
        with _failures():
            return await obstore.list(self._objects, prefix).collect_async()

    async def copy(self, source: str, target: str) -> None:
        with _failures():
            await obstore.copy_async(self._objects, source, target)

    async def copy_from(self, earlier: "Store") -> tuple[int, int]:
        """Copies the objects that this store lacks. Returns their number, and how many `earlier` has."""
        found = [path for folder in _FOLDERS for path in await earlier.paths(folder)]
        present = {path for folder in _FOLDERS for path in await self.paths(folder)}
        lacking = [path for path in found if path not in present]

        async def copy_each(paths: Iterator[str]) -> None:
            for path in paths:
                with _failures():
                    size = (await obstore.head_async(earlier._objects, path))["size"]
                    content = (
                        earlier.download(path, range(size)) if size > _CHUNK else await earlier.get(path)
                    )
                    await obstore.put_async(self._objects, path, content or b"", max_concurrency=2)
                    await self._settle(path)

        # A record's bytes come before the object that points to them, or a reader would find it damaged.
        for pointers in (False, True):
            paths = iter([path for path in lacking if path.endswith(".json") == pointers])
            await asyncio.gather(*(copy_each(paths) for _ in range(_COPIES_AT_ONCE)))
        return len(lacking), len(found)

    async def _settle(self, path: str) -> None:
        """Flushes a local file to disk. obstore does not, and a power cut would lose a diff or a claim."""
        if isinstance(self._objects, LocalStore) and (folder := self._objects.prefix):
            await asyncio.to_thread(_sync, folder / path)

    async def _folders(self, prefix: str) -> list[str]:
        with _failures():
            listing = await obstore.list_with_delimiter_async(self._objects, prefix)
        return [folder.rpartition("/")[2] for folder in listing["common_prefixes"]]
