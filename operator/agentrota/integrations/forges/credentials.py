"""Turns a Secret's data into a credential for git or for an API. The keys are the same as Flux's.

Callers put `Secret "NAME": ` before an error's message. A GitHub App's private key never leaves this module.
"""

import base64
import hashlib
import json
import re
import ssl
import time
from collections.abc import Mapping

import httpx
import jwt
from cachetools import TTLCache
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from agentrota.api.base import Json
from agentrota.api.remote import GitCredential
from agentrota.integrations.forges import rest
from agentrota.integrations.forges.address import Address
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.github import GITHUB_API, GitHubClient

SecretData = Mapping[str, bytes]

_APP_ID, _INSTALLATION, _KEY = _APP_KEYS = ("githubAppID", "githubAppInstallationID", "githubAppPrivateKey")
_APP_FIX = "Check the App's three keys, that it is installed on the repository, and its permissions."
_READ: Json = {"permissions": {"contents": "read"}}
_BASE_URL, _OWNER = "githubAppBaseURL", "githubAppInstallationOwner"
_BEARER, _CA, _CA_FILE = "bearerToken", "ca.crt", "caFile"
# How a key in OpenSSH's format starts if its cipher is "none".
_PLAIN_KEY = base64.b64encode(b"openssh-key-v1\0\0\0\0\4none\0").decode()

# An App's token lasts an hour and is cached for ten minutes, so its user has at least 50. The cache key is a
# hash of the Secret's values, so a changed Secret gets a new token.
_tokens: TTLCache[str, str] = TTLCache(maxsize=4096, ttl=600)


def is_app(data: SecretData) -> bool:
    return any(key in data for key in _APP_KEYS)


def check_git_secret(data: SecretData, url: str) -> None:
    """Raises ForgeError unless the Secret has what this URL needs. It asks no server."""
    ssh = Address.parse(url).ssh
    if ssh:
        _require(data, ("identity", "known_hosts"), "An SSH url needs identity and known_hosts")
        if "PRIVATE KEY" not in _text(data, "identity"):
            raise ForgeError("its identity is not a private key. Put the file without .pub in it.")
        if _is_encrypted(_text(data, "identity")):
            _require(data, ("password",), "Its identity is encrypted, so password must hold the passphrase")
    elif is_app(data):
        check_app(data)
    elif _BEARER in data:
        _require(data, (_BEARER,), "Put the token in it, or remove the key")
        if _text(data, "password"):
            raise ForgeError(f"it has both password and {_BEARER}. Remove one.")
    elif not (data and set(data) <= {_CA, _CA_FILE}):
        fix = "An https url needs username and password (a token), or a GitHub App's three keys"
        _require(data, ("password",), fix)
    for key in ("username", "password", _BEARER):
        _line(data, key)
    if not ssh and _ca_bundle(data):
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=_ca_bundle(data))
        except (ssl.SSLError, TypeError):
            raise ForgeError(f"its {_CA} is not a certificate. Put the CA's PEM file in it.") from None


def _ca_bundle(data: SecretData) -> str:
    return _text(data, _CA) or _text(data, _CA_FILE)


def _is_encrypted(identity: str) -> bool:
    header, _, body = identity.partition("\n")
    if "OPENSSH" in header and body:
        return not body.lstrip().startswith(_PLAIN_KEY)
    return "ENCRYPTED" in identity


def check_app(data: SecretData) -> None:
    needed = (_APP_ID, _OWNER if _OWNER in data else _INSTALLATION, _KEY)
    _require(data, needed, f"A GitHub App needs {_APP_ID}, {_INSTALLATION} or {_OWNER}, and {_KEY}")
    if _OWNER in data:
        if _INSTALLATION in data:
            raise ForgeError(f"it has both {_INSTALLATION} and {_OWNER}. Remove one.")
        if not re.fullmatch(r"[\w-]{1,100}", _text(data, _OWNER), re.ASCII):
            raise ForgeError(f"its {_OWNER} is not the name of an organization or a user on GitHub.")
    elif not (_text(data, _INSTALLATION).isascii() and _text(data, _INSTALLATION).isdecimal()):
        raise ForgeError(f"its {_INSTALLATION} is not a number. It ends the URL of the installation's page.")
    _private_key(data)


async def git(
    http: httpx.AsyncClient, data: SecretData, url: str, api_url: str | None = None, write: bool = False
) -> GitCredential:
    """The credential for one repository.

    A GitHub App's token can read the code of every repository of the installation, which submodules need.
    With `write` it has all the App's rights, for this repository alone. If the URL is SSH, a token or an
    App in the Secret is only for the API, and is included only with `write`. Beside an encrypted SSH key, the
    password is its passphrase, and goes to no server.
    """
    check_git_secret(data, url)
    address = Address.parse(url)
    credential = GitCredential(ca_bundle=_ca_bundle(data) or None)
    password, bearer = _line(data, "password") or None, _line(data, _BEARER) or None
    if address.ssh:
        credential = GitCredential(identity=_text(data, "identity"), known_hosts=_text(data, "known_hosts"))
        if _is_encrypted(_text(data, "identity")):
            credential, password = credential.but(passphrase=password), None
        if not write:
            return credential
    if not is_app(data):
        return credential.but(
            username=_line(data, "username") or None, password=bearer or password, bearer_token=bearer
        )
    api = api_url or GitHubClient.default_api_url(address)
    minted = await (
        _write_token(http, data, api, address) if write else _installation_token(http, data, api, _READ)
    )
    return credential.but(username="x-access-token", password=minted)


async def token(
    http: httpx.AsyncClient, data: SecretData, key: str = "token", api_url: str | None = None
) -> str:
    """For a board or a tool server: the value of `key`, or else a token of the App that the Secret holds."""
    if key not in data and is_app(data):
        return await _installation_token(http, data, api_url or GITHUB_API, {})
    _require(data, (key,), "Set secretRef.key, or give it a GitHub App's three keys")
    return _line(data, key)


async def _write_token(http: httpx.AsyncClient, data: SecretData, api_url: str, address: Address) -> str:
    """A token for this one repository. GitHub mints it only for the repository's present name."""
    try:
        return await _installation_token(http, data, api_url, {"repositories": [address.parts[-1]]})
    except ForgeError as error:
        if error.status != 422:
            raise
    reader = await _installation_token(http, data, api_url, _READ)
    url = _rest_api(data, api_url) + GitHubClient.repository_path(address)
    repository = await rest.request(http, "GET", url, reader, fix=_APP_FIX)
    # An installation has one owner, who may have another repository with the name of one that was given away.
    if repository.text("owner.login").lower() != GitHubClient.full_name(address)[0].lower():
        raise ForgeError(f"{url} now belongs to another owner. Correct the repository's url.")
    return await _installation_token(http, data, api_url, {"repositories": [repository.text("name")]})


def _rest_api(data: SecretData, api_url: str) -> str:
    api = (_text(data, _BASE_URL) or api_url).rstrip("/")
    # A board's apiURL may be GraphQL's, which Enterprise Server has beside its REST API.
    api = api.removesuffix("/graphql")
    return f"{api}/v3" if api.endswith("/api") else api


async def _installation_token(http: httpx.AsyncClient, data: SecretData, api_url: str, scope: Json) -> str:
    api = _rest_api(data, api_url)
    cached = hashlib.sha256(
        json.dumps([api, scope, [_text(data, key) for key in (*_APP_KEYS, _OWNER)]]).encode()
    ).hexdigest()
    if minted := _tokens.get(cached):
        return minted
    check_app(data)
    # GitHub takes ten minutes at most, and its clock may differ from ours.
    now = int(time.time())
    claims = {"iat": now - 60, "exp": now + 480, "iss": _text(data, _APP_ID)}
    app_token = jwt.encode(claims, _private_key(data), "RS256")
    installation = _text(data, _INSTALLATION) or await _installation_of(
        http, api, _text(data, _OWNER), app_token
    )
    url = f"{api}/app/installations/{installation}/access_tokens"
    answer = await rest.request(http, "POST", url, app_token, scope, fix=_APP_FIX)
    if not (minted := answer.text("token")):
        raise ForgeError(f"{api} gave no token for the App. Check {_BASE_URL} or apiURL.")
    _tokens[cached] = minted
    return minted


async def _installation_of(http: httpx.AsyncClient, api: str, owner: str, app_token: str) -> str:
    fix = f"Check {_OWNER}, and that the App is installed for that owner."
    try:
        found = await rest.request(http, "GET", f"{api}/orgs/{owner}/installation", app_token, fix=fix)
    except ForgeError as error:
        if error.status != 404:
            raise
        found = await rest.request(http, "GET", f"{api}/users/{owner}/installation", app_token, fix=fix)
    return found.text("id")


def _private_key(data: SecretData) -> RSAPrivateKey:
    try:
        # GitHub made the key, and checking its primes would hold up the event loop at every reconcile.
        key = load_pem_private_key(_text(data, _KEY).encode(), None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise ForgeError(f"its {_KEY} is not an RSA private key. Put the whole .pem file from GitHub in it.")
    return key


def _require(data: SecretData, keys: tuple[str, ...], fix: str) -> None:
    for key in keys:
        if key not in data:
            raise ForgeError(f'it has no key "{key}" (it has: {", ".join(sorted(data)) or "none"}). {fix}.')
        if not _text(data, key):
            raise ForgeError(f'its key "{key}" is empty. {fix}.')


def _text(data: SecretData, key: str) -> str:
    return data.get(key, b"").decode("utf-8-sig", errors="replace").strip()


def _line(data: SecretData, key: str) -> str:
    if not (text := _text(data, key)).isprintable():
        raise ForgeError(
            f'its key "{key}" holds a line break or a control character. Put the value alone in it.'
        )
    return text
