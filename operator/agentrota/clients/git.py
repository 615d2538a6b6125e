"""Runs git without the machine's settings, and offers a credential only to the host that it is for.

A password reaches git through a credential helper that is bound to the repository's origin, so a redirect, a
submodule or an LFS server elsewhere is never offered it. An SSH key is bound to its host in the same way.
Both live in the environment and a temporary folder, never in a repository.
"""

import os
import pwd
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Self
from urllib.parse import SplitResult, unquote, urlsplit

from agentrota.api.network import Outbound
from agentrota.api.remote import Remote
from agentrota.clients.proxy_variables import network_variables
from agentrota.process.errors import StepError

Settings = tuple[tuple[str, str], ...]

_SETTINGS: Settings = (
    ("core.hooksPath", os.devnull),
    ("core.fsmonitor", "false"),
    ("safe.directory", "*"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("advice.detachedHead", "false"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "300"),
)
_HELPER = '!f() { test "$1" != get || printf "username=%s\\npassword=%s\\n" "$GIT_USER" "$GIT_SECRET"; }; f'

_SECRET = "the Secret in the repository's secretRef"
_NO_SPACE = "No space left|Disk quota exceeded"
_SERVER_TROUBLE = r"(error:|HTTP) (5\d\d|408|429)\b"
_TEMPORARY = re.compile(
    f"{_SERVER_TROUBLE}|resolve host|Failed to connect|Couldn't connect|Connection (refused|reset|closed)"
    "|timed out|unreachable|Empty reply|early EOF|RPC failed|unexpected disconnect|non-properly terminated",
    re.IGNORECASE,
)
_RETRY_SECONDS = (1, 2, 4)
# The first pattern that matches git's error output decides.
_FIXES = (
    (_NO_SPACE, "The volume is full. Raise spec.session.volume.size, and start a new run."),
    (r"\[404\]|missing object", "The server does not have the content of a Git LFS file."),
    ("LFS budget|over its data quota", "The repository has used up its Git LFS quota."),
    ("Host key verification failed", f"The host's key is unknown. Put it in known_hosts, in {_SECRET}."),
    ("Load key|invalid format", f"The identity in {_SECRET} must be a private key."),
    ("Permission denied \\(", f"The key was refused. Check the identity and its password in {_SECRET}."),
    ("could not read (Username|Password)", "It does not exist, or is private: check its url and secretRef."),
    ("CONNECT tunnel|from proxy|resolve proxy", "The proxy refused. Check the chart's outbound values."),
    (_SERVER_TROUBLE, "The server is failing or busy. Try again later."),
    ("Authentication failed|error: 40[13]", f"The credential was refused. Check {_SECRET} and its rights."),
    ("Remote branch .* not found", "There is no such branch. Correct the repository's branch."),
    ("not our ref|couldn't find remote ref", "The server does not have that branch or commit."),
    (
        "not found|not appear to be a git repo|Cannot find repo|does not exist",
        f"It does not exist, or the credential cannot see it. Check its url and {_SECRET}.",
    ),
    ("certificate", "The server's certificate is not trusted. Add its CA to the chart's outbound.caBundle."),
    (
        "resolve host|Failed to connect|Couldn't connect|Connection (refused|timed out)|unreachable",
        "The server cannot be reached. Check the url, and the chart's outbound values if there is a proxy.",
    ),
)


class GitError(StepError):
    def __init__(self, message: str, stderr: str) -> None:
        super().__init__(message)
        self.stderr = stderr

    @property
    def fix(self) -> str:
        """The cause and the fix. It quotes nothing that a server said."""
        return _fix(self.stderr)

    @property
    def git_said(self) -> str:
        return _quoted(self.stderr)


def is_out_of_space(words: str) -> bool:
    return bool(re.search(_NO_SPACE, words, re.IGNORECASE))


def _quoted(stderr: str) -> str:
    return "git said: " + " ".join("".join(c if c.isprintable() else " " for c in stderr[-1000:]).split())


def _fix(stderr: str) -> str:
    return next((fix for words, fix in _FIXES if re.search(words, stderr, re.IGNORECASE)), "")


@dataclass(frozen=True)
class Git:
    """`Git(folder)` is for local work; `reaching` gives one that can talk to a remote."""

    folder: Path
    subject: str = "git"
    settings: Settings = ()
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def at(self, folder: Path) -> Self:
        return replace(self, folder=folder)

    def environment(self) -> dict[str, str]:
        settings = _SETTINGS + self.settings
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": os.devnull,
            "TMPDIR": tempfile.gettempdir(),
            "LC_ALL": "C",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_CONFIG_COUNT": str(len(settings)),
        }
        for number, (key, value) in enumerate(settings):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return environment | dict(self.variables)

    def run(
        self,
        *arguments: str | bytes | Path,
        input: bytes = b"",
        stdout: IO[bytes] | None = None,
        env: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> subprocess.CompletedProcess[bytes]:
        """Runs one git command. Raises GitError. Secrets are removed from the result's stderr."""
        done = subprocess.run(
            ["git", *arguments],
            cwd=self.folder,
            env=self.environment() | dict(env or {}),
            input=input,
            stdout=stdout or subprocess.PIPE,
            stderr=subprocess.PIPE,
            check=False,
        )
        for secret in self.secrets:
            done.stderr = done.stderr.replace(secret.encode(), b"***")
        if check and done.returncode:
            raise self.error(done)
        return done

    def download(self, *arguments: str | bytes | Path) -> None:
        """Runs a clone or a fetch, and tries again a few times if the network or the server fails."""
        for seconds in _RETRY_SECONDS:
            try:
                self.run(*arguments)
            except GitError as error:
                if not _TEMPORARY.search(error.stderr):
                    raise
                time.sleep(seconds)
            else:
                return
        self.run(*arguments)

    def text(self, *arguments: str | bytes | Path, env: Mapping[str, str] | None = None) -> str:
        return self.run(*arguments, env=env).stdout.decode(errors="replace").strip()

    def error(self, done: subprocess.CompletedProcess[bytes]) -> GitError:
        stderr = done.stderr.decode(errors="replace")
        parts = (f"{self.subject}:", _fix(stderr), _quoted(stderr.strip() or f"exit code {done.returncode}"))
        return GitError(" ".join(filter(None, parts)), stderr)


@contextmanager
def reaching(remote: Remote, outbound: Outbound, folder: Path) -> Iterator[Git]:
    """A Git in `folder` that has the remote's credential, and the install's proxy and CA."""
    address = _address(remote.url)
    credential = remote.credential
    if credential and credential.ca_bundle:
        outbound = outbound.but(ca_bundle=f"{outbound.ca_bundle or ''}\n{credential.ca_bundle}\n")
    with tempfile.TemporaryDirectory(prefix="git-") as name:
        scratch = Path(name)
        variables = network_variables(outbound, scratch) | {
            "HOME": name,
            "GIT_ALLOW_PROTOCOL": "https:http:ssh",
            "GIT_SSH_COMMAND": _ssh_command(remote, address.hostname or "", scratch),
            "GIT_SSH_VARIANT": "ssh",
        }
        if credential and credential.passphrase:
            variables |= _passphrase_variables(credential.passphrase, scratch)
        settings: Settings = ()
        secrets = [urlsplit(outbound.proxy_url or "").password]
        origin = f"{address.scheme}://{address.netloc.rpartition('@')[2]}"
        if address.scheme != "ssh" and "@" in address.netloc:
            # git would log in as that user with no password, which even a public repository refuses.
            settings = ((f"url.{origin}/.insteadOf", f"{address.scheme}://{address.netloc}/"),)
        if credential and credential.password and address.scheme != "ssh":
            password = credential.password.strip()
            user = credential.username or unquote(address.username or "git")
            variables |= {"GIT_USER": user.strip(), "GIT_SECRET": password}
            secrets.append(password)
            if credential.bearer_token:
                # git would send the header on to wherever a redirect leads.
                settings += (
                    (f"http.{origin}/.extraHeader", f"Authorization: Bearer {credential.bearer_token}"),
                    (f"http.{origin}/.followRedirects", "false"),
                )
            else:
                settings += ((f"credential.{origin}.helper", _HELPER),)
            settings += (
                # Submodules are often listed by their SSH address.
                (f"url.{origin}/.insteadOf", f"git@{address.hostname}:"),
                (f"url.{origin}/.insteadOf", f"ssh://git@{address.hostname}/"),
            )
        subject = f'Repository "{remote.name}" ({remote.url})'
        yield Git(folder, subject, settings, variables, tuple(filter(None, secrets)))


def _address(url: str) -> SplitResult:
    return urlsplit(url if "://" in url else "ssh://" + url.replace(":", "/", 1))


def _ssh_command(remote: Remote, host: str, scratch: Path) -> str:
    credential = remote.credential
    identity, known_hosts, config = scratch / "identity", scratch / "known_hosts", scratch / "ssh_config"
    # ssh refuses a key with CRLF, or without its last line break.
    known_hosts.write_text(_lines(credential.known_hosts if credential else None))
    lines = [
        # ssh asks for a passphrase only outside batch mode, and must never offer it as a password.
        f"BatchMode {'no' if credential and credential.passphrase else 'yes'}",
        "PreferredAuthentications publickey",
        "IdentitiesOnly yes",
        "StrictHostKeyChecking yes",
        "UpdateHostKeys no",
        "ConnectTimeout 30",
        "ServerAliveInterval 30",
        f'UserKnownHostsFile "{known_hosts}"',
    ]
    if credential and credential.identity:
        identity.touch(0o600)
        identity.write_text(_lines(credential.identity))
        lines += [f'Match host "{host}"', f'IdentityFile "{identity}"', "Match all"]
    # Naming any identity keeps ssh from trying the ones in the user's home.
    config.write_text("\n".join([*lines, "IdentityFile none", ""]))
    return shlex.join([*_with_a_user_name(scratch), "ssh", "-F", str(config)])


def _with_a_user_name(scratch: Path) -> list[str]:
    """A prefix for ssh's command. It refuses to run under a UID that has no name, as OpenShift assigns."""
    with suppress(KeyError):
        pwd.getpwuid(os.getuid())
        return []
    (scratch / "passwd").write_text(f"agentrota:x:{os.getuid()}:{os.getgid()}::{scratch}:/bin/sh\n")
    files = [f"NSS_WRAPPER_PASSWD={scratch / 'passwd'}", "NSS_WRAPPER_GROUP=/etc/group"]
    return ["env", "LD_PRELOAD=libnss_wrapper.so", *files]


def _passphrase_variables(passphrase: str, scratch: Path) -> dict[str, str]:
    program = scratch / "askpass"
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$GIT_PASSPHRASE"\n')
    program.chmod(0o700)
    return {"SSH_ASKPASS": str(program), "SSH_ASKPASS_REQUIRE": "force", "GIT_PASSPHRASE": passphrase}


def _lines(text: str | None) -> str:
    return "".join(f"{line.strip()}\n" for line in (text or "").strip().splitlines())
