"""What the form holds, as text, and the spec that it means."""

import copy
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from agentrota.api.base import Json
from agentrota.api.session import TYPES_WITH_COMMAND
from agentrota.console.form.fields import FIELDS, GROUPS, SWITCHES, FormField


@dataclass
class Row:
    kind: str
    origin: int | None = None
    """Its index in the spec that the form was opened on, whose hidden fields it keeps."""
    values: dict[str, str] = field(default_factory=dict)


@dataclass
class Draft:
    values: dict[str, str]
    rows: dict[str, list[Row]]

    @classmethod
    def of_spec(cls, spec: Json) -> Self:
        rows: dict[str, list[Row]] = {path: [] for path in GROUPS}
        for path, group in GROUPS.items():
            for index, item in enumerate(at(spec, path) or ()):
                kind = group.kind_of(item)
                rows[path].append(Row(kind, index, {f.path: shown(f, item) for f in group.kinds[kind]}))
        return cls({path: shown(each, spec) for path, each in FIELDS.items()}, rows)

    @classmethod
    def of_post(cls, posted: Mapping[str, list[str]]) -> Self:
        def typed(prefix: str, fields: Iterable[FormField]) -> dict[str, str]:
            return {
                f.path: f.control.as_posted(",".join(sorted(posted.get(prefix + f.path, ())))) for f in fields
            }

        rows: dict[str, list[Row]] = {path: [] for path in GROUPS}
        for path, group in GROUPS.items():
            for index, mark in enumerate(posted.get(path, ())):
                kind, _, origin = mark.partition(":")
                if kind in group.kinds:
                    values = typed(f"{path}.{index}.", group.kinds[kind])
                    rows[path].append(Row(kind, int(origin[:4]) if origin.isdecimal() else None, values))
        return cls(typed("", FIELDS.values()), rows)

    def drop_blank_rows(self) -> None:
        for rows in self.rows.values():
            rows[:] = [row for row in rows if any(text.strip() for text in row.values.values())]

    def fields(self) -> Iterator[tuple[str, FormField]]:
        """Each control's name, which is also its value's path in the spec."""
        yield from FIELDS.items()
        for path, rows in self.rows.items():
            for index, row in enumerate(rows):
                yield from ((f"{path}.{index}.{f.path}", f) for f in GROUPS[path].kinds[row.kind])

    def onto(self, base: Json) -> tuple[Json, dict[str, str]]:
        """`base` with the edits in it, and the errors of text that cannot be read."""
        spec = copy.deepcopy(base)
        errors: dict[str, str] = {}
        # The form hides the controls that do not apply, so what is left in them must not count.
        values = dict(self.values)
        if values["agent.type"] not in TYPES_WITH_COMMAND:
            values["agent.command"] = ""
        switches = {path: values.pop(path) for path in SWITCHES}
        hidden = tuple(f"{path}." for path, ticked in switches.items() if not ticked)
        values = {path: text for path, text in values.items() if not path.startswith(hidden)}
        _edit(spec, [FIELDS[path] for path in values], values, "", errors)
        for path, ticked in switches.items():
            put(spec, path, (at(spec, path) or {}) if ticked else None)
        for path, group in GROUPS.items():
            before = dict(enumerate(at(base, path) or ()))
            items: list[Json] = []
            for index, row in enumerate(self.rows[path]):
                item = {} if row.origin is None else copy.deepcopy(before.get(row.origin, {}))
                _edit(item, group.kinds[row.kind], row.values, f"{path}.{index}.", errors)
                if path == "repositories" and row.origin in before:
                    errors |= _left_from_other_host(before[row.origin], item, f"{path}.{index}.")
                items.append({row.kind: {}} | item if row.kind else item)
            if items != list(before.values()):
                put(spec, path, items or None)
        return spec, errors


def _left_from_other_host(before: Json, after: Json, prefix: str) -> dict[str, str]:
    """A repository that moved to another host must not send its credential to the old host's API."""
    old, new = (re.sub(r"^(\w+://)?([^/@]*@)?|[:/].*", "", each.get("url", "")) for each in (before, after))
    if (
        old != new
        and "apiURL" in after
        and after["apiURL"] == before.get("apiURL")
        and new not in after["apiURL"]
    ):
        return {
            f"{prefix}apiURL": f"This was for {old}. Change or empty it, and check the product beside it."
        }
    return {}


def _edit(
    target: Json, fields: Iterable[FormField], values: Mapping[str, str], prefix: str, errors: dict[str, str]
) -> None:
    for each in fields:
        text = values.get(each.path, "")
        # Showing a value can lose something (a line break in a label), so only edited text is read back.
        if text == shown(each, target):
            continue
        try:
            put(target, each.path, each.control.read(text) if text.strip() else None)
        except ValueError as error:
            errors[prefix + each.path] = str(error)


def shown(each: FormField, source: Json) -> str:
    value = at(source, each.path)
    return "" if value is None else each.control.as_posted(each.control.show(value))


def at(source: Any, path: str) -> Any:
    for key in path.split("."):
        source = source.get(key) if isinstance(source, dict) else None
    return source


def put(target: Json, path: str, value: Any) -> None:
    """None removes the value, and the parents that this leaves empty."""
    key, _, rest = path.partition(".")
    if not rest:
        if value is None:
            target.pop(key, None)
        else:
            target[key] = value
    elif value is not None or at(target, path) is not None:
        put(target.setdefault(key, {}), rest, value)
        if not target[key]:
            del target[key]
