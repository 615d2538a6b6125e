"""The operator's memory with full histories. Each run is a copy of one that it closed, with a summary."""

import json
import time
from pathlib import Path

from agentrota.api import names
from bench import setting
from bench.report import Measurement
from tests.support.control_plane import ControlPlane
from tests.support.kube import Object
from tests.support.waiting import eventually

AUTOMATIONS, RUNS_EACH = 1000, 20


def _closed_status(control_plane: ControlPlane, namespace: str) -> Object:
    spec = {"automationRef": {"name": "job-0"}, "stop": True}
    control_plane.kube.create(
        {"kind": "AutomationRun", "metadata": {"name": "model"}, "spec": spec}, namespace
    )
    eventually(
        lambda: control_plane.kube.get("AutomationRun", "model", namespace)["status"]["progress"]["settled"]
    )
    status = control_plane.kube.get("AutomationRun", "model", namespace)["status"]
    control_plane.kube.delete("AutomationRun", "model", namespace)
    worked = {"phase": "Succeeded", "turn": 1, "startTime": status["completionTime"], "costUSD": 0.42}
    return status | worked | {"summary": "A sentence of the result. " * 78, "reason": None, "message": None}


def measure(folder: Path) -> list[Measurement]:
    with setting.without_jobs(folder) as control_plane:
        kube, namespace = control_plane.kube, setting.namespace_with_secrets(control_plane)
        setting.in_parallel(
            lambda n: kube.create(setting.automation(f"job-{n}", setting.NEVER_SOON), namespace),
            range(AUTOMATIONS),
        )
        status = _closed_status(control_plane, namespace)
        setting.wait_until_quiet(control_plane.operator.pid)
        without = setting.peak_megabytes(control_plane.operator.pid)
        control_plane.stop_operators()

        def fill(automation: Object) -> None:
            name, uid = automation["metadata"]["name"], automation["metadata"]["uid"]
            for number in range(RUNS_EACH):
                marks = {"labels": {names.AUTOMATION_LABEL: name}, "annotations": {names.AUTOMATION_UID: uid}}
                metadata = {"name": f"{name}-{number:012}", **marks}
                kube.create(
                    {
                        "kind": "AutomationRun",
                        "metadata": metadata,
                        "spec": {"automationRef": {"name": name}},
                    },
                    namespace,
                )
                kube.status("AutomationRun", metadata["name"], namespace, status)

        setting.in_parallel(fill, kube.list("Automation", namespace))
        began = time.monotonic()
        control_plane.start_operator().says("leading")
        seconds = time.monotonic() - began
        setting.wait_until_quiet(control_plane.operator.pid)
        peak = setting.peak_megabytes(control_plane.operator.pid)
        automation, run = (
            kube.get("Automation", "job-1", namespace),
            kube.get("AutomationRun", f"job-1-{0:012}", namespace),
        )
        assert len(automation["status"]["history"]) == RUNS_EACH
    sizes = [len(json.dumps(each, separators=(",", ":"))) / 1000 for each in (automation, run)]
    figure = (
        f"{peak:.0f} MB at most; a restart takes {seconds:.0f} s; "
        f"stored, an Automation is {sizes[0]:.1f} kB and a run {sizes[1]:.1f} kB"
    )
    work = f"{AUTOMATIONS:,} Automations with {RUNS_EACH} closed runs each"
    return [Measurement(work, figure, f"{without:.0f} MB with no runs", "Under 250 MB", peak < 250)]
