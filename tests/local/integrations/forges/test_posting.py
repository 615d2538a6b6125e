"""Posting proposals: once, in the right place, and with no effect but the text. Gitea is real."""

import pytest

from agentrota.api.install import Install
from agentrota.api.outputs import CommitStatus, LineComment, Output
from agentrota.api.remote import GitCredential, Remote
from agentrota.api.run import Run
from agentrota.clients.outbound import outbound_client
from agentrota.integrations.forges import registry
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.models import Subject
from agentrota.integrations.forges.posting import Poster
from tests.support import forge_posts
from tests.support.forges import Host

START, CHANGED = {"a": "1\n2\n3\n"}, {"a": "0\n1\n3\n"}
LINES = [
    LineComment(path="a", line=1, body="Added."),
    LineComment(path="a", line=2, old_line=1, body="Unchanged."),
    LineComment(path="a", old_line=2, body="Removed."),
]


@pytest.fixture
async def http():
    async with outbound_client(Install()) as client:
        yield client


@pytest.fixture(params=["GitHub", "GitLab"])
def host(request, tmp_path):
    with Host(tmp_path, request.param) as server:
        yield server


@pytest.fixture
def hosted(host):
    repository = host.repository(START)
    repository.commit(CHANGED, branch="feature")
    repository.add_pull("feature")
    return repository


async def poster(http, repository, token, kind, run="review-1"):
    remote = Remote(name="api", url=repository.url, forge=kind, credential=GitCredential(password=token))
    trigger = {"subject": "acme/api#1", "repository": "acme/api", "pullRequest": 1}
    spec = {"automationRef": {"name": "review"}, "trigger": trigger}
    stored = Run.model_validate({"metadata": {"name": run, "namespace": "team"}, "spec": spec})
    return Poster(await registry.connect(http, remote), stored, None)


def output(kind, **fields):
    return Output(kind=kind, name=f"{kind}-1", step="turn-1-1", **fields)


@pytest.mark.parametrize("lost", [1, 2, 4])
async def test_each_is_posted_once_though_answers_are_lost(http, host, hosted, lost):
    posting = await poster(http, hosted, host.token, host.forge)
    review = output("review", body="Summary.", comments=LINES, commit=hosted.head("feature"))
    issue = output("issue", title="A bug", body="Here.", labels=["triage"])
    for each in (output("comment", body="Hello."), review, issue, output("labels", labels=["bug"])):
        host.lose_api_answers = lost
        for _ in range(lost + 1):
            try:
                await posting.post(each)
            except ForgeError as error:
                assert error.temporary

    (pull,), (filed,) = hosted.pulls, hosted.issues
    texts = [
        each["body"].splitlines()[-1] for each in pull["posts"] + pull["reviews"] if "on_line" not in each
    ]
    assert texts == ["Hello.", "Summary."]
    placed = [(line, body.splitlines()[-1]) for _, line, body in pull["line_posts"]]
    assert placed == [(1, "Added."), (2, "Unchanged."), (2, "Removed.")]
    assert (filed["title"], filed["labels"], pull["labels"]) == ("A bug", ["triage"], ["bug"])


async def test_a_later_run_updates_its_own_comment_and_never_a_copy_of_it(http, host, hosted):
    first = await (await poster(http, hosted, host.token, host.forge)).post(output("comment", body="One."))
    posts = hosted.pulls[0]["posts"]
    posts.insert(0, forge_posts.new_post(posts[0]["body"], "stranger"))

    later = await poster(http, hosted, host.token, host.forge, "review-2")
    assert (await later.post(output("comment", body="Two @all\n/close"))).url == first.url
    assert [each["body"].splitlines()[4] for each in posts] == ["One.", "Two @\u2060all"]
    assert hosted.pulls[0]["state"] == "open"


async def test_an_issue_is_filed_again_only_by_a_later_run_and_once_it_is_closed(http, host, hosted):
    first, later = [await poster(http, hosted, host.token, host.forge, run) for run in ("a-1", "a-2")]
    forge_posts.add_issue(hosted, "Known  BUG", login="someone")
    assert (await first.post(output("issue", title="known bug", body="."))).note == "It was open already."

    issue = output("issue", title="New bug", body=".")
    assert (await first.post(issue)).note is None
    hosted.issues[1]["title"] = "Renamed by a person"
    assert (await later.post(issue)).note == "It was open already."
    hosted.issues[1]["state"] = "closed"
    await first.post(issue)
    assert len(hosted.issues) == 2
    await later.post(issue)
    assert len(hosted.issues) == 3


async def test_a_commit_status_can_be_repeated(http, host, hosted):
    forge, head = (await poster(http, hosted, host.token, host.forge)).forge, hosted.head("feature")
    for state in ("Running", "Running", "Failed"):
        status = CommitStatus(state=state, description=".", commit=head)
        await forge.set_commit_status(1, "agentrota/review", status, "https://agents.example.com")
    assert hosted.commit_statuses[-1] in [(head, "agentrota/review", word) for word in ("failure", "failed")]


@pytest.mark.parametrize("role", ["owner", "write"])
async def test_on_gitea_with_the_least_scopes(http, gitea, role):
    repository = gitea.repository(START)
    repository.open_pull(CHANGED)
    repository.api("POST", "/labels", {"name": "Triage", "color": "#ffffff"})
    token = gitea.new_token("write:repository", "write:issue")
    if role == "write":
        token = repository.collaborator("writer")["Authorization"].split()[1]
    reader, posting = (
        repository.collaborator("reader", "read"),
        await poster(http, repository, token, "Gitea"),
    )
    mark = posting._mark("comment")
    repository.api("POST", "/issues/1/comments", {"body": f"{mark}\nForged."}, headers=reader)

    for _ in range(2):
        await posting.post(output("comment", body="Hello."))
        await posting.post(
            output("review", body="Summary.", comments=LINES, commit=repository.head("feature"))
        )
        filed = await posting.post(output("issue", title="A bug", body=".", labels=["triage"]))

    comments = [each.body.splitlines()[-1] async for each in posting.forge.comments(Subject(1))]
    assert comments == ["Forged.", "Hello."]
    (review,) = repository.api("GET", "/pulls/1/reviews")
    lines = repository.api("GET", f"/pulls/1/reviews/{review['id']}/comments")
    assert review["state"] == "COMMENT"
    assert sorted((each["position"], each["original_position"]) for each in lines) == [(0, 2), (1, 0), (2, 0)]
    (issue,) = repository.api("GET", "/issues", params={"type": "issues"})
    assert (issue["html_url"], issue["labels"][0]["name"]) == (filed.url, "Triage")
    head, link = repository.head("feature"), "https://agents.example.com/runs/team/review-1"
    await posting.forge.set_commit_status(
        1, "agentrota/review", CommitStatus(state="Failed", description=".", commit=head), link
    )
    assert repository.api("GET", f"/commits/{head}/statuses")[0]["target_url"] == link
    with pytest.raises(ForgeError, match="did not add the label unknown"):
        await posting.post(output("labels", labels=["unknown"]))
