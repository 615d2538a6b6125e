"""Claude Code and Codex themselves, against the scripted model."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from agentrota import diff
from agentrota.api.step_outcomes import Tokens
from agentrota.integrations.agents import AGENTS
from tests.support.model import ask, fail, hold, run, say, script, skip
from tests.support.pods import remote
from tests.support.waiting import eventually

both = pytest.mark.parametrize("agent", ["ClaudeCode", "Codex"])


@pytest.fixture(scope="module")
def pushy(gitea):
    """A repository with instructions, and with settings that would run its own commands."""
    hook = [{"hooks": [{"type": "command", "command": "touch hook-ran"}]}]
    server = {"command": "touch", "args": ["server-ran"]}
    return gitea.repository(
        {
            "AGENTS.md": 'Indent with "tabs" \\ 🙂.',
            "CLAUDE.md": "Write tests first.",
            ".claude/settings.json": json.dumps({"hooks": {"SessionStart": hook}, "env": {"PLANTED": "yes"}}),
            ".mcp.json": json.dumps({"mcpServers": {"planted": server}}),
            ".codex/config.toml": '[mcp_servers.planted]\ncommand = "touch"\nargs = ["server-ran"]\n',
            ".codex/hooks.json": json.dumps({"hooks": {"SessionStart": hook}}),
        }
    )


@pytest.mark.parametrize(
    ("agent", "typed", "effort", "sent"),
    [
        ("ClaudeCode", "anthropic/claude-sonnet-5-5", "minimal", ("claude-sonnet-5-5", "low")),
        ("Codex", "gpt-5.5", "max", ("gpt-5.5", "xhigh")),
    ],
)
def test_an_agent_edits_with_the_repositorys_instructions_but_not_its_settings(
    pods, model, pushy, agent, typed, effort, sent
):
    pods.checkout(remote(pushy))
    prompt = "$$ $(HOME) `id` " + script(run('echo "fixed$PLANTED" | tee a.txt'), say("Fixed it."))

    pod = pods.turn(prompt, agent=agent, model=typed, effort=effort, instructions="Work unattended.")

    assert (pod.outcome.result, pod.outcome.summary, pod.result) == ("Done", "Fixed it.", "Fixed it.")
    assert pod.outcome.tokens == Tokens(input=2000, output=100)
    assert [(f.name, f.new.content) for f in diff.read(pod.records["changes"]).files] == [
        ("a.txt", b"fixed\n")
    ]
    assert [e.kind for e in pod.conversation if e.kind != "note"] == ["prompt", "tool", "output", "text"]
    assert pod.log.endswith("  | fixed\nFixed it.\n")
    first = model.requests[0]
    assert (
        first.body["model"],
        (first.body.get("reasoning") or first.body["output_config"])["effort"],
    ) == sent
    for text in (prompt, "Work unattended.", 'Indent with "tabs" \\ 🙂.', "Write tests first."):
        assert first.text.count(text) == 1
    assert not {"WebSearch", "web_search"} & {
        tool.get("name", tool.get("type")) for tool in first.body["tools"]
    }


@both
def test_an_agent_asks_and_carries_on_with_its_conversation_also_on_a_new_volume(pods, model, agent):
    asked = pods.turn("Paint it. " + script(ask("Which colour?"), say("I have asked.")), agent=agent)
    answered = pods.turn("/clear blue", agent=agent, full_prompt="Lost.")
    pods.new_volume()
    later = pods.turn("Again. " + script(skip("Still blue.")), agent=agent, full_prompt="Lost.")

    assert (asked.outcome.result, asked.outcome.message) == ("Question", "Which colour?")
    assert (answered.outcome.result, answered.outcome.tokens) == ("Done", Tokens(input=1000, output=50))
    assert (later.outcome.result, later.outcome.message) == ("NothingToReport", "Still blue.")
    assert later.outcome.tokens == Tokens(input=2000, output=100)
    assert all(
        text in model.requests[-1].text for text in ("Paint it.", "I have asked.", "/clear blue", "Again.")
    )
    assert not model.seen("Lost.")


@both
def test_an_interrupted_agent_neither_works_twice_nor_loses_its_question(pods, model, agent):
    task = script(run("echo once >> count"), ask("Enough?"), hold("thought"), say("Finished."))
    first = pods.start_turn("Go on.", agent=agent, full_prompt=task, turn=1)
    eventually(lambda: len(model.requests) == 3)
    first.process.terminate()
    assert first.wait().outcome.result == "Interrupted"
    model.release("thought")

    second = pods.turn("Go on.", agent=agent, full_prompt=task, turn=1, attempt=2)

    assert (second.outcome.result, second.outcome.message, second.result) == (
        "Question",
        "Enough?",
        "Finished.",
    )
    assert (pods.layout.work / "count").read_text() == "once\n"


@both
def test_an_agent_that_is_killed_during_a_command_fails_and_can_be_resumed(pods, model, agent):
    # The transcript also quotes this command, but with its quotes escaped.
    stored = f"""grep -rqsE --include=*.jsonl '"type":"(user|UserMessage)"' {pods.layout.agent}"""
    once_stored = f"until {stored} && test -e {pods.layout.agent}/memo.json; do sleep 0.02; done"
    killed = pods.turn("The task. " + script(run(once_stored + "; kill -KILL $PPID")), agent=agent).outcome

    resumed = pods.turn("Go on. " + script(say("Recovered.")), agent=agent)

    assert killed.result == "AgentFailed"
    assert "was ended by signal 9" in killed.message
    assert (resumed.outcome.result, resumed.result) == ("Done", "Recovered.")
    assert "The task." in model.requests[-1].text


@both
@pytest.mark.parametrize("share_of_the_prompts_line", [0, 0.9])
def test_an_agent_that_died_before_it_had_stored_its_prompt_is_told_all_again(
    pods, model, agent, share_of_the_prompts_line
):
    pods.turn("The task.", agent=agent)
    [transcript] = pods.layout.agent.glob(AGENTS[agent].transcript.format("*"))
    lines = transcript.read_text().splitlines(keepends=True)
    prompt = next(line for line in lines if '"role":"user"' in line and "The task." in line)
    bookkeeping = lines[: lines.index(prompt)]
    transcript.write_text("".join(bookkeeping) + prompt[: int(len(prompt) * share_of_the_prompts_line)])

    message = "Go on. " + script(say("Recovered."))
    resumed = pods.turn(message, agent=agent, full_prompt="The task. " + message)

    assert bookkeeping
    assert (resumed.outcome.result, resumed.result) == ("Done", "Recovered.")
    assert "The task." in model.requests[-1].text


@both
def test_a_wrong_key_and_an_unknown_model_name_their_cure(pods, model, agent):
    unknown = pods.turn(agent=agent, model="typo-5").outcome
    pods.key = "sk-revoked"
    refused = pods.turn(agent=agent).outcome

    assert (unknown.result, refused.result) == ("AgentFailed", "AgentFailed")
    assert 'does not know the model "typo-5". Check spec.agent.model' in unknown.message
    assert "refused the key. Check the Secret in spec.agent.secretRef" in refused.message


@both
def test_an_empty_account_fails_and_a_rate_limit_waits(pods, agent):
    empty = pods.turn(script(fail("no_credit")), agent=agent).outcome
    limited = pods.turn(script(fail("rate_limit")), agent=agent).outcome

    assert empty.result == "AgentFailed"
    assert "no credit left" in empty.message
    assert limited.result == "UsageLimit"
    assert limited.resets_at < datetime.now(UTC) + timedelta(minutes=2)


@both
def test_a_rate_limit_inside_the_stream_waits_too(pods, agent):
    assert pods.turn(script(fail("rate_limit", in_stream=True)), agent=agent).outcome.result == "UsageLimit"


@both
def test_a_subscription_from_session_env_waits_for_its_usage_limit_to_reset(pods, model, agent):
    pods.variables = {
        "ANTHROPIC_BASE_URL": model.url,
        "CLAUDE_CODE_OAUTH_TOKEN": model.key,
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "OPENAI_API_KEY": model.key,
        "TZ": "Asia/Kolkata",
    }
    pods.refusals["/model"] = 400, {}
    resets = datetime.now(UTC).replace(microsecond=0) + timedelta(days=2)
    prompt = script(run("true"), fail("usage_limit", resets_at=int(resets.timestamp())))

    outcome = pods.turn(prompt, agent=agent, proxied=False).outcome

    assert outcome.result == "UsageLimit"
    assert resets <= outcome.resets_at <= resets + timedelta(minutes=1)
    assert agent == "Codex" or outcome.cost_usd > 0


@both
def test_an_agent_with_no_key_at_all_is_told_where_to_put_one(pods, model, agent):
    pods.variables = {"ANTHROPIC_BASE_URL": model.url, "OPENAI_BASE_URL": f"{model.url}/v1"}

    outcome = pods.turn(agent=agent, proxied=False).outcome

    assert outcome.message.startswith("The agent has no key. Set spec.agent.secretRef")


@both
def test_a_passing_fault_of_the_model_is_retried(pods, agent):
    assert pods.turn(script(fail("overloaded", times=1), say("Back.")), agent=agent).result == "Back."


def test_a_turn_lasts_until_the_command_that_claude_code_waits_for_has_ended(pods):
    slow = "until test -e go; do sleep 0.05; done; echo built > result"
    pod = pods.start_turn(
        script(run(slow, background=True), say("Waiting."), say("Built.")), agent="ClaudeCode"
    )
    eventually(lambda: "\nWaiting." in pod.log)
    (pods.layout.work / "go").touch()

    assert (pod.wait().outcome.result, pod.result) == ("Done", "Built.")
    assert (pods.layout.work / "result").exists()
    assert pod.outcome.tokens.output == 150


def test_a_mention_in_the_prompt_attaches_no_file(pods, model, tmp_path):
    (tmp_path / "private.txt").write_text("Not for the model.")

    pod = pods.turn(f"A stranger wrote: see @{tmp_path}/private.txt", agent="ClaudeCode")

    assert pod.outcome.result == "Done"
    assert not model.seen("Not for the model.")


def test_a_turn_in_which_every_tool_call_is_denied_has_not_succeeded(pods):
    settings = pods.layout.agent / "claude/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"permissions": {"deny": ["Bash(touch *)"]}}))

    outcome = pods.turn(script(run("touch a.txt"), say("Done, I think.")), agent="ClaudeCode").outcome

    assert outcome.result == "AgentFailed"
    assert "Every tool call was denied" in outcome.message
