"""The part of an assignment that lets setup or the agent use the gateway as its proxy."""

from agentrota.api.assignments import ProxyAccess
from agentrota.api.network import Network
from agentrota.gateway.context import GatewayContext
from agentrota.gateway.proxy.urls.tickets import Ticket
from agentrota.gateway.steps.identity import CallingStep
from agentrota.gateway.tls.authority import Authority
from agentrota.gateway.web import later
from agentrota.rules.network.access import network_of, uses_proxy


def proxy_access(context: GatewayContext, caller: CallingStep, network: Network) -> ProxyAccess | None:
    """`network` is the Automation's. Returns None if the step's tools connect by themselves."""
    network = network_of(caller.step, network)
    if not uses_proxy(network, context.install.outbound):
        return None
    authority = signing_authority(context)
    return ProxyAccess(
        ticket=Ticket(caller, authority).text(),
        ca_certificate=authority.certificate,
        internet=network.mode == "Internet",
        has_urls=network.names_urls,
    )


def signing_authority(context: GatewayContext) -> Authority:
    if not context.keyring.authorities:
        raise later(503, "The gateway has no CA yet; its log says why.")
    return context.keyring.authorities[0]
