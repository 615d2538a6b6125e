from agentrota.rules.run.pod_summaries import summarize_pod

RUNNING = {"running": {}}


def exited(code, reason="Error"):
    return {"terminated": {"exitCode": code, "reason": reason, "message": f"exit {code}"}}


def pod(phase, init=None, step="session", **containers):
    status = {"phase": phase}
    for field, states in {"initContainerStatuses": init or {}, "containerStatuses": containers}.items():
        status[field] = [{"name": name, "state": state} for name, state in states.items()]
    return summarize_pod(
        {"metadata": {"name": "pod", "labels": {"agentrota.dev/step": step}}, "status": status}
    )


def test_a_pod_is_over_when_our_container_is():
    done, failed = (pod("Running", session=exited(code), proxy=RUNNING) for code in (0, 3))
    assert (done.alive, done.outlived, done.succeeded) == (False, True, True)
    assert (failed.alive, failed.succeeded, failed.last_words) == (False, False, "exit 3")
    assert pod("Running", session=RUNNING, proxy=exited(0)).alive


def test_without_a_sidecar_the_pods_phase_is_awaited_because_it_tells_of_an_eviction():
    assert pod("Running", session=exited(143)).alive
    assert pod("Running", {"native-sidecar": RUNNING}, session=exited(143)).alive


def test_a_sidecars_failure_is_not_ours():
    found = pod("Failed", {"checkout": exited(0)}, "setup", setup=exited(0), proxy=exited(137, "OOMKilled"))
    assert found.succeeded and not found.out_of_memory


def test_an_injected_init_container_that_blocks_ours_is_a_failure_to_start():
    waiting = {"waiting": {"reason": "PodInitializing"}}
    assert not pod("Pending", {"vault": RUNNING}, session=waiting).started
    failed = pod("Failed", {"vault": exited(2)}, session=waiting)
    assert (failed.started, failed.last_words) == (False, "exit 2")
