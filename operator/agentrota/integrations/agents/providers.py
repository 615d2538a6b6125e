"""Who serves an agent's model, and at which address."""

import re
from collections.abc import Iterator
from typing import Literal
from urllib.parse import parse_qsl, urlencode

from agentrota.api.session import Agent, ModelProvider

ApiFormat = Literal["anthropic", "openai"]
"""The format of requests and responses. A cloud serves both."""

CLOUDS = ("Bedrock", "Vertex", "Azure")
_DIRECT_FORMATS: dict[ModelProvider | None, ApiFormat] = {"Anthropic": "anthropic", "OpenAI": "openai"}

_DEFAULT_PROVIDERS: dict[str, ModelProvider] = {"ClaudeCode": "Anthropic", "Codex": "OpenAI"}
_UNSUPPORTED = (("ClaudeCode", "OpenAI"), ("Codex", "Anthropic"), ("Codex", "Vertex"))
# Stricter than a host name's label: with a region such as "s3", the host would be someone's bucket.
_AWS_REGION = re.compile(r"[a-z]{2,4}(-[a-z]+)+-\d+")
# Consoles and guides show a cloud's address with the path of one of its APIs.
_API_PATHS = {
    "Bedrock": re.compile(r"/(anthropic|openai)(/v1(/.*)?)?$"),
    "Vertex": re.compile(r"/v1(beta1)?(/projects/.*)?$"),
    "Azure": re.compile(r"/(anthropic|openai)(/(v1|responses|deployments)(/.*)?)?$|/api/projects/.*"),
}


def provider_of(agent: Agent) -> ModelProvider | None:
    return agent.provider or _DEFAULT_PROVIDERS.get(agent.type)


def api_formats(agent: Agent) -> set[ApiFormat]:
    """The formats in which the agent may call its provider."""
    only = _DIRECT_FORMATS.get(_DEFAULT_PROVIDERS.get(agent.type) or agent.provider)
    return {only} if only else {"anthropic", "openai"}


def uses_gateway(agent: Agent) -> bool:
    """Otherwise the agent calls its model itself, with a credential from session.env."""
    return bool(agent.secret_ref or agent.base_url or agent.provider in CLOUDS)


def uses_gateway_identity(agent: Agent) -> bool:
    return agent.provider in CLOUDS and agent.secret_ref is None


def aws_url(service: str, region: str) -> str:
    """China and the European Sovereign Cloud have domains of their own."""
    domain = {"cn": "amazonaws.com.cn", "eusc": "amazonaws.eu"}.get(region.partition("-")[0], "amazonaws.com")
    return f"https://{service}.{region}.{domain}"


def default_base_url(agent: Agent) -> str | None:
    """None for Azure, where each customer has an address, and for an agent without a provider."""
    match provider_of(agent), agent.region:
        case "Anthropic", _:
            return "https://api.anthropic.com"
        case "OpenAI", _:
            return "https://api.openai.com"
        case "Bedrock", str(region) if _AWS_REGION.fullmatch(region):
            return aws_url("bedrock-runtime", region)
        case "Vertex", "global":
            return "https://aiplatform.googleapis.com"
        case "Vertex", "us" | "eu":
            return f"https://aiplatform.{agent.region}.rep.googleapis.com"
        case "Vertex", str(region):
            return f"https://{region}-aiplatform.googleapis.com"
    return None


def base_url(agent: Agent) -> str | None:
    """The address to which the gateway sends the credential. A cloud's ends before the path of any API."""
    if not (agent.base_url and agent.provider in _API_PATHS):
        return agent.base_url or default_base_url(agent)
    address, _, query = agent.base_url.partition("?")
    scheme, _, rest = address.rstrip("/").partition("://")
    # Azure's portal adds an api-version, which the APIs that are used here refuse.
    query = urlencode([pair for pair in parse_qsl(query) if pair[0] != "api-version"])
    return f"{scheme}://{_API_PATHS[agent.provider].sub('', rest)}{query and '?'}{query}"


def credential_url(agent: Agent) -> str | None:
    """The address that a Secret's `only-for` annotation must allow."""
    api_format = _DIRECT_FORMATS.get(provider_of(agent))
    base = base_url(agent)
    return direct_url(api_format, base, "") if api_format and base and not agent.base_url else base


def join_url(base: str, path: str) -> str:
    address, _, query = base.partition("?")
    return f"{address.rstrip('/')}/{path}{query and '?'}{query}"


def direct_url(api_format: ApiFormat, base: str, path: str) -> str:
    """For Anthropic, OpenAI and compatible servers. The base URL works with or without its /v1."""
    version = r"/v1/*$" if api_format == "anthropic" else r"/v\d"
    has_version = re.search(version, base.partition("?")[0].split("://", 1)[-1])
    return join_url(base, path if has_version else f"v1/{path}")


def provider_errors(agent: Agent) -> Iterator[str]:
    """What the CRD does not check, such as a conflict with the default type."""
    provider = provider_of(agent)
    if (agent.type, provider) in _UNSUPPORTED:
        yield (
            f"spec.agent.type {agent.type} cannot use spec.agent.provider {provider}. "
            "Set another type or provider. For a router that translates, set baseURL and no provider."
        )
    if provider == "Bedrock" and not _AWS_REGION.fullmatch(agent.region or ""):
        yield "spec.agent.provider Bedrock needs an AWS region in spec.agent.region, such as us-east-1."
    if agent.type == "OpenCode" and not agent.model:
        yield "OpenCode has no default model. Set spec.agent.model."
    if agent.type == "OpenCode" and agent.secret_ref and not (provider or agent.base_url):
        yield "OpenCode has no default provider. Set spec.agent.provider or spec.agent.baseURL."
    if (agent.type, provider) == ("Codex", "Bedrock") and not agent.model:
        yield "Codex has no default model on Bedrock. Set spec.agent.model to the model's ID there."
