import posixpath
from urllib.parse import unquote

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from agentrota.api.automation import AutomationSpec
from agentrota.api.network import Network, Outbound, PublicUrl
from agentrota.integrations.agents.conversation import Redactor
from agentrota.rules.automation.secret_access import secret_uses
from agentrota.rules.network import refusals
from agentrota.rules.network.access import network_of, uses_proxy
from agentrota.rules.network.urls import Allowlist, Url, UrlError, unknown_set
from agentrota.rules.run.settings import spec_problem
from agentrota.rules.run.step_table import CHECKOUT

SITE = "https://docs.example.com"


def allowlist(*urls):
    entries = [{"url": each} if isinstance(each, str) else each for each in urls]
    return Allowlist(Network.model_validate({"urls": entries}), {})


def allows(entry, url):
    try:
        return allowlist(entry).entry_for("GET", Url.parse(url)) is not None
    except UrlError:
        return False


@pytest.mark.parametrize(
    ("entry", "url", "allowed"),
    [
        (f"{SITE}/v3/", f"{SITE}/v3", True),
        (f"{SITE}/v3", f"{SITE}/v3/a?b=/../..", True),
        (f"{SITE}/v3", f"{SITE}/v30", False),
        (f"{SITE}/v3", f"{SITE}/V3", False),
        (f"{SITE}/v3/", f"{SITE}/x/../%76%33/./a", True),
        (f"{SITE}/v3/", f"{SITE}/v3%2Fa", False),
        (f"{SITE}/v3/", f"{SITE}/v3/@scope%2fname/1..2", True),
        (SITE, f"{SITE}?a=b", True),
        ("https://Docs.Example.com.:443", f"{SITE}/a", True),
        ("https://bücher.example.com/é", "https://xn--bcher-kva.example.com/%C3%A9/a", True),
        ("https://[fd00::1]:8443/", "https://[FD00::1]:8443/a", True),
        (SITE, "http://docs.example.com/", False),
        (SITE, f"{SITE}:8443/", False),
        (SITE, "https://a.docs.example.com/", False),
        (SITE, f"{SITE}.example.org/", False),
        (SITE, f"{SITE}@example.org/", False),
    ],
)
def test_an_entry_allows_its_own_origin_and_whole_segments(entry, url, allowed):
    assert allows(entry, url) == allowed


PIECES = ["/", "/", "..", ".", "%2e", "%2E", "%2f", "%5c", "\\", ";", "%252e", "%252f", "v3", "a"]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10))
def test_no_way_of_reading_an_allowed_path_leads_out_of_the_entry(pieces):
    url = f"{SITE}/v3/{''.join(pieces)}"
    if allows(f"{SITE}/v3/", url):
        sent = Url.parse(url).path
        for path in (sent, unquote(sent), unquote(unquote(sent)).replace("\\", "/")):
            for read in (path, "/".join(each.partition(";")[0] for each in path.split("/"))):
                assert f"{posixpath.normpath(read)}/".startswith("/v3/")


def test_the_narrowest_entry_decides_on_the_credential():
    login = {"secretRef": {"name": "npm"}}
    found = allowlist(SITE, {"url": f"{SITE}/", **login}, f"{SITE}/public", {"url": SITE, "methods": ["PUT"]})

    def has_credential(method, path):
        return found.entry_for(method, Url.parse(SITE + path)).secret_ref is not None

    assert has_credential("GET", "/a")
    assert not has_credential("GET", "/public/a")
    assert not has_credential("PUT", "/a")


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("https://*.example.com/", "no wildcard"),
        (f"{SITE}/v3/*", "has a wildcard"),
        (f"{SITE}/v3?key=1", "has a query"),
        (f"{SITE}:99999/", "65535"),
    ],
)
def test_an_entry_that_would_not_do_what_it_says_is_refused(url, said):
    spec = AutomationSpec.model_validate({"prompt": "Go.", "session": {"network": {"urls": [{"url": url}]}}})
    message = spec_problem(spec).message
    assert message.startswith("spec.session.network.urls[0].url") and said in message


def test_an_unknown_set_is_named_with_those_that_exist():
    sets = {"python": [PublicUrl(url=SITE)]}
    assert unknown_set(Network(url_sets=["python"]), sets) is None
    assert '"pyhton"' in (said := unknown_set(Network(url_sets=["pyhton"]), sets)) and "has: python" in said


def test_a_restricted_automation_answers_for_where_a_urls_secret_goes():
    network = {"urls": [{"url": SITE}, {"url": f"{SITE}/npm/", "secretRef": {"name": "npm"}}]}
    spec = AutomationSpec.model_validate({"prompt": "Go.", "session": {"network": network}})
    assert [(each.secret, each.urls) for each in secret_uses(spec)] == [("npm", (f"{SITE}/npm/",))]


def test_which_steps_use_the_proxy():
    company, own_rules = (
        Outbound(proxy_url="http://proxy.example.com"),
        Network(allow=[{"ports": [{"port": 80}]}]),
    )
    assert uses_proxy(Network(), Outbound())
    assert not uses_proxy(own_rules, company)
    assert uses_proxy(network_of(CHECKOUT, own_rules), company)
    assert not uses_proxy(network_of(CHECKOUT, own_rules), Outbound())
    assert network_of(CHECKOUT, Network(url_sets=["python"])).mode == "None"


def refused(*requests):
    return [refusals.refusal(method, Url.parse(url)) for method, url in map(str.split, requests)]


def test_refusals_become_few_entries_that_allow_them_all():
    wanted = refused(
        "GET https://pypi.example.com/simple/six/?a=secret",
        "HEAD https://pypi.example.com/simple/idna/",
        "GET https://npm.example.com/left/-/left-1.tgz",
        "GET https://npm.example.com/right",
        "POST https://api.example.com/v1/search",
        "PUT https://api.example.com/a,secretRef:{name:git}",
    )

    entries = yaml.safe_load(refusals.yaml_to_add(wanted))["session"]["network"]["urls"]

    assert entries == [
        {"url": "https://pypi.example.com/simple/"},
        {"url": "https://npm.example.com/"},
        {"url": "https://api.example.com/v1/search", "methods": ["POST"]},
        {"url": "https://api.example.com/a,secretRef:{name:git}", "methods": ["PUT"]},
    ]
    assert all(allowlist(*entries).entry_for(each.method, Url.parse(each.url)) for each in wanted)


@pytest.mark.parametrize(
    ("secret", "asked", "kept"),
    [
        ("s3cr3t-value", f"{SITE}/v1/a?key=s3cr3t-value", f"{SITE}/v1/a"),
        ("123:s3cr3t", f"{SITE}/bot123%3As3cr3t/send", f"{SITE}/"),
        (f"{SITE}/services/T1/B2", f"{SITE}/services/T1/B2", f"{SITE}/"),
        (f"{SITE}/flows/7?sig=1", f"{SITE}/flows/7?sig=1", f"{SITE}/"),
        ("s3cr3t-value", "https://s3cr3t-value.example.com/a", "https://hidden.invalid/"),
    ],
)
def test_a_refusal_keeps_no_value_of_a_sessions_secret(secret, asked, kept):
    assert refusals.refusal_without_secrets("GET", Url.parse(asked), None, Redactor([secret])).url == kept


def test_one_busy_host_does_not_hide_the_next():
    many = refused(*(f"GET {SITE}/{number}" for number in range(100)), "GET https://next.example.com/")
    hosts = refused(*(f"GET https://{number}.example.com/{'long/' * 500}" for number in range(100)))

    assert refusals.first_refusals(many * 2) == [*many[:5], many[-1]]
    assert [len(each.url) < 300 for each in refusals.first_refusals(hosts)] == [True] * 20
