"""Git Secrets as the `flux` command writes them."""

import asyncio

import pytest
import trustme
import yaml

from agentrota.api.install import Install
from agentrota.api.remote import Remote
from agentrota.clients.outbound import outbound_client
from agentrota.integrations.forges import credentials, heads
from agentrota.integrations.forges.errors import ForgeError
from tests.support.processes import run
from tests.support.relay import relay


def flux_secret(kind, *flags):
    values = yaml.safe_load(run("flux", "create", "secret", kind, "git", "--export", *flags).stdout)[
        "stringData"
    ]
    return {key: value.encode() for key, value in values.items()}


async def credential(secret, url, *, write=False):
    async with outbound_client(Install()) as http:
        return await credentials.git(http, secret, url, write=write)


async def head(secret, url):
    return await heads.head(Remote(name="api", url=url, credential=await credential(secret, url)), Install())


def test_a_bearer_token_and_a_private_ca(gitea, tmp_path):
    repository, authority = gitea.repository(), trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    with relay(gitea.url, "127.0.0.1", tls=(authority, "127.0.0.1")) as origin:
        url = repository.url.replace(gitea.url, origin)
        secret = flux_secret(
            "git", "--url", url, "--bearer-token", gitea.token, "--ca-crt-file", tmp_path / "ca.crt"
        )
        assert asyncio.run(head(secret, url)) == repository.head()
        older = {"bearerToken": secret["bearerToken"], "caFile": secret["ca.crt"]}
        assert asyncio.run(head(older, url)) == repository.head()
        with pytest.raises(ForgeError, match="not trusted"):
            asyncio.run(head({"bearerToken": secret["bearerToken"]}, url))
    assert asyncio.run(credential(secret, url, write=True)).password == gitea.token


async def test_the_password_of_an_encrypted_key_is_its_passphrase_and_no_api_token(gitea, tmp_path):
    repository, plain = gitea.repository(), gitea.ssh_secret()
    (key := tmp_path / "key").touch(0o600)
    key.write_text(plain["identity"])
    run("ssh-keygen", "-p", "-a", "1", "-N", "open $sesame", "-f", key)
    secret = {"identity": key.read_bytes(), "known_hosts": plain["known_hosts"].encode()}
    url, unlocked = repository.ssh_url, secret | {"password": b"open $sesame\n"}

    assert await head(unlocked, url) == repository.head()
    assert (await credential(unlocked, url, write=True)).password is None
    assert (await credential(unlocked | {"bearerToken": b"for-api"}, url, write=True)).password == "for-api"
    with pytest.raises(ForgeError, match="must hold the passphrase"):
        await head(secret, url)
    with pytest.raises(ForgeError, match="identity and its password"):
        await head(secret | {"password": b"wrong"}, url)


async def test_an_apps_installation_is_found_by_its_owner(github, tmp_path):
    repository, app = github.repository(), github.app_secret()
    (tmp_path / "key").write_text(app["githubAppPrivateKey"])
    flags = ["--app-id=7", "--app-installation-owner=acme", f"--app-private-key={tmp_path / 'key'}"]
    secret = await asyncio.to_thread(flux_secret, "githubapp", *flags)
    assert await head(secret, repository.url) == repository.head()


@pytest.mark.parametrize(
    ("secret", "cause"),
    [
        ({"password": b"a", "bearerToken": b"b"}, "both password and bearerToken"),
        ({"bearerToken": b"a\nHost: b"}, "line break"),
        ({"password": b"a", "ca.crt": "Zertifikät".encode()}, "not a certificate"),
        (
            {"githubAppID": b"7", "githubAppInstallationOwner": b"../a", "githubAppPrivateKey": b"k"},
            "not the name",
        ),
    ],
)
def test_what_flux_refuses_is_refused(secret, cause):
    with pytest.raises(ForgeError, match=cause):
        credentials.check_git_secret(secret, "https://git.example/acme/api")
