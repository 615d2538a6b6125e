"""What setup and the agent find around them: a home, variables and the files from Secrets."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from agentrota.api import steps
from agentrota.api.assignments import ProxyAccess
from agentrota.api.network import Outbound
from agentrota.integrations.agents.conversation import Redactor
from agentrota.process.errors import StepError
from agentrota.runner.pod import tool_settings, volume
from agentrota.runner.pod.layout import Layout
from agentrota.runner.pod.plain_files import read_plain

# Some volumes give every file to another user, and git then refuses the repository.
_GIT_SETTINGS = """\
[user]
\tname = agentrota
\temail = agentrota@localhost
[safe]
\tdirectory = *
"""
_HOME = "~/"


def keep_own_path(layout: Layout) -> None:
    """Takes the folders that an agent can write off the runner's PATH, so that its `git` is the image's."""
    path = os.environ.get("PATH", os.defpath)
    writable = [Path(each).resolve() for each in (layout.root, tempfile.gettempdir(), "/dev")]
    os.environ[f"{steps.WITHHELD_PREFIX}PATH"] = path
    os.environ["PATH"] = os.pathsep.join(
        str(folder)
        for folder in (Path(each) for each in path.split(os.pathsep))
        if folder.is_absolute()
        and not any(form.is_relative_to(root) for form in (folder, folder.resolve()) for root in writable)
    )


def _environment() -> dict[str, str]:
    """The container's variables as the Automation and the image have set them."""
    withheld_last = sorted(os.environ, key=lambda name: name.startswith(steps.WITHHELD_PREFIX))
    return {name.removeprefix(steps.WITHHELD_PREFIX): os.environ[name] for name in withheld_last}


def create_folders(layout: Layout) -> None:
    for folder in layout.folders():
        folder.mkdir(exist_ok=True)
    settings = layout.home / ".gitconfig"
    if not os.path.lexists(settings):
        settings.write_text(_GIT_SETTINGS)


def variables(layout: Layout, outbound: Outbound, proxy: ProxyAccess | None, scratch: Path) -> dict[str, str]:
    """The variables of setup or the agent. With `proxy`, this also opens the port that they name."""
    found = tool_settings.with_network(_environment(), outbound, proxy, scratch)
    path = os.pathsep.join([str(layout.home / ".local" / "bin"), found.get("PATH", os.defpath)])
    return found | {"HOME": str(layout.home), "PATH": path}


def secret_contents(files: Sequence[str]) -> list[tuple[str, bytes]]:
    """Each variable and file that came from a Secret, with its name. `files` is session.files."""
    names = map(str.strip, os.environ.get(steps.SECRETS_VARIABLE, "").split(","))
    paths = ((name, _mounted() / str(number)) for number, name in enumerate(files))
    return [
        *((name, os.fsencode(_environment().get(name, ""))) for name in names),
        *((name, path.read_bytes()) for name, path in paths if path.is_file()),
    ]


def redactor(*more: str) -> Redactor:
    names = os.environ.get(steps.SECRETS_VARIABLE, "").split(",")
    files = [path for path in _mounted().glob("[0-9]*") if path.is_file()]
    return Redactor(
        [
            *(_environment().get(name.strip(), "") for name in names),
            *(path.read_text(errors="replace") for path in files),
            *more,
        ]
    )


def check_files(files: Sequence[str]) -> None:
    for name in files:
        path = PurePosixPath(name.removeprefix(_HOME))
        if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts) or "\n" in name:
            raise StepError(
                f'The path "{name}" in spec.session.files is not a file in the working folder. '
                "Write it like config/.env, or like ~/.npmrc for the home folder."
            )


def in_worktree(files: Sequence[str]) -> list[str]:
    return [str(PurePosixPath(name)) for name in files if not name.startswith(_HOME)]


def place_files(layout: Layout, repositories: Sequence[str], files: Sequence[str]) -> None:
    """Each is a link to the mounted Secret, so neither the volume nor a commit ever holds its content."""
    check_files(files)
    for number, name in enumerate(files):
        root = layout.home if name.startswith(_HOME) else layout.working_folder(repositories)
        link = root / name.removeprefix(_HOME)
        try:
            if not link.parent.resolve().is_relative_to(root.resolve()):
                raise NotADirectoryError
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
        except (IsADirectoryError, NotADirectoryError, FileExistsError):
            raise StepError(
                f'The path "{name}" in spec.session.files is a folder, or leads through a file or a link. '
                "Choose another."
            ) from None
        link.symlink_to(_mounted() / str(number))
        for repository in (layout.work / each for each in repositories):
            if link.is_relative_to(repository):
                _ignore(repository, link.relative_to(repository))


def _ignore(repository: Path, path: Path) -> None:
    info = repository / ".git" / "info"
    if info.is_dir():
        line = "\n/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", str(path)) + "\n"
        rules = read_plain(info / "exclude")
        if os.fsencode(line) not in rules:
            volume.replace(info / "exclude", rules + os.fsencode(line))


def _mounted() -> Path:
    return Path(os.environ.get(steps.FILES_VARIABLE, steps.FILES))
