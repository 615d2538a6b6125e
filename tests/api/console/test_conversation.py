"""The run page as a conversation, in a browser. The test plays the operator."""

from dataclasses import replace

from playwright.sync_api import expect

from tests.support.browser import press
from tests.support.console import changed, hours, path_of

SAID = [{"kind": "prompt", "text": "Tidy up."}, {"kind": "text", "text": "All tidy.", "time": hours(-2)}]


def test_a_message_shows_from_sending_to_a_failed_checkout_and_can_be_withdrawn(stage, page):
    run = stage.run(said=SAID, result="All tidy.", costUSD=0)
    page.goto(path_of(run))
    expect(page.locator("#facts")).to_contain_text("$0.00, no limit")
    expect(page.get_by_role("region", name="Result")).to_contain_text("Claude Code2 h ago")
    page.get_by_label("Follow up").fill("And the docs.")
    press(page, "Send")
    message = page.locator("#message-0")
    expect(message).to_contain_text("dev@example.comjust now")
    expect(message).to_contain_text("Waiting for the agent")
    assert message.bounding_box()["y"] < page.get_by_label("Follow up").bounding_box()["y"]

    run.status(phase="Preparing", turn=2, progress={"turn": {"messagesRead": 1}})
    expect(message).to_contain_text("Sent")
    run.status(phase="Failed", reason="CheckoutFailed", message="No such branch.")
    expect(message).to_contain_text("Not read yet")
    expect(page.get_by_role("region", name="Result")).to_have_count(0)
    press(page, "Withdraw")
    expect(message).to_contain_text("Withdrawn")
    assert stage.spec(run.name, "AutomationRun")["withdrawnMessages"] == [0]

    stage.automation()
    press(page, "Run again", "Run again")
    (again,) = {each["metadata"]["name"] for each in stage.kube.list("AutomationRun", stage.namespace)} - {
        run.name
    }
    expect(page.get_by_role("heading", level=1)).to_have_text(again)


def test_a_commands_output_is_not_markdown(stage, page):
    output = "src/__init__.py\n⚠️ second line"
    command = {"agent": {"type": "Command", "command": ["ls"]}}
    run = stage.run(said=[{"kind": "text", "text": output}], result=output, settings=command)
    page.goto(path_of(run))
    assert page.get_by_role("region", name="Result").locator("pre").inner_text() == output
    stage.automation(
        status={
            "history": [{"run": run.name, "trigger": "Manual", "phase": "Succeeded", "startTime": hours(-1)}]
        }
    )
    page.goto("/")
    expect(page.locator("#inbox")).to_contain_text("src/__init__.py")
    expect(page.locator("#inbox")).to_contain_text(run.name)


def test_the_inbox_has_pull_requests_usage_limits_and_refused_pushes(stage, page):
    pulls = [{"repository": "api", "number": 7, "url": "https://git.example.com/7"}]
    stage.run("a", changes={"state": "Proposed", "fileCount": 1, "pullRequests": pulls})
    stage.run("b", phase="Waiting", reason="UsageLimit", message="It goes on at 2031-03-01T09:00:00Z.")
    refused = {"state": "PendingReview", "fileCount": 1, "message": "Use `agentrota apply --pull-request`."}
    stage.run("c", changes=refused, decisions=[{"state": "Refused"}])
    page.goto("/")
    expect(page.locator("#inbox section")).to_contain_text(
        ["Not pushed. Use the button Open a pull request.", "api #7", "It goes on at Mar 1, 2031"]
    )


def test_a_secrets_value_is_pushed_only_with_its_box_ticked(stage, page):
    run = stage.run(files=[replace(changed(".env", None, "KEY=1\n"), added_secrets=["KEY"])])
    page.goto(path_of(run, "review"))
    page.get_by_role("button", name="Apply all").click()
    page.get_by_role("dialog").get_by_label("Also push a Secret's value, in .env").check()
    press(page, "Apply")
    assert stage.spec(run.name, "AutomationRun")["decisions"][0]["allowSecrets"]


def test_the_page_shows_the_model_the_tokens_and_the_time_at_work(stage, page):
    tokens = {"input": 12_000, "cached": 9000, "output": 340}
    run = stage.run(said=SAID, tokens=tokens, startTime=hours(-3), progress={"turn": {"workedSeconds": 90}})
    page.goto(path_of(run))
    for fact in ("Claude Code, default model", "12,000 in (9,000 cached), 340 out", "Worked for1m30s"):
        expect(page.locator("#facts")).to_contain_text(fact)
