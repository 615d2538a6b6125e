import json

import pytest
from fastapi import HTTPException
from pydantic import ValidationError

from agentrota.api.automation import AutomationSpec, Defaults
from agentrota.api.base import SecretRef
from agentrota.api.install import ModelIdentity
from agentrota.api.session import Agent
from agentrota.clients.kube import SecretError
from agentrota.clients.kube.model_credentials import AwsKeys, parse_model_credential
from agentrota.gateway.proxy.model.endpoints import endpoint_for, provider_url
from agentrota.integrations.agents.providers import aws_url
from agentrota.rules.automation.model_identity import identity_refusal
from agentrota.rules.automation.secret_access import secret_uses
from agentrota.rules.run.settings import resolve, spec_problem

BEDROCK = {"provider": "Bedrock", "region": "us-east-1"}
VERTEX = {"provider": "Vertex", "project": "acme", "region": "global"}
AZURE = "https://acme.services.ai.azure.com"
CLAUDE_ON_VERTEX = "publishers/anthropic/models/claude:rawPredict"


def spec(**agent):
    return AutomationSpec.model_validate({"prompt": "Work.", "agent": agent})


def url(path, **fields):
    agent = spec(**fields).agent
    endpoint = endpoint_for(agent, "POST", path)
    return str(provider_url(agent, endpoint, endpoint.model or "claude"))


@pytest.mark.parametrize(
    ("region", "host"),
    [
        ("global", "aiplatform.googleapis.com"),
        ("eu", "aiplatform.eu.rep.googleapis.com"),
        ("us-east5", "us-east5-aiplatform.googleapis.com"),
    ],
)
def test_vertex_gets_the_specs_project_and_region_whatever_the_agent_asks(region, host):
    found = url(f"v1/projects/other/locations/other/{CLAUDE_ON_VERTEX}", **VERTEX | {"region": region})
    assert found == f"https://{host}/v1/projects/acme/locations/{region}/{CLAUDE_ON_VERTEX}"


def test_a_bedrock_model_stays_one_part_of_the_path():
    found = url("model/a/../../guardrail/x/invoke", **BEDROCK)
    assert found == "https://bedrock-runtime.us-east-1.amazonaws.com/model/a%2F..%2F..%2Fguardrail%2Fx/invoke"
    with pytest.raises(HTTPException, match="forwards only"):
        url("model/claude/converse", **BEDROCK)


@pytest.mark.parametrize(
    "pasted",
    [
        *("", "/", "/openai/v1/", "/anthropic/v1/messages", "/api/projects/agents"),
        "/openai/responses?api-version=2025-04-01-preview",
        "/openai/deployments/gpt/chat/completions?api-version=2025-01-01-preview",
    ],
)
def test_azures_address_as_its_portal_shows_it(pasted):
    found = url("v1/responses", type="Codex", provider="Azure", baseURL=AZURE + pasted)
    assert found == f"{AZURE}/openai/v1/responses"


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ({"provider": "Bedrock"}, "region"),
        ({"region": "us-east-1"}, "region"),
        ({"provider": "Vertex", "region": "global"}, "project"),
        (VERTEX | {"region": "example.com/"}, "region"),
        ({"provider": "Azure"}, "baseURL"),
    ],
)
def test_a_provider_comes_with_its_own_fields(agent, cause):
    with pytest.raises(ValidationError, match=cause):
        Agent.model_validate(agent)


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ({"provider": "OpenAI"}, "ClaudeCode cannot use"),
        (VERTEX | {"type": "Codex"}, "Codex cannot use"),
        (BEDROCK | {"region": "s3"}, "an AWS region"),
        (BEDROCK | {"type": "Codex"}, "spec.agent.model"),
    ],
)
def test_what_cannot_work_is_an_invalid_spec(agent, cause):
    assert cause in spec_problem(spec(**agent)).message


def test_one_providers_defaults_never_reach_another():
    default = {"type": "Codex", "effort": "low", "model": "gpt-5.5", "secretRef": {"name": "openai"}}
    azure = {"provider": "Azure", "baseURL": AZURE}

    def resolved(default, **agent):
        return resolve(spec(**agent), Defaults.model_validate({"agent": default})).agent.written()

    assert resolved(default, **azure) == azure | {"type": "Codex", "effort": "low"}
    assert resolved(default, provider="OpenAI") == default | {"provider": "OpenAI"}
    assert resolved(VERTEX, provider="Anthropic") == {"provider": "Anthropic"}
    assert resolved(VERTEX, model="opus") == VERTEX | {"model": "opus"}


def test_a_restricted_secret_is_checked_against_the_clouds_address():
    (use,) = secret_uses(spec(**BEDROCK, secretRef={"name": "aws"}))
    assert use.urls == ("https://bedrock-runtime.us-east-1.amazonaws.com",)


@pytest.mark.parametrize(
    ("agent", "allowed"),
    [
        (BEDROCK, True),
        (BEDROCK | {"baseURL": "https://llm.example"}, False),
        ({"provider": "Azure", "baseURL": f"{AZURE}/anthropic"}, True),
        ({"provider": "Azure", "baseURL": f"{AZURE}.example"}, False),
        ({"provider": "Azure", "baseURL": "https://other.services.ai.azure.com"}, False),
    ],
)
def test_where_the_gateways_own_token_may_go(agent, allowed):
    identity = ModelIdentity(namespaces=["team"], base_urls=[f"{AZURE}/openai/v1"])
    assert (identity_refusal(spec(**agent).agent, "team", identity) is None) == allowed


def test_aws_keys_as_the_credentials_file_spells_them():
    data = {"aws_access_key_id": b"AKIA\n", "aws_secret_access_key": b" secret\r\n"}
    assert parse_model_credential(data, SecretRef(name="aws"), "Bedrock") == AwsKeys("AKIA", "secret")


@pytest.mark.parametrize(
    "content",
    [
        "an-api-key",
        json.dumps({"type": "external_account", "credential_source": {"file": "/etc/hostname"}}),
        json.dumps(
            {"type": "service_account", "client_email": "a", "private_key_id": "b", "private_key": "c"}
        ),
    ],
)
def test_vertex_takes_only_a_service_accounts_key(content):
    with pytest.raises(SecretError, match="not the key of a Google service account"):
        parse_model_credential({"token": content.encode()}, SecretRef(name="google"), "Vertex")


@pytest.mark.parametrize(
    ("region", "domain"),
    [
        ("us-gov-west-1", "amazonaws.com"),
        ("cn-north-1", "amazonaws.com.cn"),
        ("eusc-de-east-1", "amazonaws.eu"),
    ],
)
def test_each_aws_partition_has_its_own_domain(region, domain):
    assert aws_url("sts", region) == f"https://sts.{region}.{domain}"
