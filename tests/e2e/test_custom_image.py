import pytest

from tests.support.cluster import hack
from tests.support.model import say, script
from tests.support.team import shell

pytestmark = pytest.mark.slow


def test_an_image_built_from_the_example_gives_setup_and_the_agent_its_tools(cluster, team):
    image = f"localhost/agentrota-example:{cluster.tag}"
    given = [
        f"--build-arg=SESSION_IMAGE=localhost/agentrota-session:{cluster.tag}",
        "--build-arg=PACKAGES=make",
    ]
    with cluster.outside():
        hack(
            "buildah",
            "build",
            "--isolation=chroot",
            "--pull-never",
            *given,
            "-t",
            image,
            "examples/session-image",
        )
    try:
        hack("hack/cluster", "load", image)
    finally:
        hack("buildah", "rmi", image)

    repository = team.gitea.repository(
        {"Makefile": "prepare:\n\t@echo Prepared > $$HOME/state\ncheck:\n\t@cat $$HOME/state\n"}
    )
    name = team.automation(
        "toolchain", shell("make check"), repository, session={"image": image, "setup": "make prepare"}
    )
    assert team.reaches(team.start(name), "Succeeded")["summary"].strip() == "Prepared"


def loaded(cluster, target):
    with cluster.outside():
        hack("env", f"TARGETS={target}", "hack/images")
    image = f"localhost/agentrota-{target}:{cluster.tag}"
    try:
        hack("hack/cluster", "load", image)
    finally:
        hack("buildah", "rmi", image)
    return image


def test_the_tools_image_builds_programs_on_a_read_only_root(cluster, team):
    work = """exec 3>&1 >&2; set -e
        echo 'int main() { return 0; }' > a.c && make a && ./a
        printf 'package main\\nfunc main() {}\\n' > b.go && go run b.go
        mkdir tool && echo '{"name": "tool", "version": "1.0.0"}' > tool/package.json
        npm install --global ./tool
        uv venv && pip --version && curl --version && kubectl version --client
        node -p 'JSON.stringify({all: "Ready"})' | jq -r .all >&3
    """
    name = team.automation("tools", shell(work), session={"image": loaded(cluster, "session-tools")})
    assert team.reaches(team.start(name), "Succeeded")["summary"].strip() == "Ready"


def test_the_open_image_runs_opencode_and_has_no_claude_code(cluster, team):
    session = {
        "image": loaded(cluster, "session-open"),
        "setup": "! command -v claude && test ! -e /opt/agents/claude",
    }
    agent = team.agent("OpenCode", provider="Anthropic", model="claude-sonnet-4-6")
    name = team.automation("open", agent, prompt=script(say("Hello.")), session=session)
    assert team.reaches(team.start(name), "Succeeded")["summary"] == "Hello."
