"""Our own programs as real processes, forked from one that has already imported their libraries.

Importing those takes a second or two, which a few thousand starts cannot each pay.
"""

import importlib
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from multiprocessing.connection import wait
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preload"])
_MODULES = {"agentrota": "agentrota.cli", "agentrota-session": "agentrota.runner"}
# Starting a process polls all the others, and an exit code is lost if two threads read it at once.
_polling = threading.Lock()


class Forked:
    """Has the parts of Popen's interface that tests use. `streams` are files for stdin, stdout and stderr."""

    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], streams: Sequence[Path], cwd: Path | None = None
    ) -> None:
        self._command = list(command)
        arguments = (self._command, dict(env), list(streams), cwd)
        self._process = _FORKS.Process(target=_main, args=arguments, daemon=True)
        with _polling:
            self._process.start()
        self.pid = self._process.pid
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self) -> int | None:
        with _polling:
            return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout: float | None = None) -> int:
        wait([self._process.sentinel], timeout)
        if (code := self.poll()) is None:
            raise subprocess.TimeoutExpired(self._command, timeout)
        return code

    def send_signal(self, number: int) -> None:
        os.kill(self.pid, number)


def forked_runner(step: str, env: Mapping[str, str], log: Path, cwd: Path) -> Forked:
    log.touch()
    return Forked(["agentrota-session", step], env, [Path(os.devnull), log, log], cwd)


def _main(command: list[str], env: dict[str, str], streams: list[Path], cwd: Path | None) -> None:
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND), number)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.argv, tempfile.tempdir = command, None
    # A shell's background job ignores Ctrl-C, and so would all that the tests start from one.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.clear()
    os.environ.update(env)
    if cwd:
        os.chdir(cwd)
    importlib.import_module(_MODULES[command[0]]).main()
