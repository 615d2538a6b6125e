"""Holds the scripted GitHub, and our requests to it, to GitHub's published OpenAPI description."""

import json
import re
from functools import cache
from typing import Any

import jsonschema

from tests.support.tools import TOOLS

_REPOSITORY = "/repos/{owner}/{repo}"


@cache
def _description() -> dict[str, Any]:
    description = json.loads((TOOLS / "github-openapi.json").read_text())
    paths = {
        re.sub(r"\{\w+\}", "[^/]+", path.removeprefix(_REPOSITORY)): operations
        for path, operations in description["paths"].items()
        if re.match(
            re.escape(_REPOSITORY) + "/(pulls|issues|commits|statuses|collaborators|actions/jobs)", path
        )
    }
    return {"paths": paths, "components": description["components"]}


def check(method: str, path: str, fields: dict[str, Any], status: int, answer: Any) -> None:
    """`path` is below a repository. An answer may leave fields out, but has none that GitHub's lacks."""
    paths = _description()["paths"]
    pattern = min((each for each in paths if re.fullmatch(each, path)), key=lambda each: each.count("[^/]"))
    operation = paths[pattern][method.lower()]
    if method == "GET":
        assert set(fields) <= {_resolved(each)["name"] for each in operation["parameters"]}, (path, fields)
    else:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        jsonschema.Draft4Validator(schema | {"components": _description()["components"]}).validate(fields)
        assert _fits(fields, schema), (path, fields)
    if 200 <= status < 300:
        schema = _resolved(operation["responses"][str(status)])["content"]["application/json"]["schema"]
        assert _fits(answer, schema), (path, answer)


def _resolved(node: dict[str, Any]) -> dict[str, Any]:
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = _description()["components"][kind][name]
    return node


def _fits(value: Any, schema: dict[str, Any]) -> bool:
    schema = _resolved(schema)
    if value is None:
        return schema.get("nullable", False)
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return any(_fits(value, each) for each in choices)
    kinds = {dict: "object", list: "array", str: "string", int: "integer", bool: "boolean"}
    if schema["type"] != kinds[type(value)] or value not in schema.get("enum", [value]):
        return False
    if isinstance(value, dict):
        known = schema["properties"]
        return all(key in known and _fits(each, known[key]) for key, each in value.items())
    return not isinstance(value, list) or all(_fits(each, schema["items"]) for each in value)
