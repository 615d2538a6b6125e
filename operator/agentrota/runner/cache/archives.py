"""Moves snapshots between the volume and the gateway. zstd's checksum shows whether one is damaged."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from agentrota.clients.git import GitError
from agentrota.runner.pod import volume
from agentrota.runner.pod.gateway import Gateway, GatewayError, GatewayUnavailable
from agentrota.runner.pod.layout import Layout

# Starting cold is quicker than waiting for a gateway or a store that is away.
_PATIENCE_SECONDS = 5
_PACK = 'tar --zstd --format=posix -cf "$1" -C "$2" --null --verbatim-files-from -T -'
# With --zstd, tar would pass its input on 512 bytes at a time, which takes twice as long.
_UNPACK = 'zstd --decompress | tar --record-size=256K --no-same-owner -xpf - -C "$1"'


class CacheMiss(Exception):
    """Says why a snapshot cannot be used or made, in words that follow a colon."""


class Archives:
    def __init__(self, gateway: Gateway, layout: Layout) -> None:
        self._gateway, self._layout = replace(gateway, patience=_PATIENCE_SECONDS), layout

    @contextlib.contextmanager
    def folder(self) -> Iterator[Path]:
        """On the volume, from where files can be renamed into place. A full /tmp would evict the pod."""
        folder = Path(tempfile.mkdtemp(prefix="cache-", dir=self._layout.steps))
        try:
            yield folder
        finally:
            volume.remove(folder)

    def unpack(self, name: str, into: Path) -> None:
        """tar works while the download goes on. After a CacheMiss, `into` may hold a part."""
        with as_miss(), _tar("its snapshot cannot be unpacked", _UNPACK, into) as archive:
            if not self._gateway.stream(f"/cache/{name}", archive):
                raise CacheMiss("the cache has no snapshot that fits")

    def store(self, name: str, root: Path, paths: Iterable[bytes]) -> None:
        with as_miss(), self.folder() as folder:
            with _tar("it cannot be packed", _PACK, folder / "archive", root) as listing:
                listing.writelines(path + b"\0" for path in paths)
            self._gateway.put(f"/cache/{name}", folder / "archive")

    def report(self, misses: list[str]) -> None:
        for miss in misses:
            print(f"# {miss}", flush=True)
        with contextlib.suppress(CacheMiss), as_miss():
            self._gateway.report_cache(misses)


@contextlib.contextmanager
def as_miss() -> Iterator[None]:
    try:
        yield
    except GatewayError as error:
        raise CacheMiss(f'the gateway said "{error.detail}"') from None
    except GatewayUnavailable:
        raise CacheMiss("the gateway or its record store did not answer") from None
    except GitError:
        raise CacheMiss("git could not list the tracked files") from None
    except OSError as error:
        raise CacheMiss(f"the volume reported: {error.strerror}") from None


@contextlib.contextmanager
def _tar(failure: str, script: str, *paths: Path) -> Iterator[IO[bytes]]:
    """Runs a script that calls tar, and gives its stdin."""
    # session.env could otherwise give tar options of its own.
    variables = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
    command: list[str | Path] = ["bash", "-o", "pipefail", "-c", script, "bash", *paths]
    with tempfile.TemporaryFile() as errors:
        tar = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=errors, env=variables)
        assert tar.stdin
        # A tar that has failed stops reading, and its exit code says so.
        with contextlib.suppress(BrokenPipeError), tar:
            yield tar.stdin
        if tar.wait():
            # tar names files, which status must not: a name can hold anything.
            errors.seek(0)
            print(errors.read().decode(errors="replace")[-1000:], end="", flush=True)
            raise CacheMiss(f"{failure} (the log has tar's words)")
