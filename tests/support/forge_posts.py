"""The scripted forges' issues, comments, reviews with line comments, and commit statuses."""

import itertools
import re
from typing import TYPE_CHECKING, Any

from tests.support.forge_activity import note, page_of, timestamp

if TYPE_CHECKING:
    from tests.support.forges import Answer, Hosted

# The account of the host's token.
LOGIN = "dev"
_ids = itertools.count(1000)


def new_post(body: str, login: str = LOGIN, **more: Any) -> dict[str, Any]:
    return {"id": next(_ids), "body": body, "login": login, **more}


def add_issue(
    repository: "Hosted", title: str, body: str = "", login: str = LOGIN, labels=()
) -> dict[str, Any]:
    """GitHub counts issues and pull requests together, so there an issue's number is from 101."""
    number = len(repository.issues) + (101 if repository.host.forge == "GitHub" else 1)
    issue = {"number": number, "title": title, "body": body, "login": login, "labels": list(labels)}
    repository.issues.append(issue | {"state": "open", "posts": [], "updated_at": timestamp()})
    return repository.issues[-1]


def _lines(repository: "Hosted", base: str, head: str, path: str) -> set[tuple[int | None, int | None]]:
    """The old and the new number of each line in the diff of a file."""
    found, old, new = set(), 0, 0
    diff = repository.git("diff", f"{base}...{head}", "--", path).decode()
    for line in diff[diff.find("\n@@") + 1 :].splitlines():
        if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            old, new = int(hunk[1]), int(hunk[2])
        elif line[:1] in "+- ":
            found.add((None if line[0] == "+" else old, None if line[0] == "-" else new))
            old, new = old + (line[0] != "+"), new + (line[0] != "-")
    return found


def github(repository: "Hosted", method: str, path: str, fields: dict[str, Any]) -> "Answer | None":
    parts, page = path.split("/")[1:], f"{repository.host.url}/{repository.path}"
    subjects = {str(each["number"]): each for each in (*repository.pulls, *repository.issues)}
    subject = subjects.get(parts[1]) if len(parts) > 1 else None

    def post(each):
        address = f"{page}/issues/1#issuecomment-{each['id']}"
        return {"id": each["id"], "html_url": address, "body": each["body"], "user": {"login": each["login"]}}

    def issue(each):
        shown = {key: each[key] for key in ("number", "title", "body")}
        shown |= {"html_url": f"{page}/issues/{each['number']}", "user": {"login": each.get("login", LOGIN)}}
        shown["labels"] = [{"name": name} for name in each["labels"]]
        return shown | ({"pull_request": {"url": "https://example.com"}} if "head" in each else {})

    match method, parts:
        case "GET", ["issues"]:
            listed = [each for each in subjects.values() if fields["state"] in ("all", each["state"])]
            return (
                200,
                [
                    issue(each)
                    for each in page_of(listed, fields)
                    if each["updated_at"] >= fields.get("since", "")
                ],
                {},
            )
        case "POST", ["issues"]:
            return (
                201,
                issue(add_issue(repository, fields["title"], fields["body"], labels=fields["labels"])),
                {},
            )
        case "GET", ["issues", _] if subject:
            return 200, issue(subject), {}
        case "GET", ["issues", _, "comments"]:
            return 200, [post(each) for each in page_of(subject["posts"], fields)], {}
        case "POST", ["issues", _, "comments"]:
            subject["posts"].append(new_post(fields["body"]))
            return 201, post(subject["posts"][-1]), {}
        case "PATCH", ["issues", "comments", number]:
            found = next(p for each in subjects.values() for p in each["posts"] if p["id"] == int(number))
            found["body"] = fields["body"]
            return 200, post(found), {}
        case "POST", ["issues", _, "labels"]:
            subject["labels"] = sorted({*subject["labels"], *fields["labels"]})
            return 200, [{"name": each} for each in subject["labels"]], {}
        case "POST", ["pulls", _, "reviews"]:
            for each in fields["comments"]:
                lines = _lines(repository, subject["base"], fields["commit_id"], each["path"])
                if each["line"] not in {line[each["side"] == "RIGHT"] for line in lines}:
                    return (
                        422,
                        {"message": "Unprocessable Entity", "errors": ["Line could not be resolved"]},
                        {},
                    )
            assert fields["event"] == "COMMENT"
            review = new_post(fields["body"], state="COMMENTED", at=timestamp(), comments=[])
            subject["reviews"].append(review)
            subject["line_posts"] += [
                (each["path"], each["line"], each["body"]) for each in fields["comments"]
            ]
            return 200, post(review), {}
        case "POST", ["statuses", commit]:
            assert len(fields["description"]) <= 140
            repository.commit_statuses.append((commit, fields["context"], fields["state"]))
            return 201, {"id": next(_ids)}, {}
    return None


def gitlab(repository: "Hosted", method: str, path: str, fields: dict[str, Any]) -> "Answer | None":
    parts, page = path.split("/")[1:], f"{repository.host.url}/{repository.path}/-"
    listed = {"issues": repository.issues, "merge_requests": repository.pulls}.get(parts[0], [])
    subject = next((each for each in listed if [str(each["number"])] == parts[1:2]), None)
    if re.search(r"^/close\s*$", fields.get("body", ""), re.MULTILINE):
        subject["state"] = "closed"

    def issue(each):
        shown = {"iid": each["number"], "title": each["title"], "description": each["body"]}
        shown |= {"state": each["state"].replace("open", "opened"), "labels": each["labels"]}
        return shown | {"web_url": f"{page}/issues/{each['number']}", "author": {"username": each["login"]}}

    match method, parts:
        case "GET", ["issues"]:
            wanted = [each for each in listed if each["state"] == "open" or "state" not in fields]
            return (
                200,
                [
                    issue(e)
                    for e in page_of(wanted, fields)
                    if e["updated_at"] >= fields.get("updated_after", "")
                ],
                {},
            )
        case "POST", ["issues"]:
            labels = re.findall("[^,]+", fields["labels"])
            return (
                201,
                issue(add_issue(repository, fields["title"], fields["description"], labels=labels)),
                {},
            )
        case "GET" | "PUT", ["issues", _] if subject:
            subject["labels"] = sorted(
                {*subject["labels"], *re.findall("[^,]+", fields.get("add_labels", ""))}
            )
            return 200, issue(subject), {}
        case "GET", ["issues", _, "notes"]:
            return 200, [note(each) for each in page_of(subject["posts"], fields)], {}
        case "POST", [_, _, "notes"]:
            subject["posts"].append(new_post(fields["body"]))
            return 201, note(subject["posts"][-1]), {}
        case "PUT", [_, _, "notes", number]:
            found = next(each for each in subject["posts"] if each["id"] == int(number))
            found["body"] = fields["body"]
            return 200, note(found), {}
        case "GET", ["merge_requests", _, "versions"]:
            head, base = repository.head(subject["head"]), repository.head(subject["base"])
            return 200, [{"head_commit_sha": head, "base_commit_sha": base, "start_commit_sha": base}], {}
        case "POST", ["merge_requests", _, "discussions"]:
            at = fields["position"]
            line = at.get("old_line"), at.get("new_line")
            # An unchanged line needs both of its numbers, and any other exactly one.
            if line not in _lines(repository, at["base_sha"], at["head_sha"], at["new_path"]):
                return (
                    400,
                    {"message": '400 Bad request - Note {:line_code=>["must be a valid line code"]}'},
                    {},
                )
            subject["posts"].append(new_post(fields["body"], on_line=True))
            subject["line_posts"].append((at["new_path"], line[1] or line[0], fields["body"]))
            return 201, {"id": "1"}, {}
        case "POST", ["statuses", commit]:
            status = commit, fields["name"], fields["state"]
            if repository.commit_statuses[-1:] == [status] and fields["state"] == "running":
                return 400, {"message": "Cannot transition status via :run from :running"}, {}
            repository.commit_statuses.append(status)
            return 201, {"id": next(_ids)}, {}
    return None
