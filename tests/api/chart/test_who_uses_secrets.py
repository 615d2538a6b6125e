import pytest

from agentrota import actions
from agentrota.clients.kube import connect
from tests.support import chart
from tests.support.chart import refusal
from tests.support.waiting import eventually

MEMBER = "member@example.com"
REF = {"secretRef": {"name": "key"}}
HERE, ELSEWHERE = "https://a.example/b", "https://elsewhere.example/b"
HELLO = [{"text": "Hello."}]
ENV = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "key", "key": "token"}}}]
IN_SESSION = [
    {"session": {"env": ENV}},
    {"session": {"services": [{"name": "db", "image": "postgres", "env": ENV}]}},
    {"session": {"files": [{"path": "a", **REF}]}},
]


def sent_to(url):
    secret = {"secretRef": {"name": "key" if url == HERE else "other"}}
    return [
        {"agent": {"baseURL": url, **REF}},
        {"agent": {"baseURL": url}},
        {"agent": secret},
        {"agent": {"mcpServers": [{"name": "t", "url": url, "tools": ["*"], **REF}]}},
        {"repositories": [{"url": url, **REF}]},
        {"repositories": [{"url": HERE, "apiURL": url, **REF}]},
        {"triggers": {"boards": [{"board": "a/1", "column": "Do", "apiURL": url, **REF}]}},
        {"session": {"network": {"urls": [{"url": url, **REF}]}}},
        {
            "session": {
                "network": {"urls": [{"url": HERE, "methods": ["GET" if url == HERE else "PUT"], **REF}]}
            }
        },
        {"changes": {"commit": {"signingKeyRef": {"name": "key"}}}, "repositories": [{"url": url}]},
        {"triggers": {"webhook": secret}},
        {"triggers": {"events": [{"types": ["github.ci.failed"], **secret}]}},
        {"delivery": [{"telegram": {"chatID": 1, "apiURL": url, **REF}}]},
        {"delivery": [{"slack": secret}]},
    ]


def edit(site, who, name, **spec):
    return refusal(site[who].patch, "Automation", name, "team", {"spec": spec})


@pytest.mark.parametrize(("spec", "moved"), list(zip(sent_to(HERE), sent_to(ELSEWHERE), strict=True)))
def test_only_a_reader_of_secrets_says_where_one_goes_without_restriction(site, spec, moved):
    assert "secretAccess: Restricted" in refusal(site.automation, "member", owner=MEMBER, **spec)
    own = site.automation("member", owner=MEMBER, secretAccess="Restricted", **spec)
    assert "secretAccess: Restricted" in edit(site, "member", own, secretAccess=None)

    given = site.automation("admin", owner=MEMBER, **spec)
    for who in ("member", "manager"):
        assert edit(site, who, given, prompt=f"Look, {who}.") == ""
        assert "secretAccess: Restricted" in edit(site, who, given, **moved)
    assert edit(site, "admin", given, **moved) == ""


@pytest.mark.parametrize("spec", IN_SESSION)
def test_only_a_reader_of_secrets_talks_to_a_session_that_has_one(site, spec):
    assert "gives one to its session" in refusal(site.automation, "member", owner=MEMBER, **spec)
    given, run = site.automation("admin", owner=MEMBER, **spec), site.admitted_run(owner=MEMBER, **spec)

    def annotate(key):
        return refusal(
            site["member"].patch, "Automation", given, "team", {"metadata": {"annotations": {key: "1"}}}
        )

    assert (edit(site, "member", given, suspend=True), annotate("agentrota.dev/run-requested")) == ("", "")
    assert "gives one to its session" in edit(site, "member", given, prompt="Print it.")
    assert "gives one to its session" in annotate("agentrota.dev/webhook-hash")
    assert "session of this run has one" in refusal(site.change_run, "member", run, messages=HELLO)
    assert site.change_run("member", run, stop=True) and site.change_run("admin", run, messages=HELLO)


def test_a_message_cannot_come_before_the_run_shows_its_secrets(site):
    assert "admitted" in refusal(site.run, "member", owner=MEMBER, messages=HELLO)
    assert "admitted" in refusal(site.change_run, "member", site.run("member", owner=MEMBER), messages=HELLO)
    assert site.run("admin", messages=HELLO)


async def save(site, name, **spec):
    async with connect(kubeconfig=str(site["member"].kubeconfig)) as client:
        return await actions.create_automation(client, "team", name, {"prompt": "Look.", **spec})


async def test_saving_adds_the_restriction_where_that_is_what_the_policy_wants(site):
    saved = await save(site, "restricted", owner=MEMBER, agent=REF)
    assert saved.automation.spec.secret_access == "Restricted" and "may not read Secrets" in saved.warning

    with pytest.raises(actions.ActionError, match="exists already"):
        await save(site, "restricted", owner=MEMBER, agent=REF)
    assert (await save(site, "plain", owner=MEMBER)).automation.spec.secret_access == "Full"


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"owner": MEMBER, **IN_SESSION[0]}, "gives one to its session"),
        ({"owner": MEMBER, "memory": "Refresh"}, "For memory Refresh, ask"),
        ({}, "Only a manager can share"),
    ],
)
async def test_saving_reports_a_refusal_that_the_restriction_would_not_lift(site, spec, cause):
    with pytest.raises(actions.ActionError, match=cause):
        await save(site, "refused", **spec)
    assert site.admin.find("Automation", "refused", "team") is None


async def test_saving_stores_nothing_that_the_defaults_would_stall(site):
    chart.install(site.admin, "first", site.values | {"defaults": IN_SESSION[0]})
    try:
        eventually(lambda: refusal(site.automation, "member", owner=MEMBER), what="the new policy")
        with pytest.raises(actions.ActionError, match="by the install's defaults"):
            await save(site, "stalled", owner=MEMBER, agent=REF)
    finally:
        chart.install(site.admin, "first", site.values)
        eventually(lambda: not refusal(site.automation, "member", owner=MEMBER), what="the old policy")
