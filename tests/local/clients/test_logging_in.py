"""Kubeconfigs as managed clusters write them, against a TLS server that says who called."""

import asyncio
import base64
import json
import ssl
from datetime import UTC, datetime, timedelta

import pytest
import trustme
import yaml
from aiohttp import web

from agentrota.clients.kube import ApiError, LoginError, connect
from tests.support.processes import run

NAME = "kube.teleport.example"
PLUGIN = """#!/bin/sh
cd "$(dirname "$0")"
echo "$KUBERNETES_EXEC_INFO" >>calls
cat "$FILE" || { echo "Your SSO session has expired." >&2; exit 255; }
"""


class Server:
    """Its certificate is not for its address. Its CA is not a root, and it refuses the token "revoked"."""

    def __init__(self, folder):
        self.folder = folder
        self.authority = trustme.CA().create_child_ca()
        self.clients = trustme.CA()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.verify_mode = ssl.CERT_OPTIONAL
        self.authority.issue_cert(NAME).configure_cert(self.tls)
        self.clients.configure_trust(self.tls)
        (folder / "plugin").write_text(PLUGIN)
        (folder / "plugin").chmod(0o755)

    async def whoami(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        certificate = request.transport.get_extra_info("peercert")
        user = certificate["subjectAltName"][0][1] if certificate else token
        return web.json_response({"user": user}, status=401 if user == "revoked" else 200)

    def kubeconfig(self, command="./plugin", **cluster):
        authority = base64.b64encode(self.authority.cert_pem.bytes()).decode()
        cluster = {
            "server": self.url,
            "certificate-authority-data": authority,
            "tls-server-name": NAME,
        } | cluster
        plugin = {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": command,
            "args": None,
            "env": [{"name": "FILE", "value": "credential.json"}],
            "interactiveMode": "Never",
            "provideClusterInfo": True,
            "installHint": "Install it with gcloud.",
        }
        config = {
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": {"exec": plugin}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "current-context": "a",
        }
        (self.folder / "config").write_text(yaml.safe_dump(config))
        return str(self.folder / "config")

    def plugin_gives(self, user, minutes=None, *, certificate=False):
        status = {"token": user}
        if certificate:
            issued = self.clients.issue_cert(user)
            status = {
                "clientCertificateData": issued.cert_chain_pems[0].bytes().decode(),
                "clientKeyData": issued.private_key_pem.bytes().decode(),
            }
        if minutes is not None:
            status["expirationTimestamp"] = (
                f"{datetime.now(UTC) + timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"
            )
        output = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}
        (self.folder / "credential.json").write_text(json.dumps(output))

    def plugin_calls(self):
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines() if line]


@pytest.fixture
async def server(tmp_path):
    server, app = Server(tmp_path), web.Application()
    app.router.add_get("/whoami", server.whoami)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=server.tls).start()
    server.url = f"https://127.0.0.1:{runner.addresses[0][1]}"
    yield server
    await runner.cleanup()


async def user(client):
    return (await client.call("GET", "/whoami"))["user"]


async def test_we_reach_what_kubectl_reaches_and_tell_the_plugin_the_same(server):
    server.plugin_gives("vera", 15)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    path = server.kubeconfig(extensions=[extension])
    flags = ["--kubeconfig", path, "--cache-dir", server.folder / "cache"]
    expected = await asyncio.to_thread(run, "kubectl", *flags, "get", "--raw", "/whoami")
    async with connect(None, path) as client:
        assert await client.call("GET", "/whoami") == json.loads(expected.stdout)
    theirs, ours = server.plugin_calls()
    assert ours == theirs


async def test_a_ca_without_the_extensions_of_strict_tls_is_trusted(server):
    def issue(name, options):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout {name}.key"
        command = f"req -x509 -config /dev/null -subj /CN={name} {key} -out {name}.crt {options}"
        run("openssl", *command.split(), cwd=server.folder)

    issue("ca", "-addext basicConstraints=CA:TRUE")
    issue("api", f"-addext subjectAltName=DNS:{NAME} -CA ca.crt -CAkey ca.key")
    server.tls.load_cert_chain(server.folder / "api.crt", server.folder / "api.key")
    server.plugin_gives("vera")
    authority = base64.b64encode((server.folder / "ca.crt").read_bytes()).decode()
    async with connect(None, server.kubeconfig(**{"certificate-authority-data": authority})) as client:
        assert await user(client) == "vera"


async def test_another_servers_certificate_is_still_refused(server):
    server.plugin_gives("vera")
    async with connect(None, server.kubeconfig(**{"tls-server-name": "other.example"})) as client:
        with pytest.raises(ApiError, match="certificate"):
            await user(client)


@pytest.mark.parametrize("certificate", [False, True])
async def test_a_credential_is_renewed_once_when_it_expires(server, certificate):
    server.plugin_gives("first.example", 0, certificate=certificate)
    async with connect(None, server.kubeconfig()) as client:
        assert await user(client) == "first.example"
        before = len(server.plugin_calls())
        server.plugin_gives("second.example", 15, certificate=certificate)
        assert await asyncio.gather(*(user(client) for _ in range(5))) == ["second.example"] * 5
        assert len(server.plugin_calls()) == before + 1
        assert await user(client.as_caller("visitor")) == "visitor"


async def test_a_refused_credential_is_not_sent_again(server):
    server.plugin_gives("revoked")
    async with connect(None, server.kubeconfig()) as client:
        server.plugin_gives("vera")
        with pytest.raises(ApiError):
            await user(client)
        assert await user(client) == "vera"


async def test_a_plugin_that_fails_later_is_reported_and_tried_again(server):
    server.plugin_gives("vera", 0)
    async with connect(None, server.kubeconfig()) as client:
        (server.folder / "credential.json").unlink()
        with pytest.raises(ApiError, match="SSO session has expired"):
            await user(client)
        server.plugin_gives("vera", 15)
        assert await user(client) == "vera"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("./plugin", "code 255.*SSO session has expired"),
        ("no-such-plugin", "Install it with gcloud"),
        ("true", "no valid ExecCredential"),
    ],
)
async def test_a_plugin_that_fails_ends_the_login(server, command, message):
    with pytest.raises(LoginError, match=message):
        async with connect(None, server.kubeconfig(command)):
            pass
