import secrets

import httpx
import pytest

from agentrota.integrations.forges import rate_limits, references
from agentrota.integrations.forges.address import Address
from agentrota.integrations.forges.gitlab import GitLabClient

ITEM = "https://example.com/acme/api/-/work_items/12"


@pytest.mark.parametrize(
    ("line", "defused"),
    [
        ("Fixes #12 and acme/api#13", "Fixes (#12) and (acme/api#13)"),
        ("fixes:#12", "fixes:(#12)"),
        (f"Closes {ITEM}.", f"Closes ({ITEM})."),
        (f"Closes {ITEM}#note_3", f"Closes ({ITEM}#note_3)"),
        (f"Erledigt {ITEM}", f"Erledigt ({ITEM})"),
        ("Resolves https://example.com/~a/b/-/epics/3", "Resolves (https://example.com/~a/b/-/epics/3)"),
        ("Fixes PROJ-12, PROJ-13", "Fixes (PROJ-12), PROJ-13"),
        ("Implementing: issues A_B-1", "Implementing: issues (A_B-1)"),
        ("Closed [work_item:acme/api/12]", "Closed ([work_item:acme/api/12])"),
        (f"See {ITEM}/designs#note_3.", f"See ({ITEM}/designs#note_3)."),
        ("#1a2b3c in https://example.com/guide#3-install", "#1a2b3c in https://example.com/guide#3-install"),
        ("Fix CVE-2027-1234", "Fix (CVE-2027-1234)"),
        ("Fix the UTF-8 prefix SHA-256 has", "Fix the UTF-8 prefix SHA-256 has"),
    ],
)
def test_a_reference_closes_nothing(line, defused):
    assert references.defuse(line) == references.defuse(defused) == defused


@pytest.mark.parametrize(
    ("url", "api_url", "project"),
    [
        ("https://example.com/gitlab/acme/api", "https://example.com/gitlab/api/v4", "acme%2Fapi"),
        ("https://example.com/a/b/acme/sub/api.git", "http://inside:8080/a/b/api/v4/", "acme%2Fsub%2Fapi"),
        ("https://example.com/gitlab/acme/api", "https://example.com/api/v4", "gitlab%2Facme%2Fapi"),
        ("https://example.com/gitlab/api", "https://proxy.example.com/gitlab/api/v4", "gitlab%2Fapi"),
        ("git@example.com:gitlab/acme/api.git", "https://example.com/gitlab/api/v4", "gitlab%2Facme%2Fapi"),
    ],
)
def test_the_path_that_gitlab_is_served_under_is_no_part_of_a_project(url, api_url, project):
    assert GitLabClient.repository_path(Address.parse(url), api_url) == f"/projects/{project}"


def test_a_user_name_is_no_part_of_the_apis_address():
    assert (
        GitLabClient.default_api_url(Address.parse("https://mel@example.com:8443/a/b"))
        == "https://example.com:8443/api/v4"
    )


SECONDARY = "You have exceeded a secondary rate limit"
QUOTA_LEFT = {"x-ratelimit-remaining": "4321", "x-ratelimit-reset": "3000"}
NONE_LEFT = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "3000"}


def wait(status, headers, message, token=None, now=0):
    response = httpx.Response(status, headers=headers, request=httpx.Request("GET", "https://example.com"))
    return rate_limits.wait_seconds(response, message, token or secrets.token_hex(), now)


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (403, QUOTA_LEFT, SECONDARY, 60),
        (429, QUOTA_LEFT, "", 60),
        (200, QUOTA_LEFT, "RATE_LIMITED", 60),
        (403, QUOTA_LEFT | {"retry-after": "17"}, "", 17),
        (403, NONE_LEFT, "API rate limit exceeded", 3000),
        (429, {"retry-after": "9" * 400}, "", 3600),
        (403, QUOTA_LEFT, "Resource not accessible", None),
        (404, NONE_LEFT, "Not Found", None),
    ],
)
def test_the_reset_time_counts_only_when_no_quota_remains(status, headers, message, seconds):
    assert wait(status, headers, message) == seconds


def test_the_wait_doubles_with_each_refused_retry_and_is_forgotten_later():
    token = secrets.token_hex()
    waits = [wait(403, QUOTA_LEFT, SECONDARY, token, now) for now in (0, 1, 61, 182, 2000)]

    assert waits == [60, 60, 120, 240, 60]
