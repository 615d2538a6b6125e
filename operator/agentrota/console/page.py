"""Builds the response to one request: templates, URLs and cookies. It does not know who the user is."""

import secrets
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import quote, unquote, urlencode

import jinja2
from fastapi import Request
from fastapi.responses import RedirectResponse, Response

from agentrota.api import names
from agentrota.api.base import condition, duration_text, now, stamp
from agentrota.api.install import Install
from agentrota.api.text import counted
from agentrota.console import guard, text, wording
from agentrota.console.advice import advice
from agentrota.console.responses import html_response
from agentrota.rules.network import refusals
from agentrota.rules.run import check_results, proposal_text, proposals, review_text
from agentrota.rules.run.review import prefers_pull_request

# The script sends this when it refreshes a page in place.
_REFRESH_HEADER = "X-Refresh"
# And this when it sends a form itself. It must see a redirect, which fetch() would follow unseen.
_SCRIPT_HEADER = "X-Sent-By-Script"
ALL_NAMESPACES = "*"


class Page:
    def __init__(self, request: Request) -> None:
        self.request = request
        request.state.page = self
        self.install: Install = request.app.state.install
        self.posted: guard.Posted = {}
        self.scope: str | None = None
        """The namespace that a list shows, or ALL_NAMESPACES. It is part of the page's address."""
        self._root: str = request.app.state.root
        self._secure = "https" in (
            request.url.scheme,
            request.headers.get("X-Forwarded-Proto"),
            (self.install.public_url or "").partition(":")[0],
        )
        self._cookies: dict[str, str | None] = {}

    async def read_post(self) -> None:
        if self.request.method == "POST":
            self.posted = await guard.read_form(self.request, self.cookie("csrf"), self.install.public_url)

    def field(self, name: str) -> str:
        return self.posted.get(name, [""])[0].replace("\r\n", "\n")

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def url(self, *segments: object, **query: object) -> str:
        path = f"{self._root}/" + "/".join(quote(str(each), safe="") for each in segments)
        given = {key: value for key, value in query.items() if value is not None}
        return f"{path}?{urlencode(given, safe='*')}" if given else path

    def here(self, **query: object) -> str:
        """This page's address, with these parameters changed."""
        scope = {"namespace": self.scope} if self.scope else {}
        given = {**self.request.query_params, **scope, **query}
        kept = {key: value for key, value in given.items() if value is not None}
        return quote(self.request.scope["path"]) + (f"?{urlencode(kept, safe='*')}" if kept else "")

    def list_url(self, *segments: object, **query: object) -> str:
        """The address of a list, or of the form for a new Automation, in the namespace that this page shows.

        From an object's page, someone who last listed all namespaces goes back to all.
        """
        own = self.request.path_params.get("namespace")
        if own and self.cookie("namespace") == ALL_NAMESPACES:
            own = ALL_NAMESPACES
        return self.url(*segments, **{"namespace": self.scope or own, **query})

    @property
    def is_refresh(self) -> bool:
        return _REFRESH_HEADER in self.request.headers

    @property
    def subject(self) -> str:
        """The object that this page is about, with its namespace."""
        return "/".join(
            self.request.path_params[key] for key in ("namespace", "name") if key in self.request.path_params
        )

    @property
    def gateway_url(self) -> str:
        """The gateway's public address, or "" on a person's own machine."""
        seen = f"http{'s' * self._secure}://{self.request.url.netloc}"
        return "" if self._root else (self.install.public_url or seen).rstrip("/")

    def local_url(self, address: str) -> str | None:
        """The address, if it is one of the console's own."""
        plain = address.isascii() and address.isprintable() and "\\" not in address
        return address if plain and address.startswith(self.url()) and not address.startswith("//") else None

    def cookie(self, name: str) -> str | None:
        return self.request.cookies.get(self._cookie_name(name))

    def set_cookie(self, name: str, value: str | None) -> None:
        self._cookies[name] = value

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        csrf = self.cookie("csrf")
        if not csrf:
            self.set_cookie("csrf", csrf := secrets.token_urlsafe(24))
        notice = None if self.is_refresh else self.cookie("notice")
        if notice:
            self.set_cookie("notice", None)
        shared = {"page": self, "url": self.url, "csrf": csrf, "notice": unquote(notice or ""), "now": now()}
        html = _templates().get_template(f"{template}.html").generate(shared | values)
        return self._with_cookies(html_response(html, status))

    def redirect(self, address: str, notice: str | None = None, status: int = 303) -> Response:
        if notice:
            self.set_cookie("notice", quote(notice[:300]))
        if _SCRIPT_HEADER in self.request.headers:
            status = 204
        return self._with_cookies(RedirectResponse(address, status))

    def _cookie_name(self, name: str) -> str:
        # The prefix stops a neighbouring host from setting it.
        return f"{'__Host-' if self._secure and not self._root else ''}agentrota-{name}"

    def _with_cookies(self, response: Response) -> Response:
        for name, value in self._cookies.items():
            # Lax, since links to runs arrive from chats.
            response.set_cookie(
                self._cookie_name(name),
                value or "",
                max_age=0 if value is None else None,
                path=self.url(),
                secure=self._secure,
                httponly=True,
                samesite="lax",
            )
        return response


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    helpers = (
        wording.tone,
        wording.words,
        counted,
        wording.relative,
        wording.dollars,
        wording.web_link,
    )
    formatting = (text.markdown, text.plain, text.excerpt, text.tail)
    review = (
        review_text.outline,
        review_text.warnings,
        review_text.what_happened,
        review_text.what_discarding_drops,
    )
    environment.filters |= {
        each.__name__: each for each in (*helpers, *formatting, *review, stamp, duration_text)
    }
    environment.filters |= {
        "check_summary": check_results.summary,
        "check_verdict": check_results.verdict,
        "check_caution": check_results.caution,
        "prefers_pull_request": prefers_pull_request,
        "current_checks": check_results.current,
    }
    # Browsers keep static files, so their address changes with their content.
    static = sorted(each.read_text() for each in files(__package__).joinpath("static").iterdir())
    environment.globals |= {
        "SIGNS": wording.SIGNS,
        "advice": advice,
        "condition": condition,
        "short_hash": names.short_hash,
        "refusals": refusals,
        "proposals": proposals,
        "proposal_text": proposal_text,
        "STATIC_VERSION": names.short_hash(*static),
    }
    return environment
