"""Finds the errors in a manifest: what the API server would refuse, and what would leave an Automation not
Ready.
"""

import json
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from agentrota import schedule
from agentrota.api import names
from agentrota.api.automation import AutomationSpec
from agentrota.api.base import Json, Model
from agentrota.api.embedded import FieldError, Path, field_errors
from agentrota.api.run import RunSpec
from agentrota.rules.automation.chains import follows_itself
from agentrota.rules.run.settings import spec_problem

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_ALLOW = ("spec", "session", "network", "allow")
_MAX_ANNOTATION_BYTES = 256 * 1024

# By a part that tells each pattern from those below it.
_PATTERNS = (
    ("smhd", "a duration, such as 90s, 1h30m or 7d"),
    ("sha256", "a digest, as in status.changes.digest"),
    ("ssh", "an https, http or ssh address, such as https://github.com/acme/api"),
    ("https", "an http or https address with no user name"),
    ("/[0-9]", "a board, such as acme/3"),
    (_WORD, "up to 63 letters, digits, hyphens, dots and underscores, with a letter or digit at each end"),
    ("^[A-Za-z][A-Za-z0-9_]*$", "letters, digits and underscores, with a letter first"),
    ("^[a-z0-9](", "lower-case letters, digits and hyphens, with a letter or digit at each end"),
)


def _small(annotations: dict[str, str]) -> dict[str, str]:
    if sum(len(f"{key}{value}".encode()) for key, value in annotations.items()) > _MAX_ANNOTATION_BYTES:
        raise ValueError("at most 256 KiB in all")
    return annotations


_LabelKey = Annotated[str, Field(pattern=f"^({_SUBDOMAIN}/)?{_WORD}$")]
_AnnotationKey = Annotated[str, Field(pattern=f"(?i)^({_SUBDOMAIN}/)?{_WORD}$")]


class _Metadata(Model):
    name: Annotated[str, Field(max_length=names.MAX_NAME, pattern=f"^{_SUBDOMAIN}$")] | None = None
    generate_name: Annotated[str, Field(pattern=f"^{_SUBDOMAIN}-*$")] | None = None
    namespace: Annotated[str, Field(max_length=63, pattern=f"^({_LABEL})?$")] = ""
    labels: dict[_LabelKey, Annotated[str, Field(pattern=f"^({_WORD})?$")]] = {}
    annotations: Annotated[dict[_AnnotationKey, str], AfterValidator(_small)] = {}
    # What `kubectl get -o yaml` adds.
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str = ""
    deletion_timestamp: str = ""
    deletion_grace_period_seconds: int = 0
    self_link: str = ""
    finalizers: list[str] = []
    owner_references: list[Json] = []
    managed_fields: list[Json] = []


class _Object(Model):
    api_version: str
    kind: str
    metadata: _Metadata
    status: Json = {}


class _Automation(_Object):
    spec: AutomationSpec


class _Run(_Object):
    spec: RunSpec


_KINDS: dict[str, type[_Object]] = {"Automation": _Automation, "AutomationRun": _Run}


def ours(document: Any, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """The objects that are meant to be ours, even with a slip in their apiVersion or kind."""
    if not isinstance(document, dict):
        return
    version, kind = document.get("apiVersion"), str(document.get("kind"))
    if kind.endswith("List") and isinstance(document.get("items"), list):
        for index, item in enumerate(document["items"]):
            yield from ours(item, (*path, "items", index))
    elif "agentrota" in str(version).lower() or (kind in _KINDS and "/" not in str(version)):
        yield path, document


def problems(manifest: Json) -> list[FieldError]:
    if manifest.get("apiVersion") != names.API_VERSION:
        return [FieldError(("apiVersion",), f"must be {names.API_VERSION}")]
    if (model := _KINDS.get(str(manifest.get("kind")))) is None:
        return [FieldError(("kind",), f"must be {' or '.join(_KINDS)}")]
    # A field with no value is dropped, but only if it is known.
    errors = [each for each in _errors(model, manifest) if each["type"] == "extra_forbidden"]
    written, manifest = manifest, _without_nulls(manifest)
    if errors := errors + _errors(model, manifest):
        return list({problem.path: problem for problem in map(_worded, errors)}.values())
    parsed = model.model_validate(manifest)
    found = []
    if not (parsed.metadata.name or parsed.metadata.generate_name):
        found.append(FieldError(("metadata", "name"), "is required"))
    if isinstance(parsed, _Automation):
        # A null is kept in an embedded Kubernetes field, and means something there.
        embedded = list(field_errors(written["spec"]))
        found += embedded or _never_ready(parsed.metadata.name or "", parsed.spec)
    return found


def doubts(value: Any, path: Path = ()) -> Iterator[FieldError]:
    """What the API server takes, though not as its author meant it."""
    if path[:-1] == _ALLOW and isinstance(value, dict) and list(value) == ["ports"]:
        yield FieldError(path, "has no to, so it opens these ports at every address; check for a stray dash")
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from doubts(inner, (*path, key))
    elif isinstance(value, str) and "\N{REPLACEMENT CHARACTER}" in value:
        yield FieldError(path, "has letters that kubectl cannot read; save the file as UTF-8")
    elif value is None and (path == ("spec", "triggers", "webhook") or path[:-1] == ("spec", "outputs")):
        yield FieldError(path, f"has no value, so there is no {path[-1]}; write {path[-1]}: {{}}")


def _errors(model: type[_Object], manifest: Json) -> list[ErrorDetails]:
    # By way of JSON, as it reaches the API server, where a time is text and nothing else is converted.
    text = json.dumps(manifest, ensure_ascii=False).encode(errors="replace")
    try:
        model.model_validate_json(text, strict=True, extra="forbid", by_name=False)
    except ValidationError as error:
        return error.errors()
    return []


def _never_ready(name: str, spec: AutomationSpec) -> Iterator[FieldError]:
    try:
        if spec.schedule is not None:
            schedule.parse(spec.schedule, spec.time_zone)
    except schedule.ScheduleError as error:
        yield FieldError(("spec", "schedule"), str(error))
    if problem := spec_problem(spec):
        yield FieldError(("spec",), problem.message)
    if cycle := follows_itself(name, spec):
        yield FieldError(("spec", "triggers", "after"), cycle.message)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value


def _worded(error: ErrorDetails) -> FieldError:
    # pydantic also names the arm of a union that it tried.
    path = tuple(part for part in error["loc"] if part not in ("constrained-str", "int", "[key]"))
    message, value = error["msg"].removeprefix("Value error, "), error["input"]
    if error["type"] == "extra_forbidden":
        message = "is no known field; check its spelling, letter case and indentation"
    elif error["type"] == "missing":
        message = "is required"
    elif error["type"] in ("string_type", "literal_error") and isinstance(value, bool | int | float):
        fix = "; put it in quotes" if error["type"] == "string_type" else ""
        message += f", but YAML reads this as {json.dumps(value)}{fix}"
    elif path[-1:] == ("size",):
        message = "must be a quantity, such as 5Gi"
    elif error["type"] == "string_pattern_mismatch":
        message = next((f"must be {words}" for mark, words in _PATTERNS if mark in message), message)
    return FieldError(path, message)
