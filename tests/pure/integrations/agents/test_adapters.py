"""What the real programs cannot be made to print on demand."""

import json
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentrota.api.assignments import TurnAssignment
from agentrota.integrations.agents import AGENTS
from agentrota.integrations.agents.base import TOKEN, Environment, ResumeState

NOW = datetime(2027, 3, 1, 9, tzinfo=UTC)
both = pytest.mark.parametrize("kind", ["ClaudeCode", "Codex"])


def agent_of(kind, instructions="", variables=None, **fields):
    assignment = TurnAssignment(
        turn=1,
        attempt=1,
        prompt="",
        full_prompt="Work.",
        agent=kind,
        timeout_seconds=1,
        probe_port=1,
        **fields,
    )
    folders = Path("/work"), Path("/state"), Path("/scratch")
    variables = {TOKEN: "pod-token", **(variables or {})}
    return AGENTS[kind](
        Environment(
            assignment, ResumeState(), *folders, "http://gateway", instructions, "http://tools", variables
        )
    )


@both
def test_exit_code_zero_without_a_closing_event_is_not_done(kind):
    result = agent_of(kind).result(0, NOW)

    assert result.result == "AgentFailed"
    assert "had not finished" in result.message


def test_a_failure_of_the_model_is_not_done_even_with_exit_code_zero():
    claude, codex = agent_of("ClaudeCode"), agent_of("Codex")
    claude.read('{"type": "assistant", "error": "server_error"}')
    claude.read('{"type": "result", "subtype": "success", "is_error": true, "api_error_status": 529}')
    codex.read('{"type": "turn.failed", "error": {"message": "unexpected status 503"}}')

    for agent in (claude, codex):
        assert agent.result(0, NOW).result == "AgentFailed"
        assert "kept failing" in agent.result(0, NOW).message


def test_codex_with_every_command_declined_is_not_done():
    codex = agent_of("Codex")
    item = {"id": "1", "type": "command_execution", "command": "make", "status": "declined"}
    codex.read(json.dumps({"type": "item.completed", "item": item}))
    codex.read('{"type": "turn.completed", "usage": {"input_tokens": 1, "output_tokens": 1}}')

    assert "Every tool call was denied" in codex.result(0, NOW).message


@both
@pytest.mark.parametrize(
    "line",
    [
        "Segmentation fault",
        '{"type": "assistant", "message": {"content": [{"type": "text", "te',
        "[" * 10_000,
        '{"type": "item.completed", "item": {"type": "command_execution"}}',
        '{"type": "result", "model_usage_since_last_result": [1]}',
        '{"type": "new-in-this-version"}',
    ],
    ids=range(6),
)
def test_a_line_that_is_not_understood_is_at_most_a_note(kind, line):
    assert [entry.kind for entry in agent_of(kind).read(line)] in ([], ["note"])


@given(st.text())
def test_any_instructions_stay_one_string_in_codexs_settings(instructions):
    (settings,) = agent_of("Codex", instructions).launch().files.values()

    assert tomllib.loads(settings)["developer_instructions"] == instructions


def test_with_the_proxy_no_variable_leads_claude_code_around_it():
    own = {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BASE_URL": "https://other.example"}

    proxied = agent_of("ClaudeCode", variables=own).launch().variables
    direct = agent_of("ClaudeCode", variables=own, proxied=False).launch().variables

    assert proxied["ANTHROPIC_BASE_URL"] == "http://gateway/model"
    assert "CLAUDE_CODE_USE_BEDROCK" not in proxied
    assert own.items() <= direct.items()
    assert "ANTHROPIC_API_KEY" not in direct
