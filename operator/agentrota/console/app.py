"""The console as the gateway serves it, and as `agentrota console` does."""

import asyncio
import secrets
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware

from agentrota.actions import ActionError, Records
from agentrota.actions.diff_reader import DiffReader
from agentrota.api.install import Install
from agentrota.clients.kube import Client
from agentrota.console.authenticators import Authenticator, LinkAuthenticator, TokenAuthenticator
from agentrota.console.guard import FormBuffer, SecurityHeaders
from agentrota.console.page import Page
from agentrota.console.pages import automation, automations, editor, files, inbox, review, run
from agentrota.console.scope import NoNamespace

# Each is held in memory: a review page until it is rendered, and a turn's conversation of up to 32 MiB.
_REVIEW_PAGES_AT_ONCE = 2
_CONVERSATIONS_AT_ONCE = 4


def create_app(install: Install, client: Client, records: Records | None = None) -> FastAPI:
    """For the cluster. `client` gives the API server's address; its own credentials are never used.

    `records` is only asked about a run that the user has just read. Default: the service proxy.
    """
    return _build_app(install, TokenAuthenticator(client), records=records)


def create_local_app(install: Install, client: Client, namespace: str | None) -> tuple[FastAPI, str]:
    """For one person on loopback, as `client`. Also gives the path of the link that admits their browser."""
    authenticator = LinkAuthenticator(client)
    # Browsers send a cookie to every port of a host. Under a random path, no other local server gets ours.
    root = f"/{secrets.token_hex(8)}"
    app = FastAPI(openapi_url=None)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app.mount(root, _build_app(install, authenticator, root=root, namespace=namespace))
    return app, f"{root}/enter?key={authenticator.key}"


def _build_app(
    install: Install,
    authenticator: Authenticator,
    *,
    root: str = "",
    namespace: str | None = None,
    records: Records | None = None,
) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.install = install
    app.state.authenticator = authenticator
    app.state.root = root
    app.state.namespace = namespace
    app.state.records = records
    app.state.diffs = DiffReader()
    app.state.review_pages = asyncio.Semaphore(_REVIEW_PAGES_AT_ONCE)
    app.state.conversations = asyncio.Semaphore(_CONVERSATIONS_AT_ONCE)
    app.add_middleware(FormBuffer)
    app.add_middleware(SecurityHeaders)
    # The version is in the path so that it also reaches the modules that a script imports.
    app.mount("/static/{version}", StaticFiles(packages=[(__package__, "static")]))
    for part in (authenticator, inbox, automations, editor, automation, run, review, files):
        app.include_router(part.router)

    def page_of(request: Request) -> Page:
        return getattr(request.state, "page", None) or Page(request)

    def error_page(request: Request, status: int, message: str) -> Response:
        title = {403: "Not allowed", 404: "Not found"}.get(status, "That did not work")
        return page_of(request).render("error", status, title=title, message=message)

    @app.exception_handler(ActionError)
    async def refused(request: Request, error: ActionError) -> Response:
        if error.status == HTTPStatus.UNAUTHORIZED:
            return authenticator.reject(page_of(request))
        return error_page(request, error.status, error.message)

    @app.exception_handler(HTTPException)
    async def malformed(request: Request, error: HTTPException) -> Response:
        no_page = error.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
        return error_page(request, error.status_code, "There is no such page." if no_page else error.detail)

    @app.exception_handler(NoNamespace)
    async def ask_for_namespace(request: Request, error: NoNamespace) -> Response:
        return page_of(request).render("choose_namespace", 404 if error.missing else 403, **vars(error))

    return app
