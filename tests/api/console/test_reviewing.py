"""The review page, in a browser. The test plays the operator."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, press, sign_in, window
from tests.support.console import changed, path_of

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="9"/>'
TWO = [changed("a.py", "keep = 1\nold = 2\n", "keep = 1\nnew = 2\n"), changed("odd\nname", None, "b\n")]


def decisions(stage, run):
    stored = stage.kube.get("AutomationRun", run.name, stage.namespace)
    made = stored["spec"].get("decisions", [])
    for each in made:
        assert (each.pop("by"), each.pop("digest")) == (
            "dev@example.com",
            stored["status"]["changes"]["digest"],
        )
    return made


def test_files_are_shown_before_and_after_with_previews_and_notes(stage, page):
    files = [
        TWO[0],
        changed("README.md", "# Old\n", "# New\n"),
        changed("logo.svg", SVG.format(10), SVG.format(20)),
        changed("data.bin", None, b"\0" * 3072),
        changed("huge.txt", None, "line\n" * 100_000),
    ]
    page.goto(path_of(stage.run(files=files), "review"))
    code = page.get_by_role("region", name="a.py")
    expect(code.locator(".line:visible")).to_have_text(["keep = 1", "keep = 1", "-old = 2", "+new = 2"])
    before, after = (code.locator(side).bounding_box() for side in (".line.bad", ".line.good"))
    assert before["y"] == after["y"] and before["x"] < after["x"]
    expect(code.locator(".line.good i.n")).to_have_text("2")
    for preview in page.get_by_text("Preview", exact=True).all():
        preview.click()
    expect(page.locator("figure h1")).to_have_text(["Old", "New"])
    assert page.locator("figure img").evaluate_all("all => all.map(each => each.naturalWidth)") == [10, 20]
    expect(page.get_by_role("region", name="data.bin")).to_contain_text("binary, 3.0 KiB")
    expect(page.get_by_role("region", name="huge.txt")).to_contain_text("too large to show")
    page.set_viewport_size(PHONE)
    expect(code.locator(".line:visible")).to_have_text(["keep = 1", "-old = 2", "+new = 2"])


def test_a_long_file_has_pages_of_its_own(stage, page):
    page.goto(
        path_of(stage.run(files=[changed("long", None, "".join(f"{n}\n" for n in range(3002)))]), "review")
    )
    page.get_by_role("link", name="Show its 3,002 changed lines").click()
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".line")).to_have_text(["+3000", "+3001"])


def test_a_choice_outlasts_paging_and_the_page_follows_the_decision(stage, page):
    run = stage.run(files=[*(changed(f"file-{n:02}", None, "a\n") for n in range(20)), TWO[1]])
    page.goto(path_of(run, "review"))
    expect(page.get_by_role("button", name="Apply 0 chosen")).to_be_disabled()
    page.get_by_role("region", name="file-03").get_by_role("checkbox").check()
    page.get_by_role("link", name="Next").click()
    page.get_by_role("region", name="odd").get_by_role("checkbox").check()
    press(page, "Apply 2 chosen", "Apply")
    assert decisions(stage, run) == [{"action": "Apply", "files": ["file-03", '"odd\\nname"']}]
    expect(page.get_by_role("status")).to_contain_text("being carried out")
    run.status(
        decisions=[{"state": "Done", "diff": "turn-1-1"}],
        changes={
            "state": "PartlyApplied",
            "commit": "c0ffee" * 6,
            "files": [{"state": "Applied", "diff": "turn-1-1", "indexes": "3,20"}],
        },
    )
    expect(page.get_by_role("region", name="file-03")).to_contain_text("Applied")
    expect(page.get_by_role("button", name="Apply 0 chosen")).to_be_disabled()


@pytest.mark.parametrize(
    ("button", "answer", "decision"),
    [
        ("Open a pull request", "Open it", {"action": "Apply", "all": True, "pullRequest": True}),
        ("Discard", "Discard", {"action": "Discard"}),
    ],
)
def test_a_button_makes_its_decision(stage, page, button, answer, decision):
    page.goto(path_of(run := stage.run(files=TWO), "review"))
    press(page, button, answer)
    assert decisions(stage, run) == [decision]


def test_a_refusal_is_shown_once_and_only_for_its_own_diff(stage, page):
    page.goto(path_of(run := stage.run(files=TWO), "review"))
    press(page, "Apply all", "Apply")
    refused = {"state": "Refused", "step": "apply-1", "diff": "turn-1-1", "message": "main is protected."}
    run.status(decisions=[refused], changes={"message": refused["message"]})
    expect(page.locator(".banner:visible")).to_have_text(["Refused. main is protected."])

    run.status(decisions=[refused | {"diff": "turn-0-1"}], changes={"message": None})
    page.reload()
    expect(page.locator(".banner:visible")).to_have_count(0)

    early = {"state": "Refused", "message": "There is no file c."}
    run.status(decisions=[early], changes={"message": "A protected file is changed."})
    page.reload()
    expect(page.locator(".banner:visible")).to_have_text(
        ["Refused. There is no file c.", "A protected file is changed."]
    )


def test_overwriting_repeats_the_choice_that_met_the_conflict(stage, page):
    page.goto(path_of(run := stage.run(files=TWO), "review"))
    page.get_by_label("Choose a.py").check()
    press(page, "Apply 1 chosen", "Apply")
    conflict = {
        "state": "Conflict",
        "conflicts": ["a.py"],
        "conflictCount": 3,
        "conflictCommit": "b" * 40,
        "conflictStep": "apply-1",
    }
    run.status(decisions=[{"state": "Refused", "step": "apply-1"}], changes=conflict)
    expect(page.get_by_role("alert")).to_contain_text("a.py")
    expect(page.get_by_role("alert")).to_contain_text("Not listed: 2 more files")
    press(page, "Overwrite them", "Overwrite")
    assert decisions(stage, run)[1] == {"action": "Apply", "files": ["a.py"], "overwrite": "b" * 40}


def test_overwriting_names_and_takes_the_files_that_are_ticked_now(stage, page):
    page.goto(path_of(run := stage.run(files=[changed(name, "1\n", "2\n") for name in "ab"]), "review"))
    page.get_by_label("Choose a").check()
    press(page, "Apply 1 chosen", "Apply")
    conflict = {
        "state": "Conflict",
        "conflicts": ["a", "b"],
        "conflictCommit": "b" * 40,
        "conflictStep": "apply-1",
    }
    run.status(decisions=[{"state": "Refused", "step": "apply-1"}], changes=conflict)
    expect(page.get_by_role("alert")).to_contain_text("changed on the branch")
    page.get_by_label("Choose a").uncheck()
    page.get_by_label("Choose b").check()
    page.get_by_role("button", name="Overwrite them").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("listitem")).to_have_text(["b"])
    expect(dialog).to_contain_text("of api")
    with page.expect_navigation():
        dialog.get_by_role("button", name="Overwrite").click()
    assert decisions(stage, run)[1] == {"action": "Apply", "files": ["b"], "overwrite": "b" * 40}


def test_a_page_that_shows_files_which_were_decided_meanwhile_applies_nothing(stage, page):
    page.goto(path_of(run := stage.run(files=TWO), "review"))
    run.status(
        changes={"rejectedCount": 1, "files": [{"state": "Rejected", "diff": "turn-1-1", "indexes": "0"}]}
    )
    press(page, "Apply all", "Apply")
    expect(page.get_by_role("alert")).to_contain_text("decided meanwhile")
    assert not decisions(stage, run)


def test_unfinished_work_says_so_and_a_decision_says_what_it_waits_for(stage, page):
    run = stage.run(files=TWO)
    run.status(phase="Running", changes={"unfinished": True})
    page.goto(path_of(run, "review"))
    expect(page.get_by_role("note")).to_contain_text("unfinished work")
    expect(page.locator(".bar > button.primary")).to_have_count(0)
    press(page, "Apply the unfinished work", "Apply")
    expect(page.get_by_role("status")).to_contain_text("waits for the agent's turn to end")


def test_a_diff_that_changed_since_it_was_shown_is_not_applied(stage, page):
    page.goto(path_of(run := stage.run(files=TWO), "review"))
    run.status(changes={"digest": f"sha256:{'0' * 64}"})
    press(page, "Apply all", "Apply")
    expect(page.get_by_role("alert")).to_contain_text("not the one that was reviewed")
    assert not decisions(stage, run)
    page.goto(path_of(run, "review"))
    expect(page.locator("main")).to_contain_text("does not match its digest")
    expect(page.locator("main").get_by_role("button")).to_have_text(["Discard"])


def test_a_run_about_a_pull_request_names_its_base_as_the_branch(stage, page):
    about = {"repository": "acme/api", "pullRequest": 7, "baseBranch": "release"}
    page.goto(path_of(stage.run(files=TWO, trigger=about), "review"))
    page.get_by_role("button", name="Apply all").click()
    expect(page.get_by_role("dialog")).to_contain_text("for branch release of api")


def test_unrecorded_changes_over_an_earlier_diff_say_why_and_can_be_discarded(stage, page):
    run, why = stage.run(files=TWO), "No pod could record the changes."
    run.status(changes={"state": "TooLarge", "digest": f"sha256:{'0' * 64}", "fileCount": 0, "message": why})
    page.goto(path_of(run, "review"))
    expect(page.locator("main")).to_contain_text(why)
    expect(page.locator("main").get_by_role("button")).to_have_text(["Discard"])
    press(page, "Discard", "Discard")
    assert decisions(stage, run) == [{"action": "Discard"}]


def test_files_can_be_chosen_and_applied_without_script(stage, browser, token):
    run = stage.run(files=TWO)
    with window(browser, stage.url, java_script_enabled=False) as page:
        sign_in(page, token, path_of(run, "review"))
        page.get_by_label("Choose a.py").check()
        press(page, "Apply chosen", "Apply")
    assert decisions(stage, run) == [{"action": "Apply", "files": ["a.py"]}]


def test_the_keyboard_alone_gets_from_the_inbox_to_a_decision(stage, page):
    run = stage.run(files=TWO)
    page.goto("/")

    def reach(name, key):
        for _ in range(40):
            if re.search(
                f'"{name}"', page.locator(":focus").aria_snapshot() if page.locator(":focus").count() else ""
            ):
                assert (
                    page.locator(":focus").evaluate("each => getComputedStyle(each).outlineStyle") == "solid"
                )
                return page.keyboard.press(key)
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {name}")

    with page.expect_navigation():
        reach("Review", "Enter")
    reach("Choose a.py", "Space")
    reach("Apply 1 chosen", "Enter")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Apply 1 chosen")).to_be_focused()
    page.keyboard.press("Enter")
    with page.expect_navigation():
        reach("Apply", "Enter")
    assert decisions(stage, run) == [{"action": "Apply", "files": ["a.py"]}]


def test_the_commit_message_starts_as_the_agents_title_and_can_be_edited(stage, page):
    run = stage.run(files=TWO)
    run.status(changes={"descriptions": [{"repository": TWO[0].repository, "title": "Rename old"}]})
    page.goto(path_of(run, "review"))
    page.get_by_role("button", name="Apply all").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("Commit message")).to_have_value(re.compile(r": Rename old$"))
    dialog.get_by_label("Commit message").fill("fix: Rename\n\nIt was old.")
    dialog.get_by_role("button", name="Apply", exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("being carried out")
    assert decisions(stage, run) == [
        {"action": "Apply", "all": True, "message": "fix: Rename\n\nIt was old."}
    ]
