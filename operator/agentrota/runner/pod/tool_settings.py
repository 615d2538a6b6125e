"""Variables that make package managers use the gateway's proxy and trust its CA, with no flags."""

import contextlib
import os
import shutil
import warnings
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from agentrota.api import steps
from agentrota.api.assignments import ProxyAccess
from agentrota.api.network import Outbound
from agentrota.clients.proxy_variables import CA_VARIABLES, ca_variables, certificates_in, network_variables
from agentrota.runner.pod.forwarder import Forwarder
from agentrota.runner.pod.gateway import Gateway
from agentrota.runner.pod.plain_files import read_plain

_LOOPBACK = ("localhost", "127.0.0.1")
_PROXY_VARIABLES = ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY")
# These win over the CA_VARIABLES, and over a CA file that pip.conf or .npmrc names, as company images do.
_NPM_CA_VARIABLES = ("NPM_CONFIG_CAFILE", "npm_config_cafile")
_OVERRIDING_CA_VARIABLES = ("PIP_CERT", *_NPM_CA_VARIABLES, "AWS_CA_BUNDLE")
# A Java trust store needs a password, and it protects nothing.
_STORE_PASSWORD = "changeit"


def with_network(
    own: Mapping[str, str], outbound: Outbound, access: ProxyAccess | None, scratch: Path
) -> dict[str, str]:
    """Adds the proxy and the CAs to the container's own variables, whose proxy settings win."""
    if (own.get("no_proxy") or own.get("NO_PROXY")) == "*":
        # npm and Java do not take the star for all hosts, so they must find no proxy at all.
        outbound, access = outbound.but(proxy_url=None), None
    if access:
        # The gateway applies outbound.noProxy itself. It must see a request to check it or to add its login.
        direct = outbound.no_proxy if access.internet and not access.has_urls else []
        forwarder = Forwarder(Gateway.from_environment().address, access.ca_certificate, access.ticket)
        outbound = outbound.but(proxy_url=forwarder.url, no_proxy=direct)
    found = network_variables(outbound, scratch) | dict(own)
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        if value := own.get(name) or own.get(name.upper()):
            found |= {name: value, name.upper(): value}
    # Most tools take a star for all hosts only if it stands alone.
    if found.get("no_proxy") != "*" and ("http_proxy" in found or "https_proxy" in found):
        gateway = urlsplit(own.get(steps.GATEWAY_VARIABLE, "")).hostname
        bypass = ",".join(filter(None, [found.get("no_proxy"), *_LOOPBACK, gateway]))
        found |= {"no_proxy": bypass, "NO_PROXY": bypass}
    if access is None or not found.get("https_proxy"):
        return found
    if _gateway_ends_tls(access):
        found |= _trust(own, outbound, access, scratch)
    return _tool_defaults(found["https_proxy"], access) | found | _java(found, access)


def _gateway_ends_tls(access: ProxyAccess) -> bool:
    """With only mode Internet it passes TLS on, and no tool meets its CA."""
    return access.has_urls or not access.internet


def _trust(own: Mapping[str, str], outbound: Outbound, access: ProxyAccess, scratch: Path) -> dict[str, str]:
    """An image or session.env may name CA files of its own. They become one bundle with the gateway's."""
    files = dict.fromkeys(own[name] for name in (*CA_VARIABLES, *_OVERRIDING_CA_VARIABLES) if own.get(name))
    texts = [read_plain(Path(os.path.realpath(file))).decode(errors="replace") for file in files]
    trust = ca_variables("\n".join([*texts, outbound.ca_bundle or "", access.ca_certificate]), scratch)
    trust |= dict.fromkeys(_OVERRIDING_CA_VARIABLES, trust["SSL_CERT_FILE"])
    if not (access.internet or any(own.get(name) for name in _PROXY_VARIABLES)):
        # npm parses its whole CA file for each connection, and here it meets no public CA.
        trust |= dict.fromkeys(_NPM_CA_VARIABLES, trust["NODE_EXTRA_CA_CERTS"])
    return trust


def _tool_defaults(proxy_url: str, access: ProxyAccess) -> dict[str, str]:
    """For the tools that do not read https_proxy by default."""
    defaults = {"YARN_HTTP_PROXY": proxy_url, "YARN_HTTPS_PROXY": proxy_url}
    if access.internet or access.has_urls:
        defaults["NODE_USE_ENV_PROXY"] = "1"
    if not access.internet:
        # Each would put a refusal that nobody asked for into the run's status. `npm audit` still works.
        defaults |= {"NPM_CONFIG_AUDIT": "false", "NPM_CONFIG_UPDATE_NOTIFIER": "false"}
    return defaults


def _java(variables: Mapping[str, str], access: ProxyAccess) -> dict[str, str]:
    """The trust store takes a tenth of a second. A step that cannot have Java is spared it."""
    if not (access.internet or access.has_urls or shutil.which("java", path=variables.get("PATH"))):
        return {}
    bundle = Path(variables["SSL_CERT_FILE"]) if _gateway_ends_tls(access) else None
    options = _java_options(variables["https_proxy"], variables["no_proxy"], bundle)
    return {"JAVA_TOOL_OPTIONS": f"{options} {variables.get('JAVA_TOOL_OPTIONS', '')}".strip()}


def _java_options(proxy_url: str, no_proxy: str, bundle: Path | None) -> str:
    """Java reads neither the proxy variables nor a PEM file."""
    proxy = urlsplit(proxy_url)
    hosts = [each.strip().lstrip("*.") for each in no_proxy.split(",") if each.strip()]
    properties = {
        "http.proxyHost": proxy.hostname,
        "http.proxyPort": proxy.port,
        "https.proxyHost": proxy.hostname,
        "https.proxyPort": proxy.port,
        "http.nonProxyHosts": "|".join(f"{host}|*.{host}" for host in hosts),
        # Without this, Maven 3.9 ignores the properties above.
        "aether.connector.http.useSystemProperties": "true",
    }
    if bundle:
        store = bundle.with_suffix(".p12")
        store.write_bytes(_trust_store(bundle.read_text()))
        properties |= {
            "javax.net.ssl.trustStore": str(store),
            "javax.net.ssl.trustStorePassword": _STORE_PASSWORD,
        }
    return " ".join(f"-D{name}={value}" for name, value in properties.items())


def _trust_store(bundle: str) -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.serialization import pkcs12

    certificates = []
    for text in certificates_in(bundle):
        # Some old public roots have serial numbers that RFC 5280 forbids, and a user's file may be damaged.
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError):
            certificates.append(x509.load_pem_x509_certificate(text.encode()))
    entries = [pkcs12.PKCS12Certificate(each, b"%d" % index) for index, each in enumerate(certificates)]
    encryption = serialization.BestAvailableEncryption(_STORE_PASSWORD.encode())
    return pkcs12.serialize_java_truststore(entries, encryption)
