"""The console on a person's machine, in a browser, with the real operator and the chart's policies."""

import httpx
from playwright.sync_api import expect

from tests.support.browser import press
from tests.support.console import console_of, post
from tests.support.team import shell


def test_a_question_is_answered_a_conflict_overwritten_and_the_rest_merged_in_a_pull_request(team, tmp_path):
    repository = team.gitea.repository({"a.txt": "old\n"})
    work = """
        grep -q Blue || exec agentrota-session ask 'Which colour?'
        echo blue | tee a.txt > b.txt; echo Painted.
    """
    team.automation("paint", shell(work), repository)
    run = team.start("paint")
    with console_of(team.person("manager", "approver"), tmp_path) as page:
        team.reaches(run, "Waiting", "Question")
        page.reload()
        page.get_by_role("link", name="Answer").click()
        page.get_by_label("Your answer").fill("Blue")
        press(page, "Send")
        expect(page.get_by_role("region", name="Result")).to_contain_text("Painted.")

        repository.commit({"a.txt": "red\n"})
        page.get_by_role("link", name="Review the changes").click()
        page.get_by_label("Choose a.txt").check()
        press(page, "Apply 1 chosen", "Apply")
        expect(page.get_by_role("alert")).to_contain_text("Nothing was pushed")
        assert repository.read("a.txt") == b"red\n"
        press(page, "Overwrite them", "Overwrite")
        expect(page.get_by_role("region", name="a.txt")).to_contain_text("Applied")
        assert (repository.files(), repository.read("a.txt")) == (["a.txt"], b"blue\n")

        press(page, "Open a pull request", "Open it")
        link = page.get_by_role("status").get_by_role("link", name="#1")
        expect(link).to_be_visible()
        assert link.get_attribute("href") == repository.pull_requests()[0]["html_url"]

        repository.merge(1)
        expect(page.get_by_role("region", name="b.txt")).to_contain_text("Applied")
        expect(page.get_by_role("status")).to_contain_text("#1 (merged)")
        assert repository.read("b.txt") == b"blue\n"


def test_the_policies_refuse_a_member_what_is_shared_and_the_form_keeps_their_text(control_plane, team):
    team.automation("shared", shell("true"))
    headers = {"Authorization": f"Bearer {team.person('member').token}"}
    with httpx.Client(
        base_url=control_plane.public_url, headers=headers, trust_env=False, timeout=60
    ) as http:
        assert post(http, f"/automations/{team.namespace}/shared/delete").status_code == 403
        answer = post(http, "/new", name="another", namespace=team.namespace, prompt="A long thought.")
    assert (answer.status_code, "A long thought." in answer.text, "spec.owner" in answer.text) == (
        403,
        True,
        True,
    )
    assert len(team.kube.list("Automation", team.namespace)) == 1
