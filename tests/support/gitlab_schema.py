"""Holds the scripted GitLab, and our requests to it, to the names and types in GitLab's API description."""

import json
import re
from functools import cache
from typing import Any

from tests.support.tools import ROOT

_KINDS = {dict: "object", str: "string", int: "integer", bool: "boolean", float: "number"}


@cache
def _description() -> dict[str, Any]:
    return json.loads((ROOT / "tests/fixtures/gitlab-api.json").read_text())


def check(method: str, path: str, fields: dict[str, Any], status: int, answer: Any) -> None:
    """`path` is below a project. An answer may leave fields out, but has none that GitLab's lacks."""
    (operation,) = (
        operation
        for name, operation in _description()["operations"].items()
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", name), f"{method} /projects/1{path}")
    )
    assert set(operation["required"]) <= set(fields) <= set(operation["parameters"]), (path, fields)
    for name, value in fields.items():
        # Everything in a query is text, so only a choice among words can be checked there.
        kind = operation["parameters"][name]
        assert (method == "GET" and isinstance(kind, str)) or _fits(value, kind), (path, name, value)
    if 200 <= status < 300:
        assert status == operation["status"], path
        assert (
            isinstance(answer, bytes) if operation["answer"] == "text" else _fits(answer, operation["answer"])
        ), (path, answer)


def _fits(value: Any, kind: Any) -> bool:
    kind = _description()["definitions"].get(kind, kind) if isinstance(kind, str) else kind
    if value is None:
        return True
    if isinstance(kind, dict):
        return isinstance(value, dict) and all(
            key in kind and _fits(each, kind[key]) for key, each in value.items()
        )
    if isinstance(kind, list) and len(kind) > 1:
        return value in kind
    if isinstance(kind, list):
        return isinstance(value, list) and all(_fits(each, kind[0]) for each in value)
    return _KINDS.get(type(value)) == kind
