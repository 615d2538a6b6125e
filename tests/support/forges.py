"""GitHub or GitLab on loopback: git's own HTTP backend, the pull request API, and a GitHub App's tokens."""

import base64
import hashlib
import json
import re
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support import forge_activity, forge_posts, github_schema, gitlab_schema
from tests.support.gitea import Files
from tests.support.processes import run
from tests.support.tools import PATH
from tests.support.worktrees import git, put

Answer = tuple[int, Any, dict[str, str]]
PAGE_SIZE = 100
# The first reference of each statement that GitLab's default closing pattern matches.
_GITLAB_CLOSES = re.compile(
    r"\b(?:[Cc]los(?:e|es|ed|ing)|[Ff]ix(?:es|ed|ing)?|[Rr]esolv(?:e|es|ed|ing)"
    r"|[Ii]mplement(?:s|ed|ing)?):? +"
    r"(?:issues? +)?([\w./-]*#\d+|https?://\S+/(?:issues|incident|work_items)/\d+|[A-Z][A-Z0-9_]+-\d+)"
)


@dataclass
class Hosted:
    """A private repository, with the methods of a Gitea one."""

    host: "Host"
    path: str
    id: int
    branch: str = "main"
    pulls: list[dict[str, Any]] = field(default_factory=list)
    """Each has number, title, body, head, base, state (open, closed or merged) and fork."""
    before_push: list[Callable[[], object]] = field(default_factory=list)
    """Called once each, after a client has seen the branches and before its push is taken."""
    lose_push_answers: int = 0
    closed: list[str] = field(default_factory=list)
    """The references that merges have closed."""
    jobs: list[dict[str, Any]] = field(default_factory=list)
    """See `forge_activity.new_job`."""
    has_drafts: bool = True
    issues: list[dict[str, Any]] = field(default_factory=list)
    """See `forge_posts.add_issue`."""
    commit_statuses: list[tuple[str, str, str]] = field(default_factory=list)
    """The commit, name and state of each that was posted."""

    def log_of(self, job: str) -> bytes:
        return next(each["log"] for each in self.jobs if each["id"] == int(job)).encode()

    def commit_of(self, branch: str) -> str:
        """Without a process, because every answer about a pull request names it."""
        ref = self.bare / "refs" / "heads" / branch
        return ref.read_text().strip() if ref.is_file() else "0" * 40

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def url(self) -> str:
        return f"{self.host.url}/{self.path}.git"

    @property
    def bare(self) -> Path:
        return self.host.folder / f"{self.path}.git"

    def git(self, *args: object) -> bytes:
        return git(self.bare, *args)

    @contextmanager
    def editing(self, message: str = "Change", branch: str = "") -> Iterator[Path]:
        branch = branch or self.branch
        clone = Path(tempfile.mkdtemp(dir=self.host.folder))
        git(clone, "clone", "-q", self.bare, ".")
        git(clone, "checkout", "-q", *([] if branch in self.branches() else ["-B"]), branch)
        yield clone
        git(clone, "add", "-A")
        git(clone, "commit", "-q", "--allow-empty", "-m", message)
        git(clone, "push", "-qf", "origin", branch)
        shutil.rmtree(clone)

    def commit(self, files: Files, message: str = "Change", branch: str = "") -> str:
        with self.editing(message, branch) as clone:
            put(clone, files)
        return self.head(branch)

    def merge(self, number: int, *options: str) -> None:
        pull = self.pulls[number - 1]
        with self.editing(f"{pull['title']}\n\n{pull['body']}" if options else "Merge") as clone:
            git(clone, "merge", "-q", "--no-commit", *(options or ["--no-ff"]), f"origin/{pull['head']}")
        pull["state"] = "merged"
        if self.host.forge == "GitLab":
            self.closed += _GITLAB_CLOSES.findall(f"{pull['title']}\n{pull['body']}")

    def rename(self, name: str) -> None:
        """The old path goes on working: git is served there, and the API redirects."""
        old = self.bare
        self.path = f"{self.path.rpartition('/')[0]}/{name}"
        old.rename(self.bare)
        old.symlink_to(self.bare)
        self.host._repositories[self.path] = self

    def head(self, branch: str = "") -> str:
        return self.git("rev-parse", branch or self.branch).decode().strip()

    def branches(self) -> list[str]:
        return self.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").decode().split()

    def add_pull(self, head: str, base: str = "main", title: str = "", body: str = "", fork: bool = False):
        pull = {"head": head, "base": base, "title": title, "body": body, "fork": fork, "state": "open"}
        pull |= {"labels": [], "reviewers": [], "reviews": [], "draft": False, "conflict": False}
        pull |= {"posts": [], "line_posts": [], "updated_at": forge_activity.timestamp()}
        if head in self.branches():
            kind = "pull" if self.host.forge == "GitHub" else "merge-requests"
            self.git("symbolic-ref", f"refs/{kind}/{len(self.pulls) + 1}/head", f"refs/heads/{head}")
        self.pulls.append({"number": len(self.pulls) + 1, **pull})
        return self.pulls[-1]


class Host:
    """`with Host(folder, "GitLab") as host:`. As GitHub it is an Enterprise Server."""

    def __init__(self, folder: Path, forge: str = "GitHub", root: str = "") -> None:
        """`root` is the path that it is served under, such as /gitlab."""
        self.folder, self.forge, self.root = folder, forge, root
        self.token = secrets.token_hex(20)
        self.minted: dict[str, dict[str, Any]] = {}
        """Each of the App's tokens, with the scope that was asked for."""
        self.answers: list[Answer] = []
        """Given first, one for each API request."""
        self.lose_api_answers = 0
        """So many changes are made, and answered with 502."""
        self.secondary_limits = 0
        """So many changes are refused for GitHub's secondary rate limit, with quota left."""
        self.statuses: list[int] = []
        """Of each answer of the API."""
        self.quota: dict[str, str] = {}
        """Headers for each answer."""
        self._repositories: dict[str, Hosted] = {}
        self._app_key: rsa.RSAPrivateKey | None = None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self._answer))
        self.url = f"http://127.0.0.1:{self._server.server_port}{root}"
        self.storage_url = f"http://localhost:{self._server.server_port}{root}"
        """The same server by another name, as where GitHub keeps logs."""
        self.api_url = f"{self.url}/api/{'v3' if forge == 'GitHub' else 'v4'}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def https_secret(self) -> dict[str, str]:
        return {"username": "dev", "password": self.token}

    def app_secret(self) -> dict[str, str]:
        """The values of a GitHub App's Secret. Each call replaces the App's key."""
        self._app_key = rsa.generate_private_key(65537, 2048)
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL)
        pem = self._app_key.private_bytes(*form, serialization.NoEncryption()).decode()
        return {"githubAppID": "7", "githubAppInstallationID": "42", "githubAppPrivateKey": pem}

    def repository(self, files: Files | None = None) -> Hosted:
        path = f"acme/{'' if self.forge == 'GitHub' else 'platform/'}repo-{secrets.token_hex(4)}"
        repository = self._repositories[path] = Hosted(self, path, len(self._repositories) + 1)
        repository.bare.mkdir(parents=True)
        repository.git("init", "-q", "--bare", "--template=", "-b", "main")
        with (repository.bare / "config").open("a") as config:
            config.write("[uploadpack]\nallowFilter = true\n[http]\nreceivepack = true\n")
        if files is None or files:
            repository.commit(files or {"README.md": "# Example\n"}, "Start")
        return repository

    def _may(self, token: str, repository: Hosted, write: bool) -> bool:
        if (scope := self.minted.get(token)) is None:
            return token == self.token
        return repository.name in scope.get("repositories", [repository.name]) and not (
            write and "permissions" in scope
        )

    def _answer(self, request: BaseHTTPRequestHandler, body: bytes) -> Answer:
        url = urlsplit(request.path.removeprefix(self.root))
        token = request.headers.get("Authorization", "").partition(" ")[2]
        if found := re.fullmatch(r"/(.+)\.git/.*", url.path):
            return self._git(request, self._repositories.get(found[1]), token, body)
        if found := re.fullmatch(r"/logs/(\d+)/(\d+)", url.path):
            repository = next(each for each in self._repositories.values() if each.id == int(found[1]))
            return (
                (400, "A signed URL takes no token.", {}) if token else (200, repository.log_of(found[2]), {})
            )
        status, answer, headers = self._api(request, url, token, body)
        if request.command == "GET" and status == 200 and not isinstance(answer, bytes):
            headers = headers | {"ETag": f'W/"{hashlib.sha256(json.dumps(answer).encode()).hexdigest()}"'}
            if request.headers.get("If-None-Match") == headers["ETag"]:
                status, answer = 304, b""
        self.statuses.append(status)
        return status, answer, self.quota | headers

    def _api(self, request: BaseHTTPRequestHandler, url: SplitResult, token: str, body: bytes) -> Answer:
        if self.answers:
            return self.answers.pop(0)
        if found := re.fullmatch("/api/v4/groups/([^/]+)/members", url.path):
            logins = forge_activity.TEAMS.get(unquote(found[1]))
            return (
                (200, [*map(forge_activity.member, logins)], {}) if logins else (404, {"message": "404"}, {})
            )
        if url.path == "/api/v3/users/acme/installation":
            jwt.decode(token, self._app_key.public_key(), ["RS256"], issuer="7")
            return 200, {"id": 42}, {}
        if url.path == "/api/v3/orgs/acme/installation":
            return 404, {"message": "Not Found"}, {}
        if url.path == "/api/v3/app/installations/42/access_tokens" and request.command == "POST":
            return self._mint(token, json.loads(body))
        route = _GITHUB_ROUTE if self.forge == "GitHub" else _GITLAB_ROUTE
        found = re.fullmatch(rf"{route}(/.+)?", url.path)
        if token != self.token and token not in self.minted:
            return 401, {"message": "Bad credentials"}, {}
        if re.fullmatch("/api/v[34]/user", url.path):
            return 200, {"login" if self.forge == "GitHub" else "username": forge_posts.LOGIN}, {}
        by_id = {str(each.id): each for each in self._repositories.values()}
        repository = found and (by_id | self._repositories).get(unquote(found[1]))
        if not repository or not self._may(token, repository, request.command != "GET"):
            return 404, {"message": "Not Found"}, {}
        if unquote(found[1]) not in (repository.path, str(repository.id)):
            return self._moved(repository, request.command, f"{url.path[found.end(1) :]}?{url.query}")
        if not found[2]:
            return 200, self._described(repository), {}
        if request.command != "GET" and self.secondary_limits:
            self.secondary_limits -= 1
            quota = {"x-ratelimit-remaining": "4321", "x-ratelimit-reset": str(int(time.time()) + 3000)}
            return 403, {"message": "You have exceeded a secondary rate limit."}, quota
        fields = json.loads(body) if body else dict(parse_qsl(url.query))
        if pulls := re.fullmatch(r"/(?:pulls|merge_requests)(?:/(\d+))?", found[2]):
            answer = self._pulls(repository, request.command, int(pulls[1] or 0), fields)
        else:
            asked = repository, request.command, found[2], fields
            if self.forge == "GitHub":
                answer = forge_posts.github(*asked) or forge_activity.github(*asked)
            else:
                answer = forge_posts.gitlab(*asked) or forge_activity.gitlab(*asked)
        schema = github_schema if self.forge == "GitHub" else gitlab_schema
        schema.check(request.command, found[2], fields, *answer[:2])
        if request.command != "GET" and self.lose_api_answers:
            self.lose_api_answers -= 1
            return 502, "Bad Gateway", {}
        return answer

    def _moved(self, repository: Hosted, method: str, rest: str) -> Answer:
        if self.forge == "GitLab" and method != "GET":
            return 405, {"message": "Non GET methods are not allowed for moved projects"}, {}
        kind, status = ("projects", 302) if self.forge == "GitLab" else ("repositories", 301)
        location = f"{self.api_url}/{kind}/{repository.id}{rest.removesuffix('?')}"
        return status if method == "GET" else 307, {"message": "Moved Permanently"}, {"Location": location}

    def _described(self, repository: Hosted) -> dict[str, Any]:
        page, common = f"{self.url}/{repository.path}", {"id": repository.id, "name": repository.name}
        if self.forge == "GitLab":
            return common | {"path_with_namespace": repository.path, "web_url": page}
        return common | {"full_name": repository.path, "html_url": page, "owner": {"login": "acme"}}

    def _mint(self, token: str, scope: dict[str, Any]) -> Answer:
        try:
            claims = jwt.decode(token, self._app_key.public_key(), ["RS256"], issuer="7")
        except jwt.PyJWTError:
            return 401, {"message": "A JSON web token could not be decoded"}, {}
        if claims["exp"] > time.time() + 600:
            return 401, {"message": "'Expiration time' claim ('exp') is too far in the future"}, {}
        old_names = {
            path.rpartition("/")[2] for path, each in self._repositories.items() if path != each.path
        }
        if old_names & set(scope.get("repositories", [])):
            return 422, {"message": "There is at least one repository that does not exist"}, {}
        minted = f"ghs_{secrets.token_hex(18)}"
        self.minted[minted] = scope
        return 201, {"token": minted}, {}

    def _pulls(self, repository: Hosted, method: str, number: int, fields: dict[str, Any]) -> Answer:
        github = self.forge == "GitHub"
        keys = ("head", "base", "body") if github else ("source_branch", "target_branch", "description")
        head, base, body = (fields.get(key) for key in keys)
        still_open = [pull for pull in reversed(repository.pulls) if pull["state"] == "open"]
        if len(fields.get("title", "")) > 255 or len(body or "") > 65536:
            return 422, {"message": "Validation Failed"}, {}
        if number > len(repository.pulls) or (number and method not in ("GET", "PATCH" if github else "PUT")):
            return 404, {"message": "Not Found"}, {}
        if number:
            pull = repository.pulls[number - 1]
            pull |= {"title": fields["title"], "body": body} if "title" in fields else {}
            forge_activity.change_merge_request(pull, fields)
        elif method == "GET":
            assert fields["state"] == ("open" if github else "opened")
            size = min(int(fields.get("per_page", 20)), PAGE_SIZE)
            pulls = [pull for pull in still_open if base in (None, pull["base"])]
            page = pulls[(int(fields["page"]) - 1) * size :][:size]
            return 200, [self._shown(repository, pull, listed=True) for pull in page], {}
        elif any((pull["head"], pull["base"], pull["fork"]) == (head, base, False) for pull in still_open):
            return 422 if github else 409, {"message": "A pull request already exists"}, {}
        elif not {head, base} <= set(repository.branches()):
            name = "base" if head in repository.branches() else "head"
            if not github:
                return 400, {"message": {keys[name == "base"]: ["does not exist"]}}, {}
            error = {"resource": "PullRequest", "field": name, "code": "invalid"}
            return 422, {"message": "Validation Failed", "errors": [error]}, {}
        elif not repository.git("rev-list", f"{base}..{head}"):
            return 422, {"message": "Validation Failed", "errors": [{"message": "No commits between"}]}, {}
        elif fields.get("draft") and not repository.has_drafts:
            error = {"code": "custom", "message": "Draft pull requests are not supported in this repository."}
            return 422, {"message": "Validation Failed", "errors": [error]}, {}
        else:
            pull = repository.add_pull(head, base, fields["title"], body)
            pull["draft"] = fields.get("draft", False) if github else fields["title"].startswith("Draft:")
        if not github and re.search(r"^/merge\s*$", body or "", re.MULTILINE):
            repository.merge(pull["number"])
        return 200 if number else 201, self._shown(repository, pull), {}

    def _shown(self, repository: Hosted, pull: dict[str, Any], listed: bool = False) -> dict[str, Any]:
        source, state, number = 2 if pull["fork"] else 1, pull["state"], pull["number"]
        if self.forge == "GitHub":
            return {
                "number": number,
                "html_url": f"{self.url}/{repository.path}/pull/{number}",
                "state": "open" if state == "open" else "closed",
                "merged_at": "2027-01-01T00:00:00Z" if state == "merged" else None,
                "title": pull["title"],
                "body": pull["body"] or None,
                "head": {
                    "ref": pull["head"],
                    "sha": repository.commit_of(pull["head"]),
                    "repo": {"id": source},
                },
                "updated_at": pull["updated_at"],
                **({} if listed else {"mergeable": not pull["conflict"]}),
                "base": {"ref": pull["base"], "repo": {"id": 1}},
            }
        return {
            "id": 9000 + number,
            "iid": number,
            "web_url": f"{self.url}/{repository.path}/-/merge_requests/{number}",
            "state": "opened" if state == "open" else state,
            "title": pull["title"],
            "description": pull["body"] or None,
            "source_branch": pull["head"],
            "target_branch": pull["base"],
            "source_project_id": source,
            "target_project_id": 1,
            "sha": repository.commit_of(pull["head"]),
            "updated_at": pull["updated_at"],
            "has_conflicts": pull["conflict"],
            "labels": pull["labels"],
            "reviewers": [{"id": forge_activity.PEOPLE[login][0]} for login in pull["reviewers"]],
            **({} if listed else {"head_pipeline": forge_activity.head_pipeline(repository)}),
        }

    def _git(
        self, request: BaseHTTPRequestHandler, repository: Hosted | None, login: str, body: bytes
    ) -> Answer:
        token = base64.b64decode(login).decode().partition(":")[2]
        if not repository or not self._may(token, repository, "git-receive-pack" in request.path):
            return 401, "", {"WWW-Authenticate": 'Basic realm="git"'}
        path, _, query = request.path.removeprefix(self.root).partition("?")
        pushing = path.endswith("/git-receive-pack") and body != b"0000"
        if pushing and repository.before_push:
            repository.before_push.pop(0)()
        variables = {
            "PATH": PATH,
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": request.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        output = run("git", "http-backend", env=variables, input=body, text=False, check=False).stdout
        if pushing and repository.lose_push_answers:
            repository.lose_push_answers -= 1
            return 502, "Bad Gateway", {}
        head, _, content = output.partition(b"\r\n\r\n")
        return 200, content, dict(line.split(": ", 1) for line in head.decode().splitlines())


_GITHUB_ROUTE = r"/api/v3/(?:repos/|repositories/)(\d+|[^/]+/[^/]+)"
_GITLAB_ROUTE = r"/api/v4/projects/([^/]+)"


def _handler(answer: Callable[[BaseHTTPRequestHandler, bytes], Answer]) -> type[BaseHTTPRequestHandler]:
    class ForgeHandler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status, body, headers = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {**headers, "Content-Length": str(len(content))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_PUT = do_PATCH = do_GET

        def log_message(self, *_: object) -> None:
            pass

    return ForgeHandler
