"""The fields of a spec that an MCP client may set.

A model can be talked into anything, so none of them chooses a Secret or where one is sent. Those fields are
only ever copied, together, from a spec that a person wrote.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from agentrota.actions import ActionError
from agentrota.api.base import Duration, Json, Model, Name, Text
from agentrota.api.session import Effort
from agentrota.api.triggers import BoardConditions, Column, EventConditions, EventType

# The fields that are an Automation's own. The others can be copied from another Automation with `like`.
_OWN = ("prompt", "inputs", "schedule", "gracePeriod", "suspend", "triggers", "owner")


class _Strict(Model):
    model_config = ConfigDict(extra="forbid")


class When(EventConditions, _Strict):
    pass


class WhenCard(BoardConditions, _Strict):
    pass


class EventEdits(_Strict):
    types: Annotated[list[EventType], Field(min_length=1, max_length=64)]
    """Events of one source, for which this Automation or `like` already has a trigger."""
    when: When | None = None
    """A condition that is left out stays. An empty list lifts one."""
    cooldown: Duration | None = None


class Board(_Strict):
    board: Text | None = None
    """One of the boards of this Automation or of `like`, as owner/number. Default: the first."""
    column: Column
    when: WhenCard | None = None
    """A condition that is left out stays. An empty list lifts one."""


class Files(_Strict):
    repository: Text | None = None
    """The folder name of one of its repositories. Default: the first."""
    paths: Annotated[list[Text], Field(min_length=1, max_length=100)]
    """Globs, such as docs/**."""


class TriggerEdits(_Strict):
    """A list replaces the present one, and an empty list removes it. What is left out stays."""

    webhook: bool | None = None
    """Whether it has a secret URL, which automation_rotate then makes."""
    events: Annotated[list[EventEdits], Field(max_length=20)] | None = None
    boards: Annotated[list[Board], Field(max_length=10)] | None = None
    files: Annotated[list[Files], Field(max_length=10)] | None = None
    after: Annotated[list[Name], Field(max_length=20)] | None = None
    """Automations whose success starts this one."""


@dataclass(frozen=True)
class AutomationEdit:
    """None leaves a field as it is, and an empty text removes it."""

    prompt: str | None = None
    schedule: str | None = None
    time_zone: str | None = None
    triggers: TriggerEdits | None = None
    model: str | None = None
    effort: Effort | Literal[""] | None = None
    owner: str | None = None


def edited(spec: Json, edit: AutomationEdit, like: Json | None = None) -> Json:
    known = [each.get("triggers", {}) for each in (like or {}, spec)]
    if like is not None:
        # Its schedule keeps its meaning, and there is one memory refresh to a namespace.
        own = {key: spec[key] for key in (*_OWN, "timeZone") if key in spec}
        spec = {key: value for key, value in like.items() if key not in _OWN} | own
        if spec.get("memory") == "Refresh":
            del spec["memory"]
    spec = copy.deepcopy(spec)
    if edit.prompt is not None:
        spec["prompt"] = edit.prompt
    for key, value in (("schedule", edit.schedule), ("timeZone", edit.time_zone), ("owner", edit.owner)):
        _set(spec, key, value and value.strip())
    if edit.model is not None or edit.effort is not None:
        agent = spec.get("agent", {})
        _set(agent, "model", edit.model and edit.model.strip())
        _set(agent, "effort", edit.effort)
        _set(spec, "agent", agent)
    if edit.triggers is not None:
        _set(spec, "triggers", _triggers(spec.get("triggers", {}), edit.triggers, known))
    return spec


def _set(target: Json, key: str, value: object) -> None:
    if value:
        target[key] = value
    elif value is not None:
        target.pop(key, None)


def _triggers(present: Json, wanted: TriggerEdits, known: list[Json]) -> Json:
    events, boards, files = (
        [rule for each in known for rule in each.get(kind, ())] for kind in ("events", "boards", "files")
    )
    first = boards[0]["board"] if boards else ""
    if wanted.webhook:
        present.setdefault("webhook", {})
    elif wanted.webhook is not None:
        present.pop("webhook", None)
    _set(present, "events", wanted.events and [_events(each, events) for each in wanted.events])
    _set(present, "boards", wanted.boards and [_board(each, boards, first) for each in wanted.boards])
    _set(present, "files", wanted.files and [_files(each, files) for each in wanted.files])
    _set(present, "after", wanted.after and [{"automation": name} for name in wanted.after])
    return present


def _sources(types: list[str] | list[EventType]) -> set[str]:
    return {each.partition(".")[0] for each in types}


def _events(wanted: EventEdits, known: list[Json]) -> Json:
    sources = _sources(wanted.types)
    fitting = [rule for rule in known if sources <= _sources(rule["types"])]
    if not fitting:
        raise ActionError(
            f"Events from {' and '.join(sorted(sources))} need a Secret, which cannot be chosen here. "
            "Name as `like` an Automation that has such a trigger, and give each source an entry of its own."
        )
    types = {*wanted.types}
    rule = _closest(known, fitting, lambda rule: (len(types & {*rule["types"]}), types == {*rule["types"]}))
    return _merged(rule, wanted)


def _board(wanted: Board, known: list[Json], first: str) -> Json:
    fitting = [rule for rule in known if _same(rule["board"], wanted.board or first)]
    if not fitting:
        raise ActionError(
            "A board needs a token, which cannot be chosen here. "
            "Name as `like` an Automation that watches it."
        )
    rule = _closest(known, fitting, lambda rule: (_same(rule["column"], wanted.column),))
    return _merged(rule, wanted) | {"board": rule["board"]}


def _files(wanted: Files, known: list[Json]) -> Json:
    fitting = [rule for rule in known if rule.get("repository") == wanted.repository]
    if not fitting:
        return wanted.written()
    return _merged(_closest(known, fitting, lambda rule: (len({*rule["paths"]} & {*wanted.paths}),)), wanted)


def _same(one: str, other: str) -> bool:
    return one.strip().lower() == other.strip().lower()


def _closest(known: list[Json], fitting: list[Json], likeness: Callable[[Json], tuple[int, ...]]) -> Json:
    """It goes to the end of `known`, so that rules which are equally close are taken in turn."""
    rule = max(fitting, key=likeness)
    known.remove(rule)
    known.append(rule)
    return rule


def _merged(rule: Json, wanted: Model) -> Json:
    """Conditions that are left out stay, so that an edit cannot open a trigger to more people by accident."""
    written = wanted.written()
    if "when" in written:
        written["when"] = rule.get("when", {}) | written["when"]
    return rule | written
