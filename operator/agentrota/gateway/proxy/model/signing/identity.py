"""What the three clouds' workload identities have in common."""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests

from agentrota.api.network import Outbound
from agentrota.clients.kube.model_credentials import AwsKeys
from agentrota.clients.outbound import bypasses_proxy
from agentrota.clients.proxy_variables import network_variables

TIMEOUT_SECONDS = 10

CloudIdentity = Callable[[], AwsKeys | str]
"""Returns current keys or a bearer token. It blocks while it renews them, and raises IdentityError."""


class IdentityError(Exception):
    def __init__(self, message: str, *, temporary: bool = False) -> None:
        super().__init__(message)
        self.temporary = temporary


@functools.cache
def ca_file(ca_bundle: str | None) -> str | None:
    """The vendors' libraries take certificates only as a file. None if the system's are enough."""
    if not ca_bundle:
        return None
    return network_variables(Outbound(ca_bundle=ca_bundle), Path(tempfile.mkdtemp()))["SSL_CERT_FILE"]


def proxy_for(host: str, outbound: Outbound) -> str | None:
    return None if bypasses_proxy(host, outbound) else outbound.proxy_url


class TokenSession(requests.Session):
    """Reaches a token service through the install's proxy. Plain HTTP is local to the node, and direct."""

    def __init__(self, outbound: Outbound) -> None:
        super().__init__()
        self._outbound = outbound
        self.trust_env = False

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        proxy = proxy_for(urlsplit(str(request.url)).hostname or "", self._outbound)
        options |= {
            "proxies": {"https": proxy} if proxy else {},
            "verify": ca_file(self._outbound.ca_bundle) or True,
            "timeout": TIMEOUT_SECONDS,
        }
        return super().send(request, **options)
