"""The install's proxy and CA, in the variables that git, the agents and common package managers read."""

import re
import ssl
from collections.abc import Iterable
from pathlib import Path

from agentrota.api.network import Outbound

# Each names a file that takes the place of a program's own list of CAs.
_BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",
    "GIT_SSL_CAINFO",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
)
# Node.js adds this file to its own list, and reads it at every start. So it leaves out the system's.
_NODE_VARIABLE = "NODE_EXTRA_CA_CERTS"
CA_VARIABLES = (*_BUNDLE_VARIABLES, _NODE_VARIABLE)


def network_variables(outbound: Outbound, scratch: Path, direct: Iterable[str] = ()) -> dict[str, str]:
    """Returns the variables, and writes the CA file into `scratch`.

    The hosts in `direct` bypass the proxy.
    """
    variables = {}
    if outbound.proxy_url:
        bypass = ",".join([*outbound.no_proxy, *direct])
        variables = {"http_proxy": outbound.proxy_url, "https_proxy": outbound.proxy_url, "no_proxy": bypass}
        variables |= {name.upper(): value for name, value in variables.items()}
    if outbound.ca_bundle:
        variables |= ca_variables(outbound.ca_bundle, scratch)
    return variables


def ca_variables(private: str, scratch: Path) -> dict[str, str]:
    """Returns variables that make programs trust these PEM certificates beside the system's."""
    system_file = ssl.get_default_verify_paths().cafile
    system = certificates_in(Path(system_file).read_text(errors="replace") if system_file else "")
    added = [each for each in certificates_in(private) if each not in system]
    bundle, private_only = scratch / "ca.pem", scratch / "private-ca.pem"
    bundle.write_text("".join([*system, *added]))
    private_only.write_text("".join(certificates_in(private)))
    return dict.fromkeys(_BUNDLE_VARIABLES, str(bundle)) | {_NODE_VARIABLE: str(private_only)}


def certificates_in(pem: str) -> list[str]:
    """Each certificate once, without the comments between them."""
    found = re.findall(r"-----BEGIN CERTIFICATE-----[\s\w+/=]+-----END CERTIFICATE-----", pem, re.ASCII)
    return [f"{each}\n" for each in dict.fromkeys(found)]
