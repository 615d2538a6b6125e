"""`agentrota console`"""

import asyncio
import socket
import urllib.request
import webbrowser
from typing import Annotated

import typer

from agentrota import actions
from agentrota.api.install import Install
from agentrota.api.network import Outbound
from agentrota.cli.cluster import Cluster, on_cluster
from agentrota.cli.terminal import Failure, note


@on_cluster
async def command(
    cluster: Cluster,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1. 0 takes a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the link in a browser.")] = True,
) -> None:
    """Serve the web console on this machine, as you."""
    import uvicorn

    from agentrota.console import create_local_app

    user = await actions.whoami(cluster.client)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise Failure(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
    proxies = urllib.request.getproxies_environment()
    outbound = Outbound(proxy_url=proxies.get("https"), no_proxy=proxies.get("no", "").split(","))
    app, path = create_local_app(Install(outbound=outbound), cluster.client, cluster.namespace)
    link = f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
    print(link, flush=True)
    note(f"This link admits one browser, as {user}. Press Ctrl-C to stop.")
    # The access log would show the link.
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2)
    if browser:
        asyncio.get_running_loop().run_in_executor(None, webbrowser.open, link)
    await uvicorn.Server(config).serve([listener])
