import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from agentrota.api import embedded
from agentrota.api.base import Json
from agentrota.api.embedded import FieldError
from agentrota.api.text import counted
from agentrota.cli import manifest_warnings, manifests, options, spec_errors, yaml_hints
from agentrota.cli.manifest_limits import MAX_FILE_BYTES, ManifestError
from agentrota.cli.terminal import Failure, one_line, show, show_data, warn

# For each object. A mistake that repeats is clear from its first few.
_MAX_SHOWN = 20

_Found = TypeVar("_Found")


@dataclass
class _Notes:
    """The errors or the warnings: how many there are, and those that are shown."""

    noun: str
    count: int = 0
    shown: list[Json] = field(default_factory=list)

    def add(self, where: Json, found: Sequence[_Found], describe: Callable[[_Found], Json]) -> None:
        self.count += len(found)
        self.shown += (where | describe(each) for each in found[:_MAX_SHOWN])
        if (more := len(found) - _MAX_SHOWN) > 0:
            message = f"And {counted(more, f'more {self.noun}')}."
            self.shown.append(where | {"line": None, "message": message})


def command(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Files, folders, or - for standard input.")
    ],
    output: options.Output = None,
) -> None:
    """Check manifests, with no cluster. Other kinds are ignored."""
    checked = 0
    errors, warnings = _Notes("error"), _Notes("warning")
    for path in _files(paths):
        try:
            documents = manifests.read(_content(path))
        except ManifestError as error:
            errors.add({"file": str(path)}, [error], lambda each: {"line": each.line, "message": str(each)})
            continue
        checked += sum(_check(document, str(path), errors, warnings) for document in documents)
    if output:
        show_data({"checked": checked, "errors": errors.shown, "warnings": warnings.shown}, output)
    else:
        for each in warnings.shown:
            warn(_line(each))
        for each in errors.shown:
            show(_line(each))
    if errors.count:
        raise Failure(f"Found {counted(errors.count, 'error')}.")
    if not checked:
        warn("There is no Automation or AutomationRun in this input.")
    if not output:
        show(f"Checked {counted(checked, 'object')}: no errors.")


def _check(document: manifests.Document, file: str, errors: _Notes, warnings: _Notes) -> int:
    """Returns how many of our objects the document holds."""
    objects = dict(spec_errors.ours(document.data))
    # A second `kind` can hide one of our objects behind another kind's.
    duplicates = [
        each
        for each in document.duplicates
        if each.path == ("kind",) or any(each.path[:length] in objects for length in range(len(each.path)))
    ]
    if joined := next((each for each in duplicates if each.path == ("kind",)), None):
        # Its other keys are repeated too, and the first of them is where the separator belongs.
        duplicates = [next(each for each in document.duplicates if len(each.path) == 1)]
    errors.add({"file": file}, duplicates, partial(_duplicate_note, joined=bool(joined)))
    for place, manifest in objects.items():
        where = {"file": file, "object": _title(manifest)}
        errors.add(where, spec_errors.problems(manifest), partial(_error_note, document, place))
        doubts = list(manifest_warnings.warnings(document, place, manifest))
        warnings.add(where, doubts, partial(_note, document, place))
    return len(objects)


def _duplicate_note(duplicate: manifests.Duplicate, *, joined: bool) -> Json:
    first = f" (first on line {duplicate.first_line})" if duplicate.first_line else ""
    fix = "put a line with --- between two manifests" if joined else "delete or merge one"
    problem = FieldError(duplicate.path, f"is a duplicate key{first}, and kubectl keeps only the last; {fix}")
    return {"line": duplicate.line, "field": problem.field, "message": problem.message}


def _note(document: manifests.Document, place: embedded.Path, problem: FieldError) -> Json:
    return {"line": document.line(place + problem.path), "field": problem.field, "message": problem.message}


def _error_note(document: manifests.Document, place: embedded.Path, problem: FieldError) -> Json:
    if hint := yaml_hints.odd_space(document.unquoted_text(place + problem.path)):
        problem = problem._replace(message=f"{problem.message.removesuffix('.')}. {hint}")
    return _note(document, place, problem)


def _line(note: Json) -> str:
    location = f"{note['file']}:{note['line']}" if note["line"] else note["file"]
    return one_line(
        ": ".join(filter(None, (location, note.get("object"), note.get("field"), note["message"]))), 2000
    )


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if str(path) != "-" and path.is_dir():
            inside = (each for each in sorted(path.rglob("*")) if each.is_file())
            yield from (each for each in inside if each.suffix.lower() in (".yaml", ".yml", ".json"))
        else:
            yield path


def _content(path: Path) -> bytes:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise ManifestError(f"Cannot be read: {getattr(error, 'strerror', error)}.") from None


def _title(manifest: Json) -> str:
    metadata = manifest.get("metadata")
    name = metadata.get("name") or metadata.get("generateName") if isinstance(metadata, dict) else None
    return f"{manifest.get('kind', 'Object')} {name or '(no name)'}"
