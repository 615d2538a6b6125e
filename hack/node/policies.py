"""Turns NetworkPolicy objects into iptables rules, as a network plugin would.

Like many plugins it learns a pod's address from the kubelet's report, so it applies a policy up to a second
late. The exception is a pod that the CNI plugin `announce` has annotated. The rules live in the mangle table,
which kube-proxy leaves alone and which sees a Service's traffic after its translation to a pod.
"""

import ipaddress
from collections.abc import Iterator
from typing import Any

Object = dict[str, Any]

# A namespace with this label behaves as on a cluster whose plugin ignores NetworkPolicy.
IGNORED = "test.agentrota.dev/ignore-network-policy"
_ANNOUNCED = "test.agentrota.dev/address"

# Per direction: the flag that matches the pod, the flag that matches its peer, and the peers' field.
_DIRECTIONS = {"Egress": ("-s", "-d", "to"), "Ingress": ("-d", "-s", "from")}


def dns_pod(address: str) -> Object:
    """CoreDNS runs on the node, but policies select it as the pod that it is elsewhere."""
    metadata = {"namespace": "kube-system", "labels": {"k8s-app": "kube-dns"}}
    return {"metadata": metadata, "spec": {"containers": []}, "status": {"podIP": address}}


def _address(pod: Object) -> str | None:
    return pod["status"].get("podIP") or pod["metadata"].get("annotations", {}).get(_ANNOUNCED)


def selects(selector: Object, labels: dict[str, str]) -> bool:
    def holds(term: Object) -> bool:
        found = labels.get(term["key"]) in term["values"] if "values" in term else term["key"] in labels
        return found == (term["operator"] in ("In", "Exists"))

    wanted = selector.get("matchLabels", {})
    return wanted.items() <= labels.items() and all(map(holds, selector.get("matchExpressions", [])))


class PodNetwork:
    def __init__(self, namespaces: list[Object], pods: list[Object]) -> None:
        self._labels = {item["metadata"]["name"]: item["metadata"]["labels"] for item in namespaces}
        self._pods = [pod for pod in pods if _address(pod)]

    def rules(self, policies: list[Object]) -> str:
        """Input for iptables-restore."""
        enforced = [p for p in policies if IGNORED not in self._labels.get(p["metadata"]["namespace"], {})]
        lines = ["*mangle", *(f":{direction} - [0:0]" for direction in _DIRECTIONS)]
        for direction in _DIRECTIONS:
            lines += [f"-A {hook} -j {direction}" for hook in ("INPUT", "FORWARD")]
            lines.append(f"-A {direction} -m conntrack --ctstate ESTABLISHED,RELATED -j RETURN")
            lines += [f"-A {direction} {rule}" for rule in self._chain(direction, enforced)]
        return "\n".join([*lines, "COMMIT", ""])

    def _chain(self, direction: str, policies: list[Object]) -> Iterator[str]:
        own, other, field = _DIRECTIONS[direction]
        isolated = set()
        for policy in policies:
            spec, namespace = policy["spec"], policy["metadata"]["namespace"]
            if direction not in spec["policyTypes"]:
                continue
            for pod in self._select(namespace, {"podSelector": spec["podSelector"]}):
                address = _address(pod)
                isolated.add(address)
                for rule in spec.get(direction.lower(), []):
                    for peer, peer_pod in self._peers(namespace, rule.get(field)):
                        for port in _ports(rule.get("ports"), peer_pod if direction == "Egress" else pod):
                            yield f"{own} {address} {other} {peer} {port} -j RETURN"
        yield from (f"{own} {address} -j DROP" for address in sorted(isolated))

    def _peers(self, namespace: str, peers: list[Object] | None) -> Iterator[tuple[str, Object | None]]:
        for peer in peers or [{"ipBlock": {"cidr": "0.0.0.0/0"}}]:
            if "ipBlock" in peer:
                yield from ((str(block), None) for block in _blocks(peer["ipBlock"]))
            else:
                yield from ((_address(pod), pod) for pod in self._select(namespace, peer))

    def _select(self, namespace: str, peer: Object) -> Iterator[Object]:
        for pod in self._pods:
            home = pod["metadata"]["namespace"]
            if "namespaceSelector" in peer:
                in_scope = selects(peer["namespaceSelector"], self._labels.get(home, {}))
            else:
                in_scope = home == namespace
            if in_scope and selects(peer.get("podSelector", {}), pod["metadata"].get("labels", {})):
                yield pod


def _blocks(block: Object) -> list[Any]:
    left = [ipaddress.ip_network(block["cidr"], strict=False)]
    if left[0].version != 4:
        return []
    for hole in map(ipaddress.ip_network, block.get("except", [])):
        left = [
            part for net in left for part in (net.address_exclude(hole) if hole.subnet_of(net) else [net])
        ]
        left = [net for net in left if not net.subnet_of(hole)]
    return left


def _ports(ports: list[Object] | None, server: Object | None) -> Iterator[str]:
    if not ports:
        yield ""
    for entry in ports or []:
        protocol, port = entry["protocol"].lower(), entry.get("port")
        if isinstance(port, str):
            containers = server["spec"]["containers"] if server else []
            named = [
                p["containerPort"] for c in containers for p in c.get("ports", []) if p.get("name") == port
            ]
            yield from (f"-p {protocol} --dport {number}" for number in named)
        else:
            yield f"-p {protocol}" + (f" --dport {port}:{entry.get('endPort', port)}" if port else "")
