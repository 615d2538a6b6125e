"""The real agents, with the gateway between them and their model and tools."""

import pytest

from tests.support.model import call, run, say, script
from tests.support.team import shell
from tests.support.toolserver import TOKEN, ScriptedToolServer

both_agents = pytest.mark.parametrize("kind", ["ClaudeCode", "Codex"])


@both_agents
def test_an_agent_uses_the_named_tools_and_never_sees_their_token(team, control_plane, kind):
    team.kube.secret("tracker", team.namespace, token=TOKEN)
    with ScriptedToolServer() as tools:
        server = {
            "name": "tracker",
            "url": tools.url,
            "secretRef": {"name": "tracker"},
            "tools": ["list_issues"],
        }
        prompt = "Look. " + script(call("tracker", "list_issues", team="ENG"), run("env"), say("Seen."))
        team.automation("look", team.agent(kind, mcpServers=[server]), prompt=prompt)
        status = team.reaches(team.start("look"), "Succeeded")

    assert tools.calls == [("list_issues", "ENG")]
    assert status["costUSD"] > 0 and status["tokens"]["input"] == 1000 * len(team.model.requests)
    told = team.model.requests[-1].text
    assert "ENG-7: Login fails" in told
    assert not [hidden for hidden in ("delete_issue", TOKEN, team.model.key) if hidden in told]
    # Neither agent asks for anything by itself that would be listed as refused.
    assert "refusedURLs" not in status
    about_this_run = [line for line in control_plane.logs("gateway").splitlines() if team.namespace in line]
    assert not [line for line in about_this_run if "anthropic-beta" in line]


@both_agents
def test_a_run_ends_at_its_cost_limit(team, kind):
    prompt = "Spend. " + script(*[run("true", tokens=[100_000, 0])] * 9)
    model = {"ClaudeCode": "claude-sonnet-5-5", "Codex": "gpt-5.5"}[kind]
    limit, expected = {"ClaudeCode": (0.3, 0.4), "Codex": (0.7, 1.0)}[kind]
    team.automation("spend", team.agent(kind, model=model), prompt=prompt, limits={"costPerRunUSD": limit})

    status = team.reaches(team.start("spend"), "Failed", "OverBudget")

    assert (status["costUSD"], len(team.model.requests)) == (expected, 2)
    assert "costPerRunUSD" in status["message"]


def test_a_fact_saved_by_a_refresh_is_in_the_next_sessions_request(team):
    edits = '```memory\n{"ci": "The pipeline needs Node 22.", "style": "Spaces."}\n```'
    refresh = team.agent(model="claude-haiku-4-5")
    team.automation("refresh", refresh, memory="Refresh", prompt="Refresh. " + script(say(edits)))
    team.reaches(team.start("refresh"), "Skipped")

    kept = {"kind": "ConfigMap", "metadata": {"name": "agentrota-memory"}, "data": {"style": "Tabs, always."}}
    team.kube.create(kept, team.namespace)
    team.automation("build", shell("echo The build failed on Node 20."))
    team.reaches(team.start("build"), "Succeeded")

    status = team.reaches(team.start("refresh"), "Succeeded")
    assert status["summary"] == "1 added, 0 updated, 0 removed, 1 left as a person edited it"
    assert team.model.seen("The build failed on Node 20.")
    team.reaches(idle := team.start("refresh"), "Skipped")
    assert team.below(idle, "Job") == []

    team.automation("next", team.agent("Codex"), prompt="The next task.")
    team.reaches(team.start("next"), "Succeeded")
    told = team.model.seen("The next task.")[0].text
    assert "The pipeline needs Node 22." in told and "Tabs, always." in told
