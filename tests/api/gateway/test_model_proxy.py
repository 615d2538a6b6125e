import asyncio
import json
import uuid

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse, StreamingResponse
from starlette.routing import Route

from tests.support.gateway import message
from tests.support.processes import free_port
from tests.support.toolserver import serving
from tests.support.waiting import eventually


def usage(gateway, run, step="turn-1-1"):
    return gateway.read(run, step).json().get("usage")


def refusal(answer):
    return answer.status_code, answer.json()["error"]["message"]


@pytest.fixture(scope="module")
def odd_provider():
    """Under each base path it does one thing that the scripted model never does."""
    hung_up = []

    async def endless(request):
        async def events():
            try:
                for event in ({"type": "response.created"}, {"type": "x.delta", "delta": "word" * 1000}):
                    yield f"data: {json.dumps(event)}\n\n"
                await asyncio.Event().wait()
            finally:
                hung_up.append(True)

        return StreamingResponse(events(), media_type="text/event-stream")

    async def echoes(request):
        key = request.headers["x-api-key"]

        async def halves():
            yield f'data: {{"key": "{key[:5]}'
            await asyncio.sleep(0.05)
            yield f'{key[5:]}"}}\n\n'
            await asyncio.Event().wait()

        if (await request.json())["stream"]:
            return StreamingResponse(halves(), headers={"request-id": key}, media_type="text/event-stream")
        return JSONResponse({"key": key}, headers={"request-id": key})

    routes = {
        "/echoes/v1/messages": echoes,
        "/endless/v1/responses": endless,
        "/moved/v1/messages": lambda request: RedirectResponse("/elsewhere"),
        "/quotes/v1/messages": lambda request: JSONResponse({"bad": request.headers["x-api-key"]}, 401),
        "/own/v1/messages": lambda request: JSONResponse({"usage": {"input_tokens": 9, "output_tokens": 1}}),
    }
    with serving(Starlette(routes=[Route(*route, methods=["POST"]) for route in routes.items()])) as port:
        yield f"http://127.0.0.1:{port}", hung_up


@pytest.mark.parametrize("stream", [True, False])
def test_the_key_is_added_and_the_answer_is_metered(gateway, new_session, model, stream):
    (run, token), text = new_session(), f"Grüße {uuid.uuid4()}"
    assert usage(gateway, run) is None
    asked = message(text, stream=stream)
    asked["headers"] |= {"x-api-key": token, "cookie": "a=b", "anthropic-beta": "effort-2025-11-24"}

    answer = gateway.sessions.request(asked.pop("method"), asked.pop("path"), **asked)

    assert "Done." in answer.text
    (seen,) = model.seen(text)
    assert (seen.body, seen.headers["x-api-key"], seen.headers["anthropic-beta"]) == (
        asked["json"],
        model.key,
        "effort-2025-11-24",
    )
    assert not {"cookie", "authorization"} & seen.headers.keys()
    tokens = {"input": 1000, "cached": 0, "output": 50}
    assert usage(gateway, run) == {"costUSD": 0.0025, "tokens": tokens, "overBudget": False}


@pytest.mark.parametrize(
    ("mode", "forwarded"),
    [("None", "effort-2025-11-24"), ("Internet", "inline-tools-2026-09-15,effort-2025-11-24,new")],
)
def test_without_network_only_harmless_betas_are_forwarded(gateway, new_session, model, mode, forwarded):
    (_, token), text = new_session(session={"network": {"mode": mode}}), str(uuid.uuid4())
    asked = message(text)
    asked["headers"]["anthropic-beta"] = "inline-tools-2026-09-15, effort-2025-11-24,new"
    gateway.ask(token, **asked).raise_for_status()
    assert model.seen(text)[0].headers["anthropic-beta"] == forwarded
    assert mode == "Internet" or "inline-tools-2026-09-15,new" in gateway.log.read_text()


def test_codex_is_metered_at_openais_prices(gateway, new_session):
    run, token = new_session({"type": "Codex"})
    asked = {"model": "gpt-5.5", "input": "Hello.", "stream": True}
    assert "response.completed" in gateway.ask(token, "POST", "/model/v1/responses", json=asked).text
    assert usage(gateway, run)["costUSD"] == 0.0065


def test_the_cost_limit_holds_over_all_turns(gateway, new_session):
    run, first = new_session(limits={"costPerRunUSD": 0.004})
    assert gateway.ask(first, **message()).status_code == 200
    second = run.turn(2)
    assert gateway.ask(second, **message()).status_code == 200
    assert refusal(gateway.ask(second, **message())) == (
        402,
        "This run has cost $0.0050, and spec.limits.costPerRunUSD is 0.004.",
    )
    assert [usage(gateway, run, step)["overBudget"] for step in ("turn-1-1", "turn-2-1")] == [False, True]


def test_only_the_turn_that_is_at_work_may_use_the_model(gateway, new_session):
    run, turn = new_session()
    salvage = run.turn(1, 2, salvage={"phase": "Failed", "reason": "JobLost", "message": ""})
    assert [gateway.ask(token, **message()).status_code for token in (turn, salvage)] == [410, 403]
    assert gateway.ask(run.checkout(), **message()).status_code == 403


def test_a_turn_that_is_told_to_stop_spends_no_more(gateway, new_session):
    run, token = new_session()
    run.status(
        progress={"activeStep": {"ending": {"phase": "Stopped", "reason": "Requested", "message": ""}}}
    )
    assert gateway.ask(token, **message()).status_code == 410


def test_only_inference_is_forwarded(gateway, new_session, model):
    token, before = new_session()[1], len(model.requests)
    for path in ("v1/files", "v1/messages/batches", "v1/messages/%2e%2e/files", "v1/responses"):
        assert gateway.ask(token, "POST", f"/model/{path}", json={}).status_code == 404
    assert gateway.ask(token, "GET", "/model/v1/messages").status_code == 404
    assert gateway.ask(token, "POST", "/model/v1/messages", content=b"[" * 99_999).status_code == 400
    assert gateway.ask(token, "POST", "/model/v1/messages", content=b"[]," * 999_999).status_code == 413
    assert len(model.requests) == before


def test_the_providers_web_tools_need_a_network(gateway, new_session):
    asked = message(tools=[{"type": "web_search_20250305", "name": "web_search"}])
    status, text = refusal(gateway.ask(new_session()[1], **asked))
    assert status == 400 and "web_search_20250305" in text and "network.mode: Internet" in text
    assert gateway.ask(new_session(session={"network": {"mode": "Internet"}})[1], **asked).status_code == 200


def test_a_rotated_key_is_used_and_a_refusal_costs_nothing(gateway, new_session, kube, namespace, model):
    run, token = new_session()
    kube.patch("Secret", "model", namespace, {"stringData": {"token": "wrong"}})
    assert refusal(gateway.ask(token, **message())) == (401, "invalid x-api-key")
    assert usage(gateway, run) is None
    kube.patch("Secret", "model", namespace, {"stringData": {"token": model.key}})
    eventually(lambda: gateway.ask(token, **message()).is_success)


def test_an_answer_streams_and_hanging_up_on_it_is_not_free(gateway, new_session, odd_provider):
    url, hung_up = odd_provider
    run, token = new_session({"type": "Codex", "baseURL": f"{url}/endless"})
    asked = {
        "json": {"model": "gpt-5.5", "input": "x" * 7970},
        "headers": {"Authorization": f"Bearer {token}"},
    }
    with gateway.sessions.stream("POST", "/model/v1/responses", **asked) as answer:
        assert any("word" in line for line in answer.iter_lines())
    assert eventually(lambda: usage(gateway, run))["tokens"] == {"input": 2000, "cached": 0, "output": 1000}
    eventually(lambda: hung_up)


def test_the_key_follows_no_redirect_and_is_not_quoted_back(gateway, new_session, odd_provider):
    def answer(path):
        return gateway.ask(new_session({"baseURL": odd_provider[0] + path})[1], **message())

    assert "Set spec.agent.baseURL to the final address" in refusal(answer("/moved"))[1]
    assert answer("/quotes").json() == {"bad": "[hidden]"}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(("key", "shown"), [("sk-0123456789abcdef", "[hidden]"), ("ollama", "ollama")])
def test_a_successful_answer_hides_the_key_but_not_a_placeholder(
    gateway, new_session, odd_provider, kube, namespace, stream, key, shown
):
    kube.secret("echoed", namespace, token=key)
    _, token = new_session({"baseURL": f"{odd_provider[0]}/echoes", "secretRef": {"name": "echoed"}})
    asked = {"json": message(stream=stream)["json"], "headers": {"Authorization": f"Bearer {token}"}}
    with gateway.sessions.stream("POST", "/model/v1/messages", **asked) as answer:
        assert json.loads(next(answer.iter_lines()).removeprefix("data: ")) == {"key": shown}
        assert answer.headers["request-id"] == shown


@pytest.mark.parametrize(("limits", "status"), [({}, 200), ({"costPerRunUSD": 5}, 400)])
def test_a_model_without_a_price_cannot_slip_past_a_limit(gateway, new_session, odd_provider, limits, status):
    run, token = new_session({"baseURL": f"{odd_provider[0]}/own"}, limits=limits)
    answers = [gateway.ask(token, **message(model="our-own")) for _ in range(2)]
    assert [answer.status_code for answer in answers] == [200, status]
    assert "costUSD" not in usage(gateway, run)


@pytest.mark.parametrize(
    ("host", "status", "cause"), [("127.0.0.1", 502, "cannot reach"), ("127.0.0.65", 400, "blockedRanges")]
)
def test_an_address_that_cannot_be_used_is_named(gateway, new_session, host, status, cause):
    found, text = refusal(
        gateway.ask(new_session({"baseURL": f"http://{host}:{free_port()}"})[1], **message())
    )
    assert found == status and cause in text and "spec.agent.baseURL" in text


def test_metrics_count_cost_and_name_no_run(gateway, new_session, namespace):
    def cost():
        page = gateway.metrics.get("/metrics").text
        assert namespace not in page and "nightly" not in page
        return float(page.split("\nagentrota_model_cost_usd_total ")[1].split()[0])

    before = cost()
    gateway.ask(new_session()[1], **message()).raise_for_status()
    assert cost() - before == pytest.approx(0.0025)
    assert (
        'agentrota_gateway_requests_total{code="200",route="model"}' in gateway.metrics.get("/metrics").text
    )
