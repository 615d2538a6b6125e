"""GitLab's webhooks. A merge request is written acme/api!12, since issues have numbers of their own."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from agentrota.api import names
from agentrota.api.triggers import EventType
from agentrota.integrations.events.authentication import SharedToken
from agentrota.integrations.events.event import Event, SignedDelivery, Source
from agentrota.integrations.events.marks import has_trailer, is_post
from agentrota.integrations.events.payload import Payload, fingerprint

_MERGE_REQUEST: dict[str, EventType] = {
    "open": "gitlab.merge_request.opened",
    "reopen": "gitlab.merge_request.opened",
    "merge": "gitlab.merge_request.merged",
    "close": "gitlab.merge_request.closed",
    # The first is an approval after which more are required.
    "approval": "gitlab.review.approved",
    "approved": "gitlab.review.approved",
}
_CI: dict[str, EventType] = {"success": "gitlab.ci.passed", "failed": "gitlab.ci.failed"}
_PRIVATE = 0  # a project's visibility_level; anyone who can sign in sees an internal one


def _read(headers: Mapping[str, str], body: bytes, now: datetime) -> SignedDelivery:
    payload = Payload.parse(body)
    if payload.text("object_kind") == "pipeline":
        # A commit status, such as ours, makes a pipeline end again. That is news only if a job ran again.
        jobs = sorted(each.text("id") for each in payload.items("builds"))
        result = payload.texts("project.web_url", "object_attributes.id", "object_attributes.status")
        return SignedDelivery(fingerprint(" ".join([*result, *jobs]).encode()), _pipeline(payload))
    private = payload.number("project.visibility_level") == _PRIVATE
    events = [event.with_access(_is_writer(event), private=private) for event in _events(payload)]
    return SignedDelivery(fingerprint(body), events)


def _is_writer(event: Event) -> bool | None:
    return event.type.endswith(".merged") or (event.type.endswith(".updated") and not event.fork) or None


def _events(payload: Payload) -> list[Event]:
    item = payload["object_attributes"]
    match payload.text("object_kind"), item.text("action"):
        case "merge_request", "update":
            ready = payload["changes.draft.previous"] and not payload["changes.draft.current"]
            kinds: list[EventType] = ["gitlab.merge_request.ready_for_review"] if ready else []
            kinds += ["gitlab.merge_request.updated"] if item["oldrev"] else []
            return [_merge_request(kind, payload, item) for kind in kinds]
        case "merge_request", action if action in _MERGE_REQUEST:
            return [_merge_request(_MERGE_REQUEST[action], payload, item)]
        case "issue", "open":
            labeled = _about("gitlab.issue.labeled", payload, item)
            events = [_about("gitlab.issue.opened", payload, item)]
            events += [labeled.with_labels(*labeled.labels)] if labeled.labels else []
            return [replace(each, ours=each.ours or is_post(item.text("description"))) for each in events]
        case "issue", "update":
            return _labeled(payload)
        # Before version 16.11 a note has no action.
        case "note", "create" | "" if not item["system"]:
            return _comment(payload, item)
    return []


def _titles(labels: list[Payload]) -> tuple[str, ...]:
    return tuple(each.text("title") for each in labels)


def _about(kind: EventType, payload: Payload, item: Payload, sign: str = "#") -> Event:
    repository, labels = (
        payload.text("project.path_with_namespace"),
        _titles(item.items("labels") or payload.items("labels")),
    )
    body = item.text("description")
    return Event(
        type=kind,
        subject=f"{repository}{sign}{item.text('iid')}",
        title=item.text("title"),
        url=item.text("url"),
        actor=payload.text("user.username"),
        repository=repository,
        labels=labels,
        ours=has_trailer(body),
        details={"repository": repository, "number": item.number("iid"), "labels": labels, "body": body},
    )


def _merge_request(kind: EventType, payload: Payload, item: Payload) -> Event:
    event = _about(kind, payload, item, "!")
    base, head = item.text("target_branch"), item.text("source_branch")
    fork = item.text("source_project_id") != item.text("target_project_id")
    return replace(
        event,
        pull_request=item.number("iid"),
        base_branch=base,
        pushed_commit=item.text("last_commit.id") if kind.endswith(".updated") else "",
        fork=fork,
        draft=bool(item["draft"] or item["work_in_progress"]),
        ours=head.startswith(names.BRANCH_PREFIX) or (event.ours and not fork),
        details={"base": base, "head": head, "commit": item.text("last_commit.id"), **event.details},
    )


def _labeled(payload: Payload) -> list[Event]:
    event = _about("gitlab.issue.labeled", payload, payload["object_attributes"])
    before = _titles(payload.items("changes.labels.previous"))
    added = [each for each in _titles(payload.items("changes.labels.current")) if each not in before]
    return [event.with_labels(*added)] if added else []


def _comment(payload: Payload, note: Payload) -> list[Event]:
    if payload["merge_request"]:
        event = _merge_request("gitlab.comment.created", payload, payload["merge_request"])
    elif payload["issue"]:
        event = _about("gitlab.comment.created", payload, payload["issue"])
    else:
        return []
    path, line = note.text("position.new_path"), note.number("position.new_line")
    # The users of project and group access tokens are named like project_12_bot_1a2b.
    bot = event.actor.startswith(("project_", "group_")) and "_bot" in event.actor
    return [event.with_comment(note.text("note"), note.text("url"), path=path, line=line, by_bot=bot)]


def _pipeline(payload: Payload) -> list[Event]:
    pipeline, request = payload["object_attributes"], payload["merge_request"]
    status = pipeline.text("status")
    # A child pipeline's result shows in its parent's.
    if status not in _CI or pipeline.text("source") == "parent_pipeline":
        return []
    repository, message = payload.text("project.path_with_namespace"), payload.text("commit.message")
    branch = request.text("source_branch") or pipeline.text("ref")
    counted = (each for each in payload.items("builds") if status != "failed" or not each["allow_failure"])
    jobs = [each.text("name") for each in counted if each.text("status") == status]
    # The result comes from commit statuses alone, which the payload does not name. One may be a run's.
    our_status = not jobs and Payload("external") in pipeline.items("stages")
    event = Event(
        type=_CI[status],
        subject=f"{repository}!{request.text('iid')}" if request else f"{repository}@{branch}",
        title=f"{pipeline.text('name') or 'Pipeline'}: {status} on {branch}",
        url=pipeline.text("url") or f"{payload.text('project.web_url')}/-/pipelines/{pipeline.text('id')}",
        actor=payload.text("user.username"),
        repository=repository,
        pull_request=request.number("iid"),
        base_branch=request.text("target_branch"),
        fork=request.text("source_project_id") != request.text("target_project_id"),
        ours=our_status or branch.startswith(names.BRANCH_PREFIX) or has_trailer(message),
        details={
            "repository": repository,
            "conclusion": status,
            "failed_jobs": jobs if status == "failed" else None,
            "id": pipeline.number("id"),
            "number": request.number("iid"),
            "head": branch,
            "commit": pipeline.text("sha"),
            "message": message,
        },
    )
    return [event]


GITLAB = Source("gitlab", SharedToken("x-gitlab-token"), _read)
