"""What a session may reach, and what it asked for in vain."""

from typing import Annotated, Literal

from pydantic import Field

from agentrota.api.base import Model, Name, Open, SecretRef, WebAddress

Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
READ_METHODS: list[Method] = ["GET", "HEAD"]


class PublicUrl(Model):
    url: WebAddress
    """This address and everything below it, by whole path segments. It has no query and no wildcard."""
    methods: Annotated[list[Method], Field(min_length=1, max_length=7)] = READ_METHODS
    """The HTTP methods that are allowed. Default: GET and HEAD."""


class AllowedUrl(PublicUrl):
    secret_ref: SecretRef | None = None
    """A token, or the keys username and password. The gateway adds it; the pod never has it."""


class Network(Model):
    mode: Literal["None", "Internet"] = "None"
    """None (default) reaches only the gateway. Internet adds DNS and every public address."""
    urls: Annotated[list[AllowedUrl], Field(max_length=50)] = []
    """What the agent and setup may fetch through the gateway. Setup then has only the agent's network."""
    url_sets: Annotated[list[Name], Field(max_length=20)] = []
    """More URLs: the names of lists in the chart's urlSets."""
    allow: Annotated[list[Open], Field(max_length=50)] = []
    """More NetworkPolicy egress rules. An unknown key or an empty list makes the Automation not Ready."""

    @property
    def names_urls(self) -> bool:
        return bool(self.urls or self.url_sets)


class UrlLimits(Model):
    """For one run, over its setup and all its turns."""

    requests: Annotated[int, Field(ge=1)] = 100_000
    megabytes: Annotated[int, Field(ge=1)] = 20_000


class RefusedUrl(Model):
    url: str
    """What was asked for, without its query."""
    method: str = "GET"
    """The request's HTTP method."""
    message: str | None = None
    """The cause, if it is not that spec.session.network.urls lacks the URL."""


class Outbound(Model):
    proxy_url: str | None = None
    """The proxy for HTTP and HTTPS."""
    no_proxy: list[str] = []
    """Hosts that are reached directly, beside the API server and the gateway."""
    ca_bundle: str | None = None
    """PEM certificates to trust beside the system's."""
