"""Which CAs the tools in a pod trust."""

from pathlib import Path

import pytest
import trustme

from agentrota.api import steps
from agentrota.api.assignments import ProxyAccess
from agentrota.api.network import Outbound
from agentrota.runner.pod.tool_settings import with_network


@pytest.mark.parametrize(
    ("internet", "own", "meets_public_cas"),
    [(False, {}, False), (True, {}, True), (False, {"NO_PROXY": "registry.example.com"}, True)],
)
def test_npm_gets_the_public_cas_only_if_it_can_meet_one(
    internet, own, meets_public_cas, tmp_path, monkeypatch
):
    monkeypatch.setenv(steps.GATEWAY_VARIABLE, "http://127.0.0.1:1")
    authority = trustme.CA().cert_pem.bytes().decode()
    access = ProxyAccess(ticket="unused", ca_certificate=authority, internet=internet, has_urls=True)

    trusted = Path(with_network(own, Outbound(), access, tmp_path)["NPM_CONFIG_CAFILE"]).read_text()

    assert authority in trusted
    assert (trusted != authority) == meets_public_cas
