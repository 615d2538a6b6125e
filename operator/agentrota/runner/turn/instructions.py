"""Reads a repository's AGENTS.md, CLAUDE.md and pull request template.

They come from the commit that was checked out, not from the worktree. By a later turn the agent may have
switched to a pull request's head, whose author must not get to write its instructions. git does not run in
the agent's .git either, whose settings could start a command before the pod's isolation is confirmed.
"""

import io
import posixpath
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from agentrota.api.remote import Base
from agentrota.clients.git import Git
from agentrota.integrations.agents.conversation import clip_output
from agentrota.runner.diffs.base_objects import git_folder
from agentrota.runner.pod.layout import Layout
from agentrota.runner.pod.plain_files import read_plain

_NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
# Where GitHub, Gitea, Forgejo and GitLab look for the default template.
_TEMPLATES = (
    *(
        f"{folder}{name}.md"
        for folder in (".github/", ".gitea/", ".forgejo/", "", "docs/")
        for name in ("pull_request_template", "PULL_REQUEST_TEMPLATE")
    ),
    *(f".gitlab/merge_request_templates/{name}.md" for name in ("Default", "default")),
)
_MAX_TEMPLATE_BYTES = 8000
_IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)")
_MAX_FILES = 50
_MAX_BYTES = 256 << 10


def checkout_warnings(layout: Layout) -> str:
    """What the checkout could not fetch, if anything."""
    return clip_output(read_plain(layout.checkout_warnings).decode(errors="replace"), 4096)


def gather(first: str, layout: Layout, bases: Sequence[Base], *, with_templates: bool = False) -> str:
    parts = [part for part in (first, checkout_warnings(layout)) if part]
    for base in bases:
        if base.commit:
            with tempfile.TemporaryDirectory(prefix="instructions-") as scratch:
                git, commit = (
                    Git(git_folder(layout, base, Path(scratch))),
                    base.instructions_commit or base.commit,
                )
                files = list(_files(git, commit, _NAMES))
                template = next(_files(git, commit, _TEMPLATES), None) if with_templates else None
            found = [f"# {name} of the repository {base.name}\n\n{text}" for name, text in files]
            parts += [clip_output("\n\n".join(found), _MAX_BYTES)] if found else []
            if template:
                heading = f"# The pull request template of the repository {base.name}"
                use = "Fill it in as the body when you describe your changes."
                parts.append(f"{heading}\n\n{use}\n\n{clip_output(template[1], _MAX_TEMPLATE_BYTES)}")
    return "\n\n".join(parts)


def _files(git: Git, commit: str, first: Sequence[str]) -> Iterator[tuple[str, str]]:
    """With the files that they import as `@path`, and each text once."""
    wanted, asked, seen = list(first), set(first), {""}
    while wanted:
        names, wanted = wanted, []
        request = "".join(f"{commit}:{name}\n" for name in names).encode()
        answer = io.BytesIO(
            git.run("cat-file", "--batch", "--follow-symlinks", input=request, check=False).stdout
        )
        for name in names:
            header = answer.readline().split()
            content = answer.read(int(header[-1]) + 1) if header and header[-1].isdigit() else b""
            text = content.decode("utf-8-sig", errors="replace").strip()
            if header[1:2] != [b"blob"] or text in seen:
                continue
            seen.add(text)
            yield name, text
            for mention in _IMPORT.findall(text):
                path = posixpath.normpath(posixpath.join(posixpath.dirname(name), mention))
                if path not in asked and len(asked) < _MAX_FILES and not path.startswith(("/", "..")):
                    asked.add(path)
                    wanted.append(path)
