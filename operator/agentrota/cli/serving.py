"""Start-up code that `agentrota operator` and `agentrota gateway` share."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import structlog
import typer
import uvloop

from agentrota.api.install import Install
from agentrota.cli.options import login, typed
from agentrota.cli.terminal import Failure
from agentrota.clients import kube
from agentrota.process.errors import LeadershipLost
from agentrota.process.logs import configure_logs
from agentrota.process.settings import SettingsError, load_install

_log = structlog.get_logger()


def start(
    serve: Callable[[Install, kube.Client], Awaitable[object]],
    invocation: typer.Context,
    config: Path | None,
    **flags: Any,
) -> None:
    async def connected(install: Install) -> None:
        async with kube.connect(**login(invocation)) as client:
            await serve(install, client)

    try:
        install = load_install(config, namespace=typed(invocation, "namespace"), **flags)
    except SettingsError as error:
        raise Failure(str(error)) from None
    configure_logs(install.log_level)
    try:
        uvloop.run(connected(install))
    except (SettingsError, kube.LoginError, kube.ApiError, LeadershipLost) as error:
        _log.error("stopped", error=str(error))
        raise typer.Exit(1) from None
    except Exception:
        _log.exception("stopped")
        raise typer.Exit(1) from None
