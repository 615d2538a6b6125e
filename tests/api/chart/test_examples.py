import pytest
import yaml

from agentrota import schedule
from agentrota.api.automation import Automation
from tests.support import chart
from tests.support.processes import run
from tests.support.tools import ROOT
from tests.support.waiting import eventually

EXAMPLES = ROOT / "examples"
AUTOMATIONS = [
    path for path in sorted(EXAMPLES.rglob("*.yaml")) if "\nkind: Automation\n" in path.read_text()
]
STRICT = ("--validate=strict", "--warnings-as-errors")


def read(path):
    return chart.documents((EXAMPLES / path).read_text())


@pytest.mark.parametrize("path", AUTOMATIONS, ids=lambda path: path.stem)
def test_each_example_is_stored_as_written_and_has_something_to_start_it(site, path):
    flags = ["--namespace=team", "--dry-run=server", "--output=yaml", *STRICT]
    stored = yaml.safe_load(site["admin"].kubectl("apply", "-f", path, *flags).stdout)
    assert stored["spec"] == read(path)[0]["spec"]
    spec = Automation.model_validate(stored).spec
    assert schedule.parse(spec.schedule, spec.time_zone) if spec.schedule else spec.triggers.written()
    assert str(path.relative_to(EXAMPLES)) in (EXAMPLES / "README.md").read_text()


def test_kustomize_sets_up_a_team_with_every_common_job(site):
    site.admin.kubectl("apply", "-k", EXAMPLES / "kustomize", *STRICT)
    made = {
        each["metadata"]["name"]: each["spec"]["timeZone"]
        for each in site.admin.list("Automation", "payments")
    }
    assert made == {path.stem: "Europe/Lisbon" for path in AUTOMATIONS if path.parent.name == "automations"}
    lead = site.server.as_user("lead@example.com", ["payments", "payments-leads"])
    eventually(lambda: chart.may(lead, "create", "automations.agentrota.dev", "payments"))
    eventually(lambda: chart.may(lead, "approve", "automationruns.agentrota.dev", "payments"))


def test_fluxs_own_schemas_take_the_flux_files(site):
    wanted = {"GitRepository", "HelmRelease", "Kustomization"}
    for each in chart.documents(run("flux", "install", "--export").stdout):
        if each["kind"] == "Namespace" or each.get("spec", {}).get("names", {}).get("kind") in wanted:
            site.admin.create(each)
    applied = eventually(lambda: site.admin.kubectl("apply", "-f", EXAMPLES / "flux", *STRICT))
    assert applied.stdout.count("\n") == len(wanted)


def test_flux_builds_the_automations_and_the_chart_takes_its_values():
    (kustomization,), (release,) = read("flux/automations.yaml"), read("flux/release.yaml")
    source = [
        "--path",
        ROOT / kustomization["spec"]["path"],
        "--kustomization-file",
        EXAMPLES / "flux/automations.yaml",
    ]
    built = run("flux", "build", "kustomization", kustomization["metadata"]["name"], "--dry-run", *source)
    assert built.stdout.count("kind: Automation\n") == len(
        [each for each in AUTOMATIONS if each.parent.name == "automations"]
    )
    assert ROOT / release["spec"]["chart"]["spec"]["chart"] == chart.CHART
    assert (release["spec"]["chart"]["spec"]["reconcileStrategy"], release["spec"]["timeout"]) == (
        "Revision",
        "10m",
    )
    assert "registry.example.com/acme/agentrota-operator:" in chart.template(release["spec"]["values"])


def test_the_argo_cd_files_name_real_paths_and_values_and_patch_its_settings(site):
    operator, team = (each["spec"]["source"] for each in read("argocd/applications.yaml"))
    assert ROOT / operator["path"] == chart.CHART
    assert "registry.example.com/acme/agentrota-operator:" in chart.template(operator["helm"]["valuesObject"])
    assert (ROOT / team["path"] / "kustomization.yaml").exists()

    site.admin.create(
        {"kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": {"url": "kept"}}, "default"
    )
    site.admin.kubectl(
        "patch", "configmap", "argocd-cm", "--patch-file", EXAMPLES / "argocd/health-checks.yaml"
    )
    assert len(site.admin.get("ConfigMap", "argocd-cm", "default")["data"]) == 3
