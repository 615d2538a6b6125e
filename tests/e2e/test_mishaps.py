"""What a cluster does to pods overnight."""

import shlex

import pytest

from tests.support.model import hold, run, say, script
from tests.support.team import PAUSE, shell
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def test_an_evicted_agent_carries_on_where_it_was(team):
    prompt = script(run("echo once >> log.txt"), hold("evicted"), say("Finished."))
    started = team.start(team.automation("evicted", team.agent(), team.gitea.repository(), prompt=prompt))
    pod = team.session(started)
    eventually(lambda: len(team.model.seen("log.txt")) >= 2, what="the agent's second request")

    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    team.kube.request("POST", f"/api/v1/namespaces/{team.namespace}/pods/{pod}/eviction", json=eviction)
    eventually(lambda: team.status(started)["progress"]["turn"]["attempt"] == 2, what="another attempt")
    team.model.release("evicted")

    status = team.reaches(started, "Succeeded")
    assert (status["turn"], status["summary"]) == (1, "Finished.")
    assert team.cli("diff", started, "--patch").stdout.count("+once") == 1


def test_running_out_of_memory_or_space_is_named_and_loses_no_work(team):
    hungry = shell("echo kept > notes.txt; python -c 'bytearray(b\"x\") * 2**30'")
    small = {"pod": {"resources": {"limits": {"memory": "200Mi"}}}}
    memory = team.start(team.automation("memory", hungry, team.gitea.repository(), session=small))
    filling = shell('head -c 32M /dev/zero > "$HOME/cache"')
    space = team.start(team.automation("space", filling, session={"volume": {"size": "16Mi"}}))

    assert "session.pod.resources" in team.reaches(memory, "Failed", "OutOfMemory")["message"]
    assert "+kept" in team.cli("diff", memory, "--patch").stdout
    assert "session.volume.size" in team.reaches(space, "Failed", "VolumeFull")["message"]


def test_a_pod_that_cannot_start_fails_its_run_with_the_cause(team):
    causes = {
        "image": ({"image": "localhost:1/absent:1"}, "localhost:1/absent:1"),
        "claim": ({"volume": {"storageClassName": "absent"}}, "absent"),
        "node": ({"pod": {"nodeSelector": {"pool": "absent"}}}, "selector"),
        "account": ({"pod": {"serviceAccountName": "absent"}}, "absent"),
    }
    runs = {
        team.start(team.automation(name, shell("true"), session={**session, "startTimeout": "20s"})): cause
        for name, (session, cause) in causes.items()
    }
    crowded = team.moved_to(team.release.unenforced)
    quota = {"kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}}
    team.kube.create(quota, crowded.namespace)
    refused = crowded.start(crowded.automation("quota", shell("true"), session={"startTimeout": "20s"}))

    assert "quota" in crowded.reaches(refused, "Failed", "StartFailed")["message"]
    for started, cause in runs.items():
        assert cause in team.reaches(started, "Failed", "StartFailed")["message"]
    eventually(lambda: not any(team.below(each, "Pod", "session") for each in runs), what="the pods to go")


def test_runs_go_on_while_the_operator_is_away_and_a_deleted_job_is_never_repeated(team):
    lost = team.start(team.automation("lost", shell(PAUSE)))
    finishing = team.start(team.automation("finishing", shell(f"{PAUSE}; echo Finished.")))
    killed, _ = team.paused(lost), team.paused(finishing)

    team.release.scale("operator", 0)
    team.kube.delete("Job", team.below(lost, "Job", "session")[0]["metadata"]["name"], team.namespace)
    eventually(lambda: team.kube.find("Pod", killed, team.namespace) is None, what="the pod to go")
    team.proceed(finishing)
    meanwhile = team.start(team.automation("meanwhile", shell("echo Done.")))
    team.release.scale("operator", 1)

    assert team.reaches(finishing, "Succeeded")["summary"].strip() == "Finished."
    team.reaches(lost, "Failed", "JobLost")
    team.reaches(meanwhile, "Succeeded")
    team.paused(team.start("lost"))


def test_a_session_and_its_records_outlast_the_gateway(team):
    earlier = team.start(team.automation("earlier", shell("echo From before.")))
    prompt = script(run("echo first"), hold("restarted"), say("Finished."))
    working = team.start(team.automation("working", team.agent(), prompt=prompt))
    team.reaches(earlier, "Succeeded")
    eventually(lambda: len(team.model.seen("restarted")) >= 2, timeout=120, what="the agent's second request")

    (gateway,) = team.release.pods("gateway")
    team.kube.delete("Pod", gateway["metadata"]["name"], team.release.namespace, gracePeriodSeconds=1)
    team.release.settle()
    team.model.release("restarted")

    status = team.reaches(working, "Succeeded")
    assert status["summary"] == "Finished."
    assert status["tokens"]["output"] >= 100
    assert "From before." in team.cli("logs", earlier).stdout


FORGE = """
import os, ssl, urllib.error, urllib.request
url, headers = os.environ["AGENTROTA_GATEWAY"], {"Authorization": "Bearer " + os.environ["AGENTROTA_TOKEN"]}
outcome = b'{"step": "session", "result": "Done"}'
try:
    request = urllib.request.Request(url + "/records/outcome", outcome, headers, method="PUT")
    urllib.request.urlopen(request, context=ssl._create_unverified_context())
except urllib.error.HTTPError as refusal:
    print(refusal.code)
"""


def test_an_agent_can_neither_forge_its_outcome_nor_outlast_its_timeout(team):
    read_memory = "for pid in 1 $PPID; do (: </proc/$pid/mem) 2>/dev/null || echo closed; done"
    forger = shell(f"echo a > a.txt; python -c {shlex.quote(FORGE)}; {read_memory}; exit 3")
    stopper = shell("echo a > a.txt; kill -TERM 1 $PPID; while :; do kill -STOP 1 $PPID; done")
    forging = team.start(team.automation("forging", forger, team.gitea.repository()))
    stopping = team.start(
        team.automation("stopping", stopper, team.gitea.repository(), session={"timeout": "2s"})
    )

    forged, stopped = (
        team.reaches(forging, "Failed", "AgentFailed"),
        team.reaches(stopping, "Failed", "Timeout"),
    )

    assert forged["summary"].split() == ["403", "closed", "closed"]
    for status in (forged, stopped):
        assert (status["changes"]["fileCount"], status["progress"]["turn"]["ended"]) == (1, ["turn-1-1"])


def test_a_turn_that_outlives_its_install_has_its_result_stored_by_the_next(team, values):
    started = team.start(
        team.automation("job", shell(f"echo once >> a.txt; {PAUSE}; echo Finished."), team.gitea.repository())
    )
    team.paused(started)
    address = team.release.address

    team.release.uninstall()
    team.proceed(started)
    team.release.install(values)

    assert team.release.address != address
    assert team.reaches(started, "Succeeded")["summary"] == "Finished."
    assert team.cli("diff", started, "--patch").stdout.count("+once") == 1
