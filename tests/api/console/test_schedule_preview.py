from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from agentrota.schedule import parse
from tests.support.browser import press


def test_the_preview_of_a_spread_schedule_shows_this_automations_time(stage, page):
    expected = parse("weekly", namespace=stage.namespace, name="nightly").description
    page.goto("/new")
    for label, text in {"Prompt": "Look.", "Time zone": "UTC", "When": "weekly", "Name": " Nightly "}.items():
        page.get_by_label(label, exact=True).fill(text)
    expect(page.locator("#schedule-preview")).to_contain_text(expected)

    press(page, "Create")
    page.get_by_role("link", name="Edit", exact=True).click()
    expect(page.locator("#schedule-preview")).to_contain_text(expected)


def test_once_is_tomorrow_in_the_forms_zone_and_a_past_moment_is_not_saved(stage, page):
    page.goto("/new")
    for label, text in {"Prompt": "Look.", "Name": "once"}.items():
        page.get_by_label(label, exact=True).fill(text)
    # These zones are 25 hours apart, so they never have the same date.
    for zone in ("Pacific/Pago_Pago", "Pacific/Kiritimati"):
        page.get_by_label("Time zone", exact=True).fill(zone)
        before = datetime.now(ZoneInfo(zone))
        page.get_by_role("button", name="Once").click()
        tomorrow = {
            f"{each + timedelta(days=1):%Y-%m-%d} 09:00" for each in (before, datetime.now(ZoneInfo(zone)))
        }
        assert page.get_by_label("When", exact=True).input_value() in tomorrow

    page.get_by_label("When", exact=True).fill(f"{before - timedelta(hours=1):%Y-%m-%d %H:%M}")
    press(page, "Create")
    expect(page.locator("main")).to_contain_text("has passed")
    assert not stage.kube.list("Automation", stage.namespace)
