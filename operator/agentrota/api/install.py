"""The settings of one install: the config file that the chart renders for the operator and the gateway."""

from typing import Annotated, Literal

from pydantic import ByteSize, Field, IPvAnyNetwork

from agentrota.api import names
from agentrota.api.automation import Defaults
from agentrota.api.base import Duration, Model, Name, Open, Reference, WebAddress
from agentrota.api.network import Outbound, PublicUrl, UrlLimits


class Ports(Model):
    public: int = names.PUBLIC_PORT
    sessions: int = names.SESSIONS_PORT
    records: int = names.RECORDS_PORT
    health: int = names.HEALTH_PORT
    metrics: int = names.METRICS_PORT


Dollars = Annotated[float, Field(ge=0, le=10**6)]


class ModelPrice(Model):
    """US dollars per million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    """Default: as `input`."""
    cache_write: Dollars | None = None
    """Default: as `input`."""
    web_search: Dollars = 10
    """Per thousand searches. The default is Anthropic's and OpenAI's list price."""


class ModelIdentity(Model):
    """Who may call a cloud's models with the gateway's workload identity."""

    namespaces: list[str] = []
    base_urls: list[WebAddress] = Field(default=[], alias="baseURLs")
    """Where its tokens may be sent, beside the public addresses of Bedrock and Vertex."""


class Install(Model):
    name: str = "agentrota"
    """The release's name: NAME-operator is the Lease, and NAME-gateway the Service."""
    namespace: str = "agentrota"
    """Where the operator and the gateway run."""
    namespaces: list[str] = []
    """The namespaces that are served. Empty: all."""
    max_sessions: Annotated[int, Field(ge=1)] = 8
    max_sessions_per_namespace: Annotated[int, Field(ge=1)] | None = None
    require_network_isolation: bool = True
    session_image: str = "agentrota-session:0.1.0"
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    image_pull_secrets: list[Reference] = []
    """For the session image; they must exist in each namespace that is served."""
    git_resources: Open | None = None
    """Requests and limits of the containers that clone and push. Default: those of the agent's."""
    defaults: Defaults = Field(default_factory=Defaults)
    model_prices: dict[str, ModelPrice] = {}
    """By the model's name. They take precedence over list prices."""
    model_identity: ModelIdentity = Field(default_factory=ModelIdentity)
    bind_address: str = "0.0.0.0"
    ip_families: list[Literal["IPv4", "IPv6"]] = ["IPv4"]
    """Those of the cluster's pods."""
    ports: Ports = Field(default_factory=Ports)
    gateway_address: str | None = None
    """The IP at which the operator and pods reach the gateway. Default: its Service's."""
    gateway_labels: dict[str, str] = {
        "app.kubernetes.io/name": "agentrota",
        "app.kubernetes.io/component": "gateway",
    }
    """Selects the gateway's pods in a session's NetworkPolicy."""
    record_store: str = "file:///var/lib/agentrota"
    """file:///FOLDER or s3://BUCKET/PREFIX."""
    max_cache_size: ByteSize = ByteSize(4 << 30)
    """What all of session.cache's snapshots may take of it."""
    public_url: str | None = None
    """Where people and services reach the gateway's public port."""
    console: bool = False
    """Whether the gateway serves the console."""
    blocked_ranges: list[IPvAnyNetwork] = []
    """Refused, like link-local ones, wherever an Automation names an address. The chart adds loopback."""
    outbound: Outbound = Field(default_factory=Outbound)
    url_sets: dict[Name, Annotated[list[PublicUrl], Field(max_length=50)]] = {}
    """The lists that an Automation can name in session.network.urlSets."""
    url_limits: UrlLimits = Field(default_factory=UrlLimits)
    encrypt_session_traffic: bool = True
    """Whether a run's pods speak TLS to the gateway."""
    poll_interval: Duration = "1m"
    """How often boards and open pull requests are read."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def run_url(self, namespace: str, name: str) -> str | None:
        """The run's page, if the install has a console with a public address."""
        return (
            f"{self.public_url.rstrip('/')}/runs/{namespace}/{name}"
            if self.console and self.public_url
            else None
        )
