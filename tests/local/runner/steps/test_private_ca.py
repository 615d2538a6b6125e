"""A real proxy, and servers with a private CA. They are on 127.0.0.2, because 127.0.0.1 is direct."""

import socket

import pytest
import trustme

from agentrota.api.network import Outbound
from tests.support.pods import remote
from tests.support.processes import Server, free_port
from tests.support.relay import relay

HOST = "127.0.0.2"


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def proxy(tmp_path):
    port = free_port()
    settings = tmp_path / "tinyproxy.conf"
    settings.write_text(f"Listen 127.0.0.1\nPort {port}\nLogLevel Connect\nBasicAuth corp proxy-password\n")
    server = Server("tinyproxy", "-d", "-c", settings, log=tmp_path / "tinyproxy.log")
    server.wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
    server.url = f"http://corp:proxy-password@127.0.0.1:{port}"
    yield server
    server.stop()


def test_a_clone_goes_through_the_proxy_and_needs_the_ca(pods, gitea, example, proxy, authority):
    outbound = Outbound(proxy_url=proxy.url)
    with relay(gitea.url, HOST, tls=(authority, HOST)) as url:
        behind = remote(example, url=example.url.replace(gitea.url, url))
        untrusted = pods.checkout(behind, outbound=outbound).outcome
        trusted = pods.checkout(behind, outbound=outbound.but(ca_bundle=authority.cert_pem.bytes().decode()))

    assert "Add its CA to the chart's outbound.caBundle" in untrusted.message
    assert trusted.outcome.result == "Done"
    assert f"CONNECT {url.removeprefix('https://')}" in proxy.log.read_text()


@pytest.mark.parametrize("agent", ["ClaudeCode", "Codex"])
def test_an_agent_with_its_own_key_uses_the_proxy_and_the_ca(pods, model, proxy, authority, agent):
    outbound = Outbound(proxy_url=proxy.url, ca_bundle=authority.cert_pem.bytes().decode())
    with relay(model.url, HOST, tls=(authority, HOST)) as url:
        pods.variables = {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": model.key,
            "OPENAI_BASE_URL": f"{url}/v1",
            "CODEX_API_KEY": model.key,
        }
        pod = pods.turn(agent=agent, proxied=False, internet=True, outbound=outbound, timeout_seconds=30)

    assert (pod.outcome.result, pod.result) == ("Done", "Done."), pod.log
    asked = [line for line in proxy.log.read_text().splitlines() if "Request (" in line]
    assert asked
    assert all(f"CONNECT {url.removeprefix('https://')}" in line for line in asked)
