"""What network the agent and setup get, and when their tools use the gateway as a proxy."""

from agentrota.api.network import Network, Outbound
from agentrota.rules.run.step_table import Step


def network_of(step: Step, network: Network) -> Network:
    """A checkout's setup has the internet, unless the Automation names what it needs."""
    return network.but(mode="Internet") if step.setup and not network.names_urls else network


def uses_proxy(network: Network, outbound: Outbound) -> bool:
    if network.names_urls:
        return True
    if network.mode == "Internet":
        # The gateway adds the outbound proxy's password, which the pod must not have.
        return bool(outbound.proxy_url)
    # With no way out at all, every request is refused, and the run's status can list what was wanted.
    return not network.allow
