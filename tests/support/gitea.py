"""A real Gitea: HTTP, SSH, LFS and pull requests. Every repository is private."""

import base64
import os
import secrets
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import httpx

from tests.support.processes import Server, free_port, run
from tests.support.tools import PATH
from tests.support.waiting import eventually

USER = "acme"

_SETTINGS = """\
RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = {url}/
LOCAL_ROOT_URL = {url}/
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_DOMAIN = {host}
SSH_LISTEN_HOST = {host}
SSH_PORT = {ssh_port}
SSH_LISTEN_PORT = {ssh_port}
SSH_SERVER_HOST_KEYS = {folder}/host_key
SSH_ROOT_PATH = {folder}/ssh
LFS_START_SERVER = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[queue]
TYPE = channel
[cron]
ENABLED = false
[actions]
ENABLED = {actions}
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback,private
[log]
LEVEL = Warn
"""

Files = Mapping[str, str | bytes | None]


class Gitea:
    """`with Gitea(folder) as gitea:`. `token` may do anything as `user`, who owns every repository."""

    user = USER

    def __init__(self, folder: Path, host: str = "127.0.0.1", *, actions: bool = False) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.host = host
        self.actions = actions
        self.port = free_port(host)
        self.ssh_port = free_port(host)
        self.url = f"http://{host}:{self.port}"
        self.api_url = f"{self.url}/api/v1"
        self._password = secrets.token_hex(12)
        self._people: dict[str, str] = {}
        self._env = {"PATH": PATH, "HOME": str(folder), "USER": "git", "GOGC": os.environ.get("GOGC", "")}
        self.http = httpx.Client(base_url=self.api_url, timeout=120, trust_env=False)

    def __enter__(self) -> Self:
        settings = self.folder / "app.ini"
        settings.write_text(_SETTINGS.format(**vars(self)))
        self._host_key = self._key_pair(self.folder / "host_key")[1]
        self._server = Server("gitea", "web", "-c", settings, log=self.folder / "gitea.log", env=self._env)
        try:
            self._server.wait_until(lambda: self.http.get("/version").is_success)
            account = ["--username", USER, "--password", self._password, "--email", f"{USER}@example.com"]
            create = ["admin", "user", "create", "-c", settings, "--must-change-password=false"]
            run("gitea", *create, *account, env=self._env)
            self.token = self.new_token()
        except BaseException:
            self.__exit__()
            raise
        self.http.headers["Authorization"] = f"token {self.token}"
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()
        self.http.close()

    def api(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        response = self.http.request(method, path, json=body, **options)
        assert response.is_success, f"Gitea: {method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def new_token(self, *scopes: str) -> str:
        """Another token, by default with every scope; `read:repository` cannot push."""
        body = {"name": secrets.token_hex(4), "scopes": scopes or ["all"]}
        return self.api("POST", f"/users/{USER}/tokens", body, auth=(USER, self._password))["sha1"]

    def person(self, login: str) -> dict[str, str]:
        """The headers with which to act as another user, who is created on first use."""
        if login not in self._people:
            account = ["--username", login, "--password", self._password, "--email", f"{login}@example.com"]
            create = [
                "admin",
                "user",
                "create",
                "-c",
                self.folder / "app.ini",
                "--must-change-password=false",
            ]
            run("gitea", *create, *account, env=self._env)
            body = {"name": "test", "scopes": ["all"]}
            self._people[login] = self.api(
                "POST", f"/users/{login}/tokens", body, auth=(login, self._password)
            )["sha1"]
        return {"Authorization": f"token {self._people[login]}"}

    def mark_verified(self, key_id: int) -> None:
        """Lets an SSH key verify commits. A person does this on a web page, for which there is no API."""
        with closing(sqlite3.connect(self.folder / "data" / "gitea.db", timeout=60)) as database, database:
            database.execute("UPDATE public_key SET verified = 1 WHERE id = ?", (key_id,))

    def https_secret(self) -> dict[str, str]:
        """The values of a git Secret for a repository's `url`."""
        return {"username": USER, "password": self.token}

    def ssh_secret(self) -> dict[str, str]:
        """The values of a git Secret for a repository's `ssh_url`, with a new key."""
        name = f"key-{secrets.token_hex(4)}"
        private, public = self._key_pair(self.folder / name)
        self.api("POST", "/user/keys", {"title": name, "key": public})
        return {"identity": private, "known_hosts": f"[{self.host}]:{self.ssh_port} {self._host_key}"}

    def repository(
        self, files: Files | None = None, *, name: str = "", branch: str = "main"
    ) -> "GiteaRepository":
        """A new repository with one commit of `files`, or an empty one for `files={}`."""
        name = name or f"repo-{secrets.token_hex(4)}"
        self.api("POST", "/user/repos", {"name": name, "private": True, "default_branch": branch})
        repository = GiteaRepository(self, name, branch)
        if files is None or files:
            repository.commit(files or {"README.md": "# Example\n"}, "Start")
        return repository

    def git(self, *args: object, cwd: Path | None = None) -> bytes:
        """Run git as `user`, with none of this machine's settings."""
        login = base64.b64encode(f"{USER}:{self.token}".encode()).decode()
        settings = {
            f"http.{self.url}/.extraHeader": f"Authorization: Basic {login}",
            "user.name": "Example",
            "user.email": "dev@example.com",
        }
        options = [part for key, value in settings.items() for part in ("-c", f"{key}={value}")]
        env = {**self._env, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return run("git", *options, *args, cwd=cwd, env=env, text=False).stdout

    @staticmethod
    def _key_pair(path: Path) -> tuple[str, str]:
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path)
        return path.read_text(), path.with_suffix(".pub").read_text().strip() + "\n"


@dataclass(frozen=True)
class GiteaRepository:
    gitea: Gitea
    name: str
    branch: str

    @property
    def url(self) -> str:
        return f"{self.gitea.url}/{USER}/{self.name}.git"

    @property
    def ssh_url(self) -> str:
        return f"ssh://git@{self.gitea.host}:{self.gitea.ssh_port}/{USER}/{self.name}.git"

    def api(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        return self.gitea.api(method, f"/repos/{USER}/{self.name}{path}", body, **options)

    def git(self, *args: object) -> bytes:
        """Run git in the server's own bare repository, to see what it holds."""
        bare = self.gitea.folder / "data" / "gitea-repositories" / USER / f"{self.name.lower()}.git"
        return self.gitea.git(*args, cwd=bare)

    @contextmanager
    def editing(self, message: str = "Change", branch: str = "") -> Iterator[Path]:
        """A clone to change at will (modes, links, submodules, LFS), then committed and pushed."""
        branch = branch or self.branch
        clone = Path(tempfile.mkdtemp(dir=self.gitea.folder))
        self.gitea.git("clone", "-q", self.url, clone)
        self.gitea.git("checkout", "-q", *([] if branch in self.branches() else ["-B"]), branch, cwd=clone)
        yield clone
        self.gitea.git("add", "-A", cwd=clone)
        self.gitea.git("commit", "-q", "--allow-empty", "-m", message, cwd=clone)
        self.gitea.git("push", "-q", "origin", branch, cwd=clone)
        shutil.rmtree(clone)

    def commit(self, files: Files, message: str = "Change", branch: str = "", *, lfs: str = "") -> str:
        """Push a commit and return its id. None deletes a file; names that match `lfs` go to LFS."""
        with self.editing(message, branch) as clone:
            if lfs:
                self.gitea.git("lfs", "install", "--local", cwd=clone)
                self.gitea.git("lfs", "track", lfs, cwd=clone)
            for name, content in files.items():
                path = clone / name
                if content is None:
                    path.unlink()
                    continue
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self.head(branch)

    def head(self, branch: str = "") -> str:
        return self.git("rev-parse", branch or self.branch).decode().strip()

    def branches(self) -> list[str]:
        return self.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").decode().split()

    def files(self, branch: str = "") -> list[str]:
        return self.git("ls-tree", "-rz", "--name-only", branch or self.branch).decode().split("\0")[:-1]

    def read(self, path: str, branch: str = "") -> bytes:
        return self.git("cat-file", "blob", f"{branch or self.branch}:{path}")

    def protect(self, branch: str = "") -> None:
        """Refuse every push to the branch; pull requests can still be merged."""
        self.api("POST", "/branch_protections", {"rule_name": branch or self.branch, "enable_push": False})

    def collaborator(self, login: str, permission: str = "write") -> dict[str, str]:
        """The headers with which to act as that user."""
        headers = self.gitea.person(login)
        self.api("PUT", f"/collaborators/{login}", {"permission": permission})
        return headers

    def ask_for_changes(self, number: int, by: dict[str, str], path: str, line: int, text: str) -> None:
        comments = [{"path": path, "new_position": line, "body": text}]
        review = {"event": "REQUEST_CHANGES", "body": "Not yet.", "comments": comments}
        self.api("POST", f"/pulls/{number}/reviews", review, headers=by)

    def report_ci(self, branch: str, name: str, state: str, description: str = "") -> None:
        status = {"context": name, "state": state, "description": description}
        self.api("POST", f"/statuses/{self.head(branch)}", status)

    def fail_next_job(self, log: list[str]) -> None:
        """Takes a job of Gitea Actions as a runner does, and reports this log and a failure."""
        headers: dict[str, str] = {}

        def call(method: str, **body: Any) -> Any:
            url = f"{self.gitea.url}/api/actions/runner.v1.RunnerService/{method}"
            return httpx.post(url, json=body, headers=headers, trust_env=False).raise_for_status().json()

        token = self.api("POST", "/actions/runners/registration-token")["token"]
        runner = call("Register", name="test", token=token, labels=["linux"])["runner"]
        headers |= {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        task = eventually(lambda: call("FetchTask").get("task"))["id"]
        moment = datetime.now(UTC).isoformat()
        call("UpdateLog", taskId=task, rows=[{"time": moment, "content": line} for line in log], noMore=True)
        call("UpdateTask", state={"id": task, "result": "RESULT_FAILURE", "stoppedAt": moment})

    def pull_requests(self, state: str = "all") -> list[dict[str, Any]]:
        return self.api("GET", "/pulls", params={"state": state})

    def merge(self, number: int) -> None:
        # Gitea refuses until it has checked, in the background, that the branch can be merged.
        eventually(
            lambda: self.api("POST", f"/pulls/{number}/merge", {"Do": "merge"}) is None, what="the merge"
        )

    def open_pull(self, files: Files, branch: str = "feature", **options: Any) -> int:
        self.commit(files, branch=branch)
        fields = {"head": branch, "base": self.branch, "title": "A change"}
        # Gitea learns of a pushed branch in the background.
        return eventually(lambda: self.api("POST", "/pulls", fields, **options))["number"]

    def send_events_to(self, url: str, secret: str) -> None:
        events = ["issues", "issue_comment", "pull_request", "status"]
        config = {"url": url, "content_type": "json", "secret": secret}
        self.api("POST", "/hooks", {"type": "gitea", "active": True, "events": events, "config": config})

    @property
    def path(self) -> str:
        return f"{USER}/{self.name}"
