import contextlib
import json
import shlex
from urllib.parse import urlsplit

import yaml

from tests.support.cluster import NODE, PUBLIC
from tests.support.model import Model
from tests.support.team import PAUSE, shell

REACH = """
import json, socket, sys
from concurrent.futures import ThreadPoolExecutor

def reaches(address):
    try:
        socket.create_connection(tuple(address), timeout=3).close()
    except OSError:
        return False
    return True

targets = json.loads(sys.argv[1])
reached = ThreadPoolExecutor(len(targets)).map(reaches, targets.values())
print(*(name for name, yes in zip(targets, reached) if yes))
"""


def test_a_session_reaches_what_its_network_allows_and_no_more(team):
    loose = team.moved_to(team.release.unenforced)
    unguarded = loose.start(loose.automation("unguarded", shell("echo The agent ran.")))
    unguarded_setup = loose.start(
        loose.automation("unguarded-setup", shell("true"), session={"setup": "exit 1"})
    )

    with Model(PUBLIC) as public:
        targets = {
            "sessions": (team.release.address, 8081),
            "records": (team.release.address, 8082),
            "by-name": (f"agentrota-gateway.{team.release.namespace}.svc.cluster.local", 8081),
            "private": (NODE, team.gitea.port),
            "public": (PUBLIC, urlsplit(public.url).port),
        }
        agent = {"type": "Command", "command": ["python", "-c", REACH, json.dumps(targets)]}
        setup = shlex.join(agent["command"]) + " > ~/reached"
        to_gitea = {"to": [{"ipBlock": {"cidr": f"{NODE}/32"}}], "ports": [{"port": team.gitea.port}]}
        networks = {"none": {}, "internet": {"mode": "Internet"}, "allow": {"allow": [to_gitea]}}
        runs = {
            n: team.start(team.automation(n, agent, session={"network": each}))
            for n, each in networks.items()
        }
        for name, network in (("setup", {}), ("setup-allow", networks["allow"])):
            session = {"setup": setup, "network": network}
            runs[name] = team.start(
                team.automation(name, shell("cat ~/reached"), team.gitea.repository(), session=session)
            )
        connect = shlex.join(
            ["python", "-c", f"import socket; socket.create_connection({targets['private']}, 3)"]
        )
        blocked = team.start(team.automation("blocked", shell("true"), session={"setup": connect}))
        assert {name: team.reaches(each, "Succeeded")["summary"].split() for name, each in runs.items()} == {
            "none": ["sessions"],
            "internet": ["sessions", "by-name", "public"],
            "allow": ["sessions", "private"],
            "setup": ["sessions", "by-name", "public"],
            "setup-allow": ["sessions", "by-name", "private", "public"],
        }
        early = team.moved_to(team.release.early)
        isolated_early = early.start(early.automation("none", agent, team.gitea.repository()))
        assert early.reaches(isolated_early, "Succeeded")["summary"].split() == ["sessions"]

    rule = f'{{to: [{{ipBlock: {{cidr: "{NODE}/32"}}}}], ports: [{{port: {team.gitea.port}}}]}}'
    assert rule in team.reaches(blocked, "Failed", "CheckoutFailed")["message"]
    assert (
        "requireNetworkIsolation: false" in loose.reaches(unguarded_setup, "Failed", "NotIsolated")["message"]
    )

    status = loose.reaches(unguarded, "Failed", "NotIsolated")
    assert "requireNetworkIsolation: false" in status["message"]
    assert "The agent ran." not in status.get("summary", "")


@contextlib.contextmanager
def policy(team, namespace, name, spec):
    team.kube.create({"kind": "NetworkPolicy", "metadata": {"name": name}, "spec": spec}, namespace)
    try:
        yield lambda **fields: team.kube.patch("NetworkPolicy", name, namespace, {"spec": fields})
    finally:
        team.kube.delete("NetworkPolicy", name, namespace)


def advice(status):
    return [yaml.safe_load(status["message"].rpartition(" there: ")[2])]


def test_other_policies_keep_an_agent_from_working_until_their_message_is_followed(team):
    team.automation("job", shell("echo The agent ran."))
    team.automation("with-setup", shell("echo The agent ran."), session={"setup": "true"})
    at_work = team.start(team.automation("at-work", shell(PAUSE)))
    team.paused(at_work)
    common = {
        "podSelector": {},
        "policyTypes": ["Egress"],
        "egress": [{"ports": [{"port": 443}, {"port": 8081}]}],
    }
    guarded = {"podSelector": {}, "ingress": [{"ports": [{"port": 8080}, {"port": 8081}]}]}
    guarded["ingress"].append({"from": [{"podSelector": {}}, {"ipBlock": {"cidr": f"{NODE}/32"}}]})

    with policy(team, team.namespace, "common", common) as change:
        for run in (at_work, team.start("job"), team.start("with-setup")):
            status = team.reaches(run, "Failed", "NotIsolated")
            assert 'NetworkPolicy "common"' in status["message"] and "summary" not in status
            assert [each["status"] for each in status["conditions"] if each["type"] == "NetworkIsolated"] == [
                "False"
            ]
        change(podSelector={"matchExpressions": advice(status)})

        with policy(team, team.release.namespace, "guarded", guarded) as change:
            status = team.reaches(team.start("job"), "Failed", "NotIsolated")
            assert 'NetworkPolicy "guarded"' in status["message"]
            change(ingress=[*guarded["ingress"], *advice(status)])

            assert team.reaches(team.start("with-setup"), "Succeeded")["summary"] == "The agent ran."
