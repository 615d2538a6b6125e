"""The scripted forges' labels, reviewers, CI and reviews. `forges.py` has the rest."""

import itertools
import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tests.support.forges import Answer, Hosted

# By login: an ID, and whether they may push.
PEOPLE = {"writer": (11, True), "second": (12, True), "reader": (13, False)}
TEAMS = {"acme/platform": ["second"]}
_ids = itertools.count(100)


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def new_job(commit: str, name: str, state: str, log: str = "", allowed: bool = False) -> dict[str, Any]:
    """`state` is running, failed or success. Only GitLab has jobs that are `allowed` to fail."""
    return {
        "id": next(_ids),
        "commit": commit,
        "name": name,
        "state": state,
        "log": log,
        "allowed": allowed,
        "at": timestamp(),
    }


def new_review(login: str, state: str, *comments: tuple[str, int, str]) -> dict[str, Any]:
    """`state` is GitHub's word. A comment is a path, a line and a text."""
    return {"id": next(_ids), "login": login, "state": state, "comments": comments, "at": timestamp()}


def github(repository: "Hosted", method: str, path: str, fields: dict[str, Any]) -> "Answer":
    parts = path.split("/")[1:]
    pull = repository.pulls[int(parts[1]) - 1] if parts[0] == "pulls" else {}
    match method, parts:
        case "POST", ["pulls", _, "requested_reviewers"]:
            names = [
                *fields.get("reviewers", ()),
                *(f"acme/{each}" for each in fields.get("team_reviewers", ())),
            ]
            if not set(names) <= {*PEOPLE, *TEAMS}:
                return 422, {"message": "Reviews may only be requested from collaborators."}, {}
            pull["reviewers"] += names
            return 201, {"number": pull["number"]}, {}
        case "GET", ["pulls", _, "reviews"]:
            return (
                200,
                [
                    {
                        "id": r["id"],
                        "user": {"login": r["login"]},
                        "state": r["state"],
                        "body": r.get("body", ""),
                        "html_url": f"{repository.host.url}/{repository.path}/pull/1#review-{r['id']}",
                        "submitted_at": r["at"],
                    }
                    for r in pull["reviews"]
                ],
                {},
            )
        case "GET", ["pulls", _, "comments"]:
            return (
                200,
                [
                    {
                        "pull_request_review_id": r["id"],
                        "path": file,
                        "line": line,
                        "body": text,
                        "diff_hunk": "@@ -1 +1 @@",
                    }
                    for r in pull["reviews"]
                    for file, line, text in r["comments"]
                ],
                {},
            )
        case "GET", ["collaborators", login, "permission"]:
            return 200, {"permission": "write" if PEOPLE[login][1] else "read"}, {}
        case "GET", ["commits", _, "status"]:
            return 200, {"state": "pending", "statuses": []}, {}
        case "GET", ["commits", commit, "check-runs"]:
            return (
                200,
                {"check_runs": [_check_run(each) for each in repository.jobs if each["commit"] == commit]},
                {},
            )
        case "GET", ["actions", "jobs", job, "logs"]:
            return (
                302,
                "",
                {"Location": f"{repository.host.storage_url}/logs/{repository.id}/{job}?signature=x"},
            )
    return 404, {"message": "Not Found"}, {}


def _check_run(job: dict[str, Any]) -> dict[str, Any]:
    done = job["state"] != "running"
    return {
        "id": job["id"],
        "name": job["name"],
        "status": "completed" if done else "in_progress",
        "conclusion": {"failed": "failure", "success": "success"}.get(job["state"]),
        "completed_at": job["at"] if done else None,
        "app": {"slug": "github-actions"},
    }


def gitlab(repository: "Hosted", method: str, path: str, fields: dict[str, Any]) -> "Answer":
    parts = path.split("/")[1:]
    pull = repository.pulls[int(parts[1]) - 1] if parts[0] == "merge_requests" else {}
    match method, parts:
        case "GET", ["members", "all"]:
            return 200, [member(login) for login in PEOPLE if fields["query"] in login], {}
        case "GET", ["merge_requests", _, "reviewers"]:
            verdicts = {"CHANGES_REQUESTED": "requested_changes", "APPROVED": "approved"}
            states = {r["login"]: verdicts[r["state"]] for r in pull["reviews"] if r["state"] in verdicts}
            return 200, [{"user": {"username": login}, "state": state} for login, state in states.items()], {}
        case "GET", ["merge_requests", _, "notes"]:
            notes = [each for review in pull["reviews"] for each in _notes(review)]
            return 200, page_of(notes + [note(each) for each in pull["posts"]], fields), {}
        case "GET", ["repository", "commits", commit]:
            return 200, {"parent_ids": repository.git("rev-parse", f"{commit}^@").decode().split()}, {}
        case "GET", ["repository", "commits", commit, "statuses"]:
            return (
                200,
                [
                    {
                        "id": j["id"],
                        "name": j["name"],
                        "status": j["state"],
                        "allow_failure": j["allowed"],
                        "target_url": None,
                    }
                    for j in repository.jobs
                    if j["commit"] == commit
                ],
                {},
            )
        case "GET", ["jobs", job, "trace"]:
            return 200, repository.log_of(job), {}
    return 404, {"message": "404 Not found"}, {}


def member(login: str) -> dict[str, Any]:
    return {"id": PEOPLE[login][0], "username": login, "access_level": 30 if PEOPLE[login][1] else 20}


def head_pipeline(repository: "Hosted") -> dict[str, Any] | None:
    """The latest one, which need not be for the newest commit."""
    if not repository.jobs:
        return None
    commit = repository.jobs[-1]["commit"]
    states = {each["state"] for each in repository.jobs if each["commit"] == commit and not each["allowed"]}
    return {
        "id": 1,
        "sha": commit,
        "status": next(s for s in ("running", "failed", "success") if s in states),
    }


def change_merge_request(pull: dict[str, Any], fields: dict[str, Any]) -> None:
    pull["labels"] = sorted({*pull["labels"], *re.findall("[^,]+", fields.get("add_labels", ""))})
    if "reviewer_ids" in fields:
        pull["reviewers"] = [login for login, (id, _) in PEOPLE.items() if id in fields["reviewer_ids"]]


def _notes(review: dict[str, Any]) -> list[dict[str, Any]]:
    common = {"author": {"username": review["login"]}, "created_at": review["at"], "system": False}
    notes = [
        common
        | {
            "id": next(_ids),
            "body": text,
            "resolved": False,
            "position": {"new_path": file, "new_line": line},
        }
        for file, line, text in review["comments"]
    ]
    if review["state"] == "CHANGES_REQUESTED":
        notes.append(common | {"id": review["id"], "body": "requested changes", "system": True})
    return notes


def note(post: dict[str, Any]) -> dict[str, Any]:
    return {"id": post["id"], "body": post["body"], "author": {"username": post["login"]}, "system": False}


def page_of(items: list, fields: dict[str, Any]) -> list:
    size = int(fields["per_page"])
    return items[(int(fields["page"]) - 1) * size :][:size]
