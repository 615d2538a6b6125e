"""Makes an agent's Markdown safe to post on a forge."""

import re
from collections.abc import Callable
from functools import partial

from agentrota.integrations.forges import references

_ACTIVE = re.compile(
    r"(?<![A-Za-z0-9])@(?=\w)"  # a mention
    r"|<(?=[A-Za-z/!?])"  # a tag or a comment
    r"|!(?=\[)"  # an image
    r"|&(?=#|commat;)"  # an entity that could spell any of these
    r"|^[ \t]*/(?=[A-Za-z])"  # a command, such as GitLab's /merge
)
_URL_PATH = re.compile(r"(https?://[\w.:-]+/)([^\s()<>\[\]`]*)")
_WORD_JOINER = "\u2060"
_CODE_BLOCK = re.compile(r"(^```[\w+#.-]*\n(?:(?!.*```).*\n)*+```$)", re.MULTILINE)
_OPENS_A_BLOCK = re.compile(r"```|~~~|>>>|\$\$|\\\[")
_COMMAND = re.compile(r"^[ \t]*/(?=[A-Za-z][\w-]*(?:\s|$))", re.MULTILINE)


def inert(text: str, defuse: Callable[[str], str] = references.defuse) -> str:
    """It reads the same, but notifies nobody, loads nothing, runs no command and closes no issue."""
    lines = text.replace("\0", "").splitlines()
    # An invisible character would break a link, so there the @ is written as URLs write it.
    lines = [_URL_PATH.sub(lambda url: url[1] + url[2].replace("@", "%40"), line) for line in lines]
    return "\n".join(defuse(_ACTIVE.sub(rf"\g<0>{_WORD_JOINER}", line)) for line in lines)


def inert_outside_code(text: str) -> str:
    """Like `inert`, but code can be copied, and a suggestion committed, with no invisible character in it.

    A forge acts on nothing in a code block. But if the rest has anything that could open a block of its own,
    the forge may see other blocks than we do, and then all of it is made inert.
    """
    as_comment = partial(inert, defuse=references.defuse_after_keywords)
    parts = _CODE_BLOCK.split("\n".join(text.replace("\0", "").splitlines()))
    if any(_OPENS_A_BLOCK.search(prose) for prose in parts[::2]):
        return as_comment(text)
    # Bots that read commands such as /approve do not all know code blocks.
    return "".join(
        _COMMAND.sub(rf"\g<0>{_WORD_JOINER}", part)
        if index % 2
        else "\n".join(map(as_comment, part.split("\n")))
        for index, part in enumerate(parts)
    )
