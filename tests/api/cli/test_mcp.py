import contextlib
import json
import subprocess
from datetime import datetime

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support import model as scripted
from tests.support.console import incomplete_checkout
from tests.support.tools import program
from tests.support.waiting import eventually

OTHER_FIELDS = {
    "repositories": [{"url": "https://example.com/acme/api", "secretRef": {"name": "git"}}],
    "agent": {"secretRef": {"name": "model"}, "baseURL": "https://models.example.com"},
    "delivery": [{"slack": {"secretRef": {"name": "slack"}}}],
    "session": {"env": [{"name": "KEY", "value": "not-for-a-chat"}]},
}
EVENTS = {"types": ["github.issue.opened"], "secretRef": {"name": "signing"}, "when": {"actors": ["ada"]}}


class McpClient:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, **arguments):
        answer = await self.client.call_tool(tool, arguments)
        assert not answer.is_error, answer.content
        return json.loads(answer.content[0].text)

    async def refused(self, tool, **arguments):
        answer = await self.client.call_tool(tool, arguments)
        assert answer.is_error, answer.content
        return answer.content[0].text


@contextlib.asynccontextmanager
async def chat(project, person, query=None):
    url = f"{project.url}/mcp" + (f"?namespace={project.namespace}" if query is None else query)
    headers = {"Authorization": f"Bearer {person.kube.token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield McpClient(client)


async def test_no_tool_decides_on_changes_or_takes_a_secret(project, admin):
    async with chat(project, admin) as ask:
        tools = (await ask.client.list_tools()).tools
        extra = {"name": "a", "prompt": "Look."}
        assert "repositories" in await ask.refused("automation_create", **extra, **OTHER_FIELDS)
        assert "secretRef" in await ask.refused("automation_create", **extra, triggers={"events": [EVENTS]})
    verbs = ("list", "create", "update", "pause", "rotate", "delete", "run", "runs")
    assert {tool.name for tool in tools} == {"memory_refresh_run", *(f"automation_{verb}" for verb in verbs)}
    assert "secretRef" not in json.dumps([tool.input_schema for tool in tools])
    assert project.kube.list("Automation", project.namespace) == []


async def test_a_member_creates_their_own_like_another(project):
    project.automation(
        "model", schedule="@daily", triggers={"events": [EVENTS]}, suspend=True, **OTHER_FIELDS
    )
    async with chat(project, project.person("mel", "member")) as ask:
        made = await ask(
            "automation_create",
            name="Weekly",
            prompt='{"is": "text"}',
            schedule="every Monday at 9",
            time_zone="asia/tokyo",
            effort=" High",
            like="model",
        )
        assert "agentrota-manager" in await ask.refused("automation_create", name="b", prompt="x", owner="")
        assert "agentrota-manager" in await ask.refused("automation_delete", name="model")
        listed = await ask("automation_list")
    assert {"secretAccess": "Restricted", **project.spec("weekly")} == {
        "secretAccess": "Restricted",
        **OTHER_FIELDS,
        "agent": {**OTHER_FIELDS["agent"], "effort": "high"},
        "prompt": '{"is": "text"}',
        "schedule": "every Monday at 9",
        "timeZone": "Asia/Tokyo",
        "owner": "mel@example.com",
    }
    assert "Monday" in made["scheduleDescription"]
    assert [f"{datetime.fromisoformat(each):%a %H:%M%z}" for each in made["nextRuns"]] == [
        "Mon 09:00+0900"
    ] * 3
    assert listed["total"] == 2 and "not-for-a-chat" not in str(listed)


async def test_an_update_changes_only_what_it_names(project, admin):
    project.automation(schedule="@daily", triggers={"events": [EVENTS]}, **OTHER_FIELDS)
    project.label("nightly", annotations={"argocd.argoproj.io/tracking-id": "apps"})
    types = ["github.issue.opened", "github.issue.labeled"]
    async with chat(project, admin) as ask:
        triggers = {"events": [{"types": types}], "webhook": True}
        answer = await ask("automation_update", name="nightly", schedule="", triggers=triggers)
        sentry = {"events": [{"types": ["sentry.issue.created"]}]}
        assert "Name as `like`" in await ask.refused("automation_update", name="nightly", triggers=sentry)
        assert "Schedule" in await ask.refused("automation_update", name="nightly", schedule="sometimes")
        assert "placeholder" in await ask.refused("automation_update", name="nightly", prompt="{{what}}")
        url = (await ask("automation_rotate", name="nightly"))["url"]
    assert answer["warning"].startswith("Argo CD manages")
    triggers = {"events": [{**EVENTS, "types": types}], "webhook": {}}
    assert project.spec() == {"prompt": "Tidy up.", "triggers": triggers, **OTHER_FIELDS}
    assert project.gateway.public.post(url).status_code == 202


async def test_a_built_in_is_listed_and_paused_but_never_changed(project, admin):
    async with chat(project, admin) as ask:
        assert "memory.namespaces" in await ask.refused("memory_refresh_run")
        project.automation("memory-refresh", memory="Refresh")
        project.label("memory-refresh", labels={"agentrota.dev/built-in": "true"})
        paused = await ask("automation_pause", name="memory-refresh")
        for tool in ("automation_update", "automation_delete", "automation_rotate"):
            assert "is built in" in await ask.refused(tool, name="memory-refresh")
        await ask("automation_create", name="copy", prompt="Look.", like="memory-refresh")
    assert (paused["builtIn"], paused["paused"]) == (True, True)
    assert "memory" not in project.spec("copy")


async def test_a_run_takes_inputs_and_a_wrong_one_is_refused_with_the_cause(project, admin):
    project.automation(
        prompt="Ship to {{inputs.to}}.", inputs=[{"name": "to", "required": True, "choices": ["eu", "us"]}]
    )
    async with chat(project, admin) as ask:
        assert "eu" in str(await ask("automation_list"))
        assert '"to"' in await ask.refused("automation_run", name="nightly")
        assert "eu, us" in await ask.refused("automation_run", name="nightly", inputs={"to": "mars"})
        assert "acme/api#12" in await ask.refused(
            "automation_run", name="nightly", inputs={"to": "eu"}, subject="twelve"
        )
        assert project.kube.list("AutomationRun", project.namespace) == []
        await ask("automation_run", name="nightly", inputs={"to": "eu"})
    (run,) = project.kube.list("AutomationRun", project.namespace)
    assert run["spec"]["inputs"] == {"to": "eu"}


async def test_runs_come_without_the_key_to_their_records(project):
    staged = project.run(result="All tidy.", **incomplete_checkout("No submodule."))
    async with chat(project, project.person("vi", "viewer"), query="") as ask:
        assert "Name the namespace" in await ask.refused("automation_runs")
        assert "Ask an administrator" in await ask.refused("automation_runs", namespace="default")
        (found,) = (await ask("automation_runs", namespace=project.namespace))["runs"]
    assert (found["run"], found["summary"], found["costUSD"]) == (staged.name, "All tidy.", 0.42)
    assert staged.key not in str(found)
    assert found["warning"] == "The checkout is incomplete. No submodule."


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer stale", "Basic YTpi"])
def test_without_a_token_that_the_api_server_accepts_there_is_no_answer(gateway, header):
    answer = gateway.public.post("/mcp", json={}, headers={"Authorization": header})
    assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_web_page_and_a_huge_request_are_refused(gateway, admin):
    headers = {"Authorization": f"Bearer {admin.kube.token}", "Accept": "application/json, text/event-stream"}
    from_page = gateway.public.post("/mcp", json={}, headers={**headers, "Origin": "https://example.com"})
    huge = gateway.public.post("/mcp", json={"padding": "x" * 2**20}, headers=headers)
    assert (from_page.status_code, huge.status_code) == (403, 413)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_claude_code_creates_changes_runs_and_deletes_an_automation(project, tmp_path, transport):
    member = project.person("mel", "member")
    server = {"command": program("agentrota"), "args": ["mcp", "--kubeconfig", str(member.kubeconfig)]}
    if transport == "http":
        headers = {"Authorization": f"Bearer {member.kube.token}"}
        server = {
            "type": "http",
            "url": f"{project.url}/mcp?namespace={project.namespace}",
            "headers": headers,
        }
    config = json.dumps({"mcpServers": {"rota": {**server, "alwaysLoad": True}}})
    prompt = "Set it up. " + scripted.script(
        scripted.call("rota", "automation_create", name="report", prompt="Report.", schedule="daily at 8"),
        scripted.call("rota", "automation_update", name="report", schedule="weekdays at 6:30pm"),
        scripted.call("rota", "automation_run", name="report"),
        scripted.hold("seen"),
        scripted.call("rota", "automation_delete", name="report"),
    )
    with scripted.Model() as model:
        env = {
            "HOME": str(tmp_path),
            "ANTHROPIC_API_KEY": model.key,
            "ANTHROPIC_BASE_URL": model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MCP_TIMEOUT": "120000",
        }
        flags = ["--strict-mcp-config", "--mcp-config", config, "--allowedTools", "mcp__rota"]
        with subprocess.Popen(
            [program("claude"), "-p", prompt, *flags], env=env, cwd=tmp_path, stdin=subprocess.DEVNULL
        ) as claude:
            try:
                (created,) = eventually(lambda: project.kube.list("AutomationRun", project.namespace))
                project.kube.status(
                    "AutomationRun", created["metadata"]["name"], project.namespace, {"phase": "Running"}
                )
                spec = project.spec("report")
            finally:
                model.release("seen")
        assert claude.returncode == 0
        for told in ("At 18:30, Monday to Friday", "nextRuns", created["metadata"]["name"], "deleted"):
            assert told in model.requests[-1].text
    assert spec == {"prompt": "Report.", "schedule": "weekdays at 6:30pm", "owner": "mel@example.com"}
    assert project.kube.list("Automation", project.namespace) == []
