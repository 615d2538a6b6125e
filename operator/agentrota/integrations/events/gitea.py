"""The webhooks of Gitea and of its fork Forgejo. Their payloads follow GitHub's, and their names do not."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from agentrota.api import names
from agentrota.api.triggers import EventType
from agentrota.integrations.events import github_like
from agentrota.integrations.events.authentication import HmacSignature
from agentrota.integrations.events.event import Event, SignedDelivery, Source
from agentrota.integrations.events.marks import has_trailer
from agentrota.integrations.events.payload import Payload, fingerprint

_PULL_REQUEST: dict[str, EventType] = {
    "opened": "gitea.pull_request.opened",
    "reopened": "gitea.pull_request.opened",
    "synchronized": "gitea.pull_request.updated",
    "closed": "gitea.pull_request.closed",
}
_CI: dict[str, EventType] = {
    "success": "gitea.ci.passed",
    "failure": "gitea.ci.failed",
    "error": "gitea.ci.failed",
}
# A pull request is a draft while its title starts with one of these, unless the server has others.
_DRAFT_TITLE = re.compile(r"WIP:|\[WIP\]", re.IGNORECASE)


def _read(headers: Mapping[str, str], body: bytes, now: datetime) -> SignedDelivery:
    payload = Payload.parse_json_or_form(body)
    event = _event(headers.get("x-gitea-event", "").strip().lower(), payload)
    return SignedDelivery(fingerprint(body), [event] if event else [])


def _event(name: str, payload: Payload) -> Event | None:
    if name == "status":
        return _commit_status(payload)
    if name in ("action_run_success", "action_run_failure"):
        return _forgejo_run(payload["run"])
    # The header is not signed, so the body must have the parts of the event that it names.
    if name == "pull_request" and payload["pull_request"]:
        event = _pull_request(payload)
    elif name == "pull_request_approved" and payload.text("review.type").endswith("approved"):
        event = github_like.pull_request("gitea.review.approved", payload)
        event = replace(event, details={"review": payload.text("review.content"), **event.details})
    elif name == "issues" and payload["issue"]:
        event = _issue(payload)
    elif name == "issue_comment" and payload["comment"] and payload.text("action") == "created":
        event = _comment(payload)
    else:
        return None
    if event is None:
        return None
    return event.with_access(_is_writer(event, payload), private=bool(payload["repository.private"]))


def _is_writer(event: Event, payload: Payload) -> bool | None:
    owner = event.actor.lower() == payload.text("repository.owner.login").lower()
    pushed = event.type.endswith(".updated") and not event.fork
    # The author of an issue can give it labels through a template. Anyone else needs write access.
    labeller = event.type.endswith(".labeled") and event.actor != payload.text("issue.user.login")
    if owner or pushed or labeller or event.type.endswith(".merged"):
        return True
    # In these events the repository has the sender's permissions. In others it may have someone else's.
    if event.type.endswith((".comment.created", ".labeled")) or payload.text("action") == "opened":
        return bool(payload["repository.permissions.push"])
    return None


def _pull_request(payload: Payload) -> Event | None:
    action = payload.text("action")
    was_draft = _DRAFT_TITLE.match(payload.text("changes.title.from"))
    if action == "edited" and was_draft and not payload["pull_request.draft"]:
        return github_like.pull_request("gitea.pull_request.ready_for_review", payload)
    if action == "closed" and payload["pull_request.merged"]:
        return github_like.pull_request("gitea.pull_request.merged", payload)
    return github_like.pull_request(_PULL_REQUEST[action], payload) if action in _PULL_REQUEST else None


def _issue(payload: Payload) -> Event | None:
    match payload.text("action"):
        case "opened":
            return github_like.issue("gitea.issue.opened", payload)
        case "label_updated":
            # Gitea does not say which label was added, or whether one was removed instead.
            return github_like.issue("gitea.issue.labeled", payload)
    return None


def _comment(payload: Payload) -> Event:
    if payload["pull_request"]:
        return github_like.with_comment(payload, github_like.pull_request("gitea.comment.created", payload))
    event = github_like.about("gitea.comment.created", payload, payload["issue"])
    if payload["issue.pull_request"]:
        # Older servers leave the pull request out, so only the API knows where its head is.
        event = replace(event, pull_request=payload.number("issue.number"), fork=True, fork_guessed=True)
    return github_like.with_comment(payload, event)


def _commit_status(payload: Payload) -> Event | None:
    """A commit status, which is how Gitea Actions and outside CI services both report."""
    state, commit, context = payload.text("state"), payload.text("sha"), payload.text("context")
    if state not in _CI or not commit:
        return None
    repository, message = payload.text("repository.full_name"), payload.text("commit.message")
    return Event(
        type=_CI[state],
        subject=f"{repository}@{commit}",
        title=f"{context}: {state} on {commit}",
        url=payload.text("target_url", "commit.url"),
        actor=payload.text("sender.login"),
        repository=repository,
        # The payload names no branch. In a public repository the commit may be a stranger's, from a fork.
        commit=commit,
        fork=not payload["repository.private"],
        fork_guessed=True,
        ours=context.startswith(names.STATUS_PREFIX) or has_trailer(message),
        details={
            "repository": repository,
            "workflow": context,
            "conclusion": state,
            "description": payload.text("description"),
            "commit": commit,
            "message": message,
        },
    )


def _forgejo_run(run: Payload) -> Event | None:
    """Forgejo reports no commit statuses, only the runs of its own Actions."""
    state, commit, workflow = run.text("status"), run.text("commit_sha"), run.text("workflow_id")
    if state not in _CI or not commit:
        return None
    repository, ref = run.text("repository.full_name"), run.text("prettyref")
    return Event(
        type=_CI[state],
        subject=f"{repository}@{ref or commit}",
        title=f"{workflow}: {state} on {ref or commit}",
        url=run.text("html_url"),
        actor=run.text("trigger_user.login"),
        repository=repository,
        commit=commit,
        fork=bool(run["is_fork_pull_request"]),
        fork_guessed=True,
        ours=ref.startswith(names.BRANCH_PREFIX),
        details={"repository": repository, "workflow": workflow, "conclusion": state, "commit": commit},
    )


GITEA = Source("gitea", HmacSignature("x-gitea-signature"), _read)
