"""The lines that mark a run's own commits, pull requests and posts, so that they start no run."""

from agentrota.api import names

_POST = "<!-- Agentrota-Post: "


def has_trailer(text: str) -> bool:
    """Whether a line is our trailer, bare or as an HTML comment. A quotation of it does not count."""
    lines = (line.strip().removeprefix("<!--").lstrip() for line in text.splitlines())
    return any(line.startswith(f"{names.AUTOMATION_TRAILER}:") for line in lines)


def post_mark(key: str) -> str:
    """The first line of a comment, review or issue that a run posts. A forge does not show it."""
    return f"{_POST}{key} -->"


def is_post(text: str) -> bool:
    return text.startswith(_POST)
