import socket
from pathlib import Path
from urllib.parse import urlsplit

from agentrota.runner.pod.isolation import has_unfiltered_ipv4, wait_for_isolation
from tests.support.processes import free_port


def test_a_port_that_drops_packets_is_out_of_reach(pods):
    # Linux drops what a full queue cannot take, as most network plugins drop what a policy forbids.
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        assert wait_for_isolation(
            ("127.0.0.1", urlsplit(pods.url).port), full.getsockname()[1], 0, lambda: False
        )


def test_a_gateway_that_is_down_does_not_pass_for_a_policy():
    assert not wait_for_isolation(("127.0.0.1", free_port()), free_port(), 0, lambda: False)


def test_the_ipv4_interface_of_an_ipv6_eks_pod_is_noticed():
    own = Path("/proc/net/fib_trie").read_text().replace("127.0.0.1\n", "{}\n")
    assert has_unfiltered_ipv4(own.replace("{}", "169.254.173.9"))
    assert not has_unfiltered_ipv4(own.replace("{}", "169.254.1.1"))
