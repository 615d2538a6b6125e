"""Every pod under a UID that the images do not know, as OpenShift assigns one."""

import pytest

from tests.support.cluster import HelmRelease
from tests.support.model import run, say, script

pytestmark = pytest.mark.slow

USER = 1000680000


@pytest.fixture(scope="module")
def release(cluster):
    """Its own, because the test cluster's volumes ignore fsGroup, so one user cannot take over another's."""
    with HelmRelease(cluster) as own:
        yield own


@pytest.fixture
def values():
    return {"runAsUser": USER}


def test_a_run_clones_and_pushes_over_ssh_as_a_user_without_a_name(team):
    repository = team.gitea.repository()
    team.kube.secret("ssh", team.namespace, **team.gitea.ssh_secret())
    automation = team.automation(
        "nameless",
        team.agent(),
        prompt=script(run("id -u > user.txt"), say("Done.")),
        repositories=[{"url": repository.ssh_url, "secretRef": {"name": "ssh"}}],
    )
    team.reaches(name := team.start(automation), "Succeeded")
    team.cli("apply", name, "--yes")
    team.changes(name, "Applied")

    assert repository.read("user.txt") == f"{USER}\n".encode()
