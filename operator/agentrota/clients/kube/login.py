"""Finds the cluster as kubectl does: the kubeconfig if there is one, else the pod's service account."""

import asyncio
import base64
import contextlib
import copy
import functools
import os
import ssl
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import yaml

from agentrota.api.base import Json
from agentrota.clients.kube.client import Client, Credentials
from agentrota.clients.kube.errors import LoginError
from agentrota.clients.kube.exec_plugin import ExecPlugin
from agentrota.clients.kube.impersonation import impersonation_headers
from agentrota.clients.kube.tls import ApiServerConnector, CertificateContexts, tls_context

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class _Login:
    configuration: Any
    """The kubernetes library's: the address, TLS settings and fixed credentials."""
    namespace: str
    user: Json
    """The kubeconfig's entry for the user."""
    plugin: ExecPlugin | None = None


@contextlib.asynccontextmanager
async def connect(
    context: str | None = None,
    kubeconfig: str | None = None,
    as_user: str | None = None,
    as_groups: Sequence[str] | None = None,
) -> AsyncIterator[Client]:
    login = await _login(context, kubeconfig)
    configuration, plugin = login.configuration, login.plugin
    impersonation = impersonation_headers(login.user, as_user, as_groups)
    anonymous = copy.copy(configuration)
    anonymous.cert_file = None
    try:
        own_tls, anonymous_tls = tls_context(configuration), tls_context(anonymous)
    except OSError as error:
        raise LoginError(f"A certificate or key in the kubeconfig cannot be read: {error}") from None
    certificates = CertificateContexts(anonymous)

    async def credentials() -> Credentials:
        if plugin is None:
            # This re-reads a service account's token file when it is due.
            return Credentials(
                (await configuration.auth_settings()).get("BearerToken", {}).get("value"), own_tls
            )
        found = await plugin.credential()
        certificate, key = found.client_certificate_data, found.client_key_data
        try:
            tls = certificates.get(certificate, key) if certificate and key else own_tls
        except ssl.SSLError:
            raise LoginError(
                "The kubeconfig's credential plugin printed a damaged certificate or key."
            ) from None
        return Credentials(found.token and f"Bearer {found.token}", tls)

    async with (
        _session(configuration, (await credentials()).tls or own_tls, impersonation) as session,
        _session(configuration, anonymous_tls, []) as plain,
    ):
        client = Client(configuration.host.rstrip("/"), login.namespace, session, credentials, plain)
        yield replace(client, unauthorized=plugin.forget) if plugin else client


async def _login(context: str | None, kubeconfig: str | None) -> _Login:
    # Importing this takes most of a second, which commands that need no cluster should not pay.
    from kubernetes.aio import client, config

    configuration = client.Configuration()
    paths = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    try:
        files = _filled(paths)
        if not files and not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(configuration)
            return _Login(configuration, _own_namespace(), {})
        if not files:
            raise LoginError(f"There is no kubeconfig at {paths}. Set KUBECONFIG or --kubeconfig.")
        # Of several files, kubectl obeys the first that names a context. The library would obey the last.
        context = context or next(
            filter(None, (each.get("current-context") for each in files.values())), None
        )
        merged = config.kube_config.KubeConfigMerger(os.pathsep.join(files)).config
        loader = config.kube_config.KubeConfigLoader(merged, context, config_base_path=None)
        # ExecPlugin runs it instead.
        loader.load_from_exec_plugin = functools.partial(asyncio.sleep, 0)
        await loader.load_and_set(configuration)
    except (config.ConfigException, OSError, yaml.YAMLError) as error:
        cause = "it is not YAML" if isinstance(error, yaml.YAMLError) else error
        raise LoginError(
            f"Cannot use the kubeconfig {paths}: {cause}. Set KUBECONFIG or --context."
        ) from None
    chosen = loader.current_context["context"]
    folder, user = _entry(files, "user", chosen.get("user"))
    _, cluster = _entry(files, "cluster", chosen["cluster"])
    configuration.proxy = _proxy(configuration.host, cluster)
    plugin = None
    # As in kubectl, any other credential takes precedence.
    if user.get("exec") and not (configuration.api_key or configuration.cert_file):
        plugin = ExecPlugin(user["exec"], _cluster_info(configuration, cluster), folder)
    return _Login(configuration, chosen.get("namespace") or "default", user, plugin)


def _entry(files: dict[str, Json], kind: str, name: str | None) -> tuple[Path, Json]:
    """The first user or cluster of that name, and the folder of its file."""
    for path, content in files.items():
        for each in content.get(f"{kind}s") or ():
            if each.get("name") == name:
                return Path(path).absolute().parent, each.get(kind) or {}
    return Path(), {}


def _proxy(server: str, cluster: Json) -> str | None:
    """The cluster's `proxy-url`, or else HTTPS_PROXY, which kubectl never uses for this machine itself."""
    from requests.utils import get_environ_proxies

    address = urlsplit(server)
    is_local = address.hostname in ("localhost", "127.0.0.1", "::1")
    proxy = cluster.get("proxy-url") or (
        None if is_local else get_environ_proxies(server).get(address.scheme)
    )
    if proxy and proxy.startswith("socks"):
        raise LoginError("The cluster's proxy is a SOCKS proxy, which is not supported. Use `kubectl proxy`.")
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def _cluster_info(configuration: Any, cluster: Json) -> Json:
    """What a plugin with `provideClusterInfo` is told."""
    authority = configuration.ssl_ca_cert and Path(configuration.ssl_ca_cert).read_bytes()
    info = {
        "server": configuration.host,
        "tls-server-name": configuration.tls_server_name,
        "insecure-skip-tls-verify": not configuration.verify_ssl,
        "certificate-authority-data": authority and base64.b64encode(authority).decode(),
        "proxy-url": configuration.proxy,
    }
    extensions = {each.get("name"): each.get("extension") for each in cluster.get("extensions") or ()}
    config = extensions.get("client.authentication.k8s.io/exec")
    return {name: value for name, value in info.items() if value} | {"config": config}


def _filled(paths: str) -> dict[str, dict[str, Any]]:
    """What each file holds. Missing and empty ones are passed over, as by kubectl."""
    existing = (path for each in paths.split(os.pathsep) if (path := Path(each).expanduser()).is_file())
    contents = {str(path): yaml.safe_load(path.read_bytes()) for path in existing}
    return {path: content for path, content in contents.items() if content and isinstance(content, dict)}


def _own_namespace() -> str:
    return _POD_NAMESPACE.read_text().strip()


def _session(
    configuration: Any, tls: ssl.SSLContext, headers: list[tuple[str, str]]
) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=ApiServerConnector(tls, configuration.tls_server_name),
        proxy=configuration.proxy,
        cookie_jar=aiohttp.DummyCookieJar(),
        headers=[("User-Agent", "agentrota"), ("Accept-Encoding", "identity"), *headers],
        read_bufsize=2**21,
    )
