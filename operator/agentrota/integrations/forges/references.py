"""Keeps a git host from closing an issue because an agent's text says so.

A host closes what directly follows a word such as "Fixes". In parentheses a reference still links to its
issue, and closes nothing.
"""

import re

_KEYWORD = r"(?:clos|resolv|complet)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|(?:implement|reopen)(?:s|ed|ing)?"
# After a keyword, anything that could name an issue. Elsewhere PROJ-12 is left alone, as it looks like UTF-8.
_AFTER_KEYWORD = re.compile(
    rf"(?P<keyword>\b(?:{_KEYWORD})(?::\s*|\s+)(?:issues?\s+)?)"
    r"(?P<reference>https?://[^\s()]*/\d+(?:[/?#][^\s()]*\w)?"
    r"|[\w./-]*[#!]\d+"
    r"|(?-i:[A-Z][A-Z0-9_]+)(?:-\d+)+"
    r"|\[(?:issue|work_item):[\w./-]+\])",
    re.IGNORECASE,
)
# A host's administrator can choose other keywords, so what is surely a reference is handled anywhere.
_ANYWHERE = re.compile(
    r"(?<![\w(/.:-])(?:(?:[\w./-]{0,200}[#!]|G[HL]-)\d+\b"
    r"|[\w./:-]{0,200}/(?:issues|issues/incident|work_items|pull)/\d+(?:[/?#][^\s()]*\w)?)",
    re.IGNORECASE,
)


def defuse(line: str) -> str:
    return _ANYWHERE.sub(r"(\g<0>)", defuse_after_keywords(line))


def defuse_after_keywords(line: str) -> str:
    """For comments. Only Gitea acts on those, and only when their pull request is merged."""
    return _AFTER_KEYWORD.sub(r"\g<keyword>(\g<reference>)", line)
