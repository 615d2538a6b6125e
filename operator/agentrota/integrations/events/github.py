"""GitHub's webhooks."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from agentrota.api import names
from agentrota.api.triggers import EventType
from agentrota.integrations.events import github_like
from agentrota.integrations.events.authentication import HmacSignature
from agentrota.integrations.events.event import DeliveryError, Event, SignedDelivery, Source
from agentrota.integrations.events.marks import has_trailer
from agentrota.integrations.events.payload import Payload, fingerprint

_PULL_REQUEST: dict[str, EventType] = {
    "opened": "github.pull_request.opened",
    "reopened": "github.pull_request.opened",
    "ready_for_review": "github.pull_request.ready_for_review",
    "synchronize": "github.pull_request.updated",
    "closed": "github.pull_request.closed",
}
_CI: dict[str, EventType] = {
    "success": "github.ci.passed",
    "failure": "github.ci.failed",
    "timed_out": "github.ci.failed",
    "startup_failure": "github.ci.failed",
}
# What the body of each event holds.
_PARTS = {
    "pull_request": ("pull_request",),
    "pull_request_review": ("pull_request", "review"),
    "pull_request_review_comment": ("pull_request", "comment"),
    "issues": ("issue",),
    "issue_comment": ("issue", "comment"),
    "workflow_run": ("workflow_run",),
    "check_suite": ("check_suite",),
}
# For the events that anyone can cause in a public repository: what its sender may have written.
_AUTHORED = {
    "pull_request": "pull_request",
    "pull_request_review": "review",
    "pull_request_review_comment": "comment",
    "issues": "issue",
    "issue_comment": "comment",
}
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


def _read(headers: Mapping[str, str], body: bytes, now: datetime) -> SignedDelivery:
    # Gitea sends GitHub's headers too, but its events differ.
    if "x-gitea-event" in headers:
        raise DeliveryError(
            "This is from Gitea or Forgejo. Send it to /events/NAMESPACE/gitea, and use gitea.* types."
        )
    payload = Payload.parse_json_or_form(body)
    name = headers.get("x-github-event", "").strip().lower()
    # No header is signed, so the body must bear out the event's name, and only the body tells it from others.
    event = _event(name, payload) if all(payload[part] for part in _PARTS.get(name, ())) else None
    if event and name in _AUTHORED:
        event = _with_access(event, payload, payload[_AUTHORED[name]])
    return SignedDelivery(fingerprint(body), [event] if event else [], headers.get("x-github-delivery"))


def _event(name: str, payload: Payload) -> Event | None:
    match name, payload.text("action"):
        case "pull_request", "closed" if payload["pull_request.merged"]:
            return github_like.pull_request("github.pull_request.merged", payload)
        case "pull_request", action if action in _PULL_REQUEST:
            return github_like.pull_request(_PULL_REQUEST[action], payload)
        case "pull_request_review", "submitted" if payload.text("review.state").lower() == "approved":
            event = github_like.pull_request("github.review.approved", payload)
            return replace(event, details={"review": payload.text("review.body"), **event.details})
        case "issues", "opened":
            return github_like.issue("github.issue.opened", payload)
        case "issues", "labeled":
            return github_like.issue("github.issue.labeled", payload).with_labels(payload.text("label.name"))
        case "issue_comment", "created":
            return github_like.with_comment(payload, _issue_or_pull_request(payload))
        case "pull_request_review_comment", "created":
            return github_like.with_comment(
                payload, github_like.pull_request("github.comment.created", payload)
            )
        case "workflow_run", "completed":
            return _ci(payload, payload[name])
        # Actions also reports each of its suites as a workflow run, which says more.
        case "check_suite", "completed" if payload.text("check_suite.app.slug") != "github-actions":
            return _ci(payload, payload[name])
    return None


def _with_access(event: Event, payload: Payload, authored: Payload) -> Event:
    """Tells whether the sender may write to the repository, or guesses it where the payload cannot tell."""
    action, bot = payload.text("action"), payload.text("sender.type") == "Bot"
    # Anyone may open a pull request between two existing branches, but an app opens it from its own.
    pushed = (
        event.type.startswith("github.pull_request.") and not event.fork and (bot or action == "synchronize")
    )
    owner = event.actor.lower() == payload.text("repository.owner.login").lower()
    if payload["repository.private"] or owner or pushed or event.type == "github.pull_request.merged":
        return replace(event, writer=owner or None)
    if event.actor == authored.text("user.login"):
        # This hides an organisation's private members, and includes those who may only read.
        likely = authored.text("author_association") in _INSIDERS
    else:
        # To label or close what someone else opened takes a role. To push to their fork does not.
        likely = not bot and action != "synchronize"
    why = "" if likely else f"The event does not show that {event.actor} may write to {event.repository}."
    return replace(event, stranger=why, stranger_guessed=True)


def _issue_or_pull_request(payload: Payload) -> Event:
    issue = payload["issue"]
    event = github_like.about("github.comment.created", payload, issue)
    if not issue["pull_request"]:
        return event
    # This payload does not say where the head lives. Someone without access can only have used a fork.
    fork = issue.text("author_association") not in _INSIDERS
    return replace(event, pull_request=issue.number("number"), fork=fork, fork_guessed=True)


def _ci(payload: Payload, run: Payload) -> Event | None:
    conclusion = run.text("conclusion")
    if conclusion not in _CI:
        return None
    repository, branch, commit = (
        payload.text("repository.full_name"),
        run.text("head_branch"),
        run.text("head_sha"),
    )
    name = run.text("name", "app.name")
    # The list also holds pull requests that forks have opened from this branch into themselves.
    here = payload.number("repository.id")
    pull = next((p for p in run.items("pull_requests") if p.number("base.repo.id") == here), Payload(None))
    # A check suite names no branch for a commit of a fork.
    head = run.text("head_repository.full_name") if run.has("head_repository") else branch and repository
    return Event(
        type=_CI[conclusion],
        subject=f"{repository}#{pull.text('number')}" if pull else f"{head or repository}@{branch or commit}",
        title=f"{name}: {conclusion} on {branch or commit}",
        url=run.text("html_url") or f"{payload.text('repository.html_url')}/commit/{commit}/checks",
        actor=payload.text("sender.login"),
        repository=repository,
        pull_request=pull.number("number"),
        base_branch=pull.text("base.ref"),
        fork=head.lower() != repository.lower(),
        ours=branch.startswith(names.BRANCH_PREFIX) or has_trailer(run.text("head_commit.message")),
        details={
            "repository": repository,
            "workflow": name,
            "conclusion": conclusion,
            "id": run.number("id"),
            "number": pull.number("number"),
            "head": branch,
            "commit": commit,
            "message": run.text("head_commit.message"),
        },
    )


GITHUB = Source("github", HmacSignature("x-hub-signature-256", prefix="sha256="), _read)
