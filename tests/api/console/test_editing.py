"""The form, in a browser."""

import hashlib

import pytest
import yaml
from playwright.sync_api import expect

from agentrota.api import names
from agentrota.console.form.fields import FIELDS
from tests.support.browser import press, sign_in
from tests.support.model import Model

READ_SECRETS = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]


def fill(within, **values):
    for label, text in values.items():
        within.get_by_label(label.replace("_", " "), exact=True).fill(text)


def unfold(page):
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")


def test_every_trigger_can_be_set_and_the_webhooks_url_is_shown_once(stage, page):
    page.goto("/new")
    fill(page, Name=" Nightly ", Prompt="Two\nlines", Time_zone="europe/berlin", URL="https://git.test/a/api")
    page.get_by_role("button", name="Weekdays").click()
    expect(page.locator("#schedule-preview")).to_contain_text("At 09:00, Monday to Friday (Europe/Berlin)")
    page.get_by_label("Start on a POST").check()
    page.get_by_label("Effort").select_option("high")
    for row in ("Event", "Board", "File change", "After another", "Telegram", "Slack"):
        press(page, f"Add {row}")
    page.get_by_label("github.ci.failed").check()
    for name, text in {
        "triggers.events.0.secretRef": "signing/key",
        "triggers.boards.0.board": "acme/3",
        "triggers.boards.0.column": "Ready",
        "triggers.boards.0.secretRef": "github",
        "triggers.files.0.paths": "docs/**\n*.{md,txt}\n",
        "triggers.after.0.automation": "build",
        "delivery.0.telegram.chatID": "-100123",
        "delivery.0.telegram.secretRef": "bot",
    }.items():
        page.locator(f'[name="{name}"]').fill(text)
    spec = {
        "prompt": "Two\nlines",
        "schedule": "weekdays at 9:00",
        "timeZone": "Europe/Berlin",
        "repositories": [{"url": "https://git.test/a/api"}],
        "agent": {"effort": "high"},
        "changes": {"whenPending": "Replace"},
        "triggers": {
            "webhook": {},
            "events": [{"types": ["github.ci.failed"], "secretRef": {"name": "signing", "key": "key"}}],
            "boards": [{"board": "acme/3", "column": "Ready", "secretRef": {"name": "github"}}],
            "files": [{"paths": ["docs/**", "*.{md,txt}"]}],
            "after": [{"automation": "build"}],
        },
        "delivery": [{"telegram": {"chatID": -100123, "secretRef": {"name": "bot"}}}],
    }
    press(page, "Copy as YAML")
    manifest = yaml.safe_load(page.locator("#yaml").inner_text())
    assert stage.kube.create(manifest, dry_run=True)["spec"] == spec
    assert not stage.kube.list("Automation", stage.namespace)

    press(page, "Create")
    secret = page.locator("#webhook").inner_text().rpartition("/")[2]
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("nightly")
    assert secret not in page.content()
    stored = stage.kube.get("Automation", "nightly", stage.namespace)
    assert stored["spec"] == spec
    assert (
        stored["metadata"]["annotations"][names.WEBHOOK_HASH] == hashlib.sha256(secret.encode()).hexdigest()
    )


def test_errors_stand_beside_their_field_and_nothing_typed_is_lost(stage, page):
    stage.automation("taken")
    page.goto("/new")
    prompt = "\n</textarea> & more"
    fill(page, Name="taken", Prompt=prompt, When="every 45 minutes", URL="github.com/a/b")
    press(page, "Create")
    expect(page.get_by_label("When", exact=True)).to_be_focused()
    expect(page.locator("#schedule-error")).to_contain_text("45")
    expect(page.get_by_label("URL", exact=True)).to_have_accessible_description(
        "This cannot be read. Write it like https://github.com/acme/api"
    )
    fill(page, When="")
    press(page, "Remove Repository 1")
    press(page, "Create")
    expect(page.locator("#name-error")).to_contain_text("exists already")
    # Enter saves; it does not press the first of the buttons that add a row.
    fill(page, Name="nightly")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert stage.spec()["prompt"] == prompt


def test_an_edit_keeps_what_the_form_hides_and_what_someone_else_changed(stage, page):
    page.goto(
        stage.automation(
            prompt="\nFrom\r\nWindows\n",
            session={"env": [{"name": "A", "value": "1"}], "pod": {"nodeSelector": {"pool": "agents"}}},
            repositories=[{"url": "https://git.test/a/api", "forge": "Gitea"}],
            agent={"type": "Command", "command": ["sh", "-c", "a\nb"]},
        )
        + "/edit"
    )
    fill(page, Branch="dev")
    theirs = stage.kube.patch("Automation", "nightly", stage.namespace, {"spec": {"schedule": "@daily"}})[
        "spec"
    ]
    press(page, "Save")
    theirs["repositories"][0]["branch"] = "dev"
    assert stage.spec() == theirs


def test_two_changes_to_one_field_are_shown_before_one_replaces_the_other(stage, page):
    page.goto(stage.automation() + "/edit")
    fill(page, Prompt="Mine.", Model="mine")
    stage.kube.patch(
        "Automation", "nightly", stage.namespace, {"spec": {"prompt": "Theirs.", "historyLimit": 3}}
    )
    press(page, "Save")
    expect(page.locator("#prompt-error")).to_contain_text('someone set this to "Theirs."')
    assert stage.spec() == {"prompt": "Theirs.", "historyLimit": 3}
    press(page, "Save")
    assert stage.spec() == {"prompt": "Mine.", "historyLimit": 3, "agent": {"model": "mine"}}


def test_what_was_typed_outlasts_the_end_of_a_sign_in(stage, page, token):
    page.goto(stage.automation() + "/edit")
    fill(page, Prompt='A long\n"thought".')
    page.context.add_cookies([{"name": "agentrota-token", "value": "expired", "url": stage.url}])
    press(page, "Save")
    for typed in ("wrong", token):
        fill(page, Kubernetes_token=typed)
        press(page, "Sign in")
    assert stage.spec() == {"prompt": 'A long\n"thought".'}


@pytest.fixture
def model(stage):
    with Model() as server:
        stage.kube.secret("key", stage.namespace, token=f"{server.key}\n")
        yield server


def list_models(page, **values):
    fill(page, **values)
    press(page, "List the models")
    return page.locator("#models-hint")


def test_models_are_listed_for_someone_who_may_read_the_key(stage, blank, model):
    page = sign_in(
        blank, stage.token("dev", "manager", rules=READ_SECRETS), f"/new?namespace={stage.namespace}"
    )
    list_models(page, Secret_with_the_API_key="key", API_address=model.url)
    page.get_by_label("The provider's models").select_option("claude-haiku-4-5")
    expect(page.get_by_label("Model", exact=True)).to_have_value("claude-haiku-4-5")
    page.get_by_label("Agent", exact=True).select_option("Codex")
    list_models(page, API_address=f"{model.url}/v1/")
    expect(page.get_by_label("The provider's models")).to_contain_text("gpt-5.5")
    assert model.key not in page.content()

    stage.kube.secret("wrong", stage.namespace, token="wrong")
    expect(list_models(page, Secret_with_the_API_key="wrong")).to_contain_text("HTTP 401")
    with Model("127.0.0.2") as blocked:
        expect(list_models(page, API_address=blocked.url)).to_contain_text("blockedRanges")
        assert not blocked.requests


def test_the_key_goes_nowhere_for_someone_who_may_not_read_it(page, model):
    page.goto("/new")
    hint = list_models(page, Secret_with_the_API_key="key", API_address=model.url)
    expect(hint).to_contain_text("may not read Secrets")
    assert not model.requests


def test_every_field_has_a_control_so_that_saving_drops_none(stage, page):
    page.goto(f"{stage.automation(secretAccess='Restricted')}/edit")
    controls = page.locator(".editor [name]").evaluate_all("all => all.map(each => each.name)")
    assert set(FIELDS) <= set(controls)
    press(page, "Save")
    assert stage.spec()["secretAccess"] == "Restricted"


def test_the_yaml_of_an_edit_has_the_labels_and_annotations(stage, page):
    page.goto(f"{stage.automation()}/edit")
    kept = {"labels": {"team": "api"}, "annotations": {"note": "Ask first."}}
    stage.kube.patch("Automation", "nightly", stage.namespace, {"metadata": kept})
    press(page, "Copy as YAML")
    metadata = yaml.safe_load(page.locator("#yaml").inner_text())["metadata"]
    assert metadata == {"name": "nightly", "namespace": stage.namespace, **kept}


def test_an_example_is_saved_as_it_was_shown_and_edited(stage, page):
    page.goto("/new")
    page.get_by_text("Start from an example").click()
    page.get_by_role("link", name="dependency-update").click()
    fill(page, URL="https://git.test/a/api", Time_zone="")
    page.get_by_label("Setup", exact=True).fill("make deps")
    page.locator("#otherSettings").fill("historyLimit: 5")
    press(page, "Create")
    spec = stage.spec("dependency-update")
    assert (spec["session"]["setup"], spec["repositories"][0]["url"]) == (
        "make deps",
        "https://git.test/a/api",
    )
    assert (
        spec["historyLimit"] == 5
        and "image" not in spec["session"]
        and spec["changes"]["mode"] == "PullRequest"
    )


def test_outputs_inputs_and_checks_are_saved_and_can_be_taken_away(stage, page):
    page.goto("/new")
    fill(page, Name="triage", Prompt="Sort {{inputs.area}}.", URL="https://github.com/acme/api", Time_zone="")
    for row in ("Input", "Check"):
        unfold(page)
        press(page, f"Add {row}")
    unfold(page)
    page.get_by_label("File issues").check()
    for name, text in {
        "repositories.0.secretRef.name": "git",
        "outputs.issue.max": "2",
        "inputs.0.name": "area",
        "inputs.0.default": "web",
        "verify.checks.0.name": "tests",
        "verify.checks.0.run": "make test",
    }.items():
        page.locator(f'[name="{name}"]').fill(text)
    press(page, "Create")
    spec = stage.spec("triage")
    assert (spec["outputs"], spec["inputs"], spec["verify"]) == (
        {"issue": {"max": 2}},
        [{"name": "area", "default": "web"}],
        {"checks": [{"name": "tests", "run": "make test"}]},
    )

    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_label("File issues").uncheck()
    press(page, "Save")
    assert stage.spec("triage") == {key: value for key, value in spec.items() if key != "outputs"}
