"""Merges a refresh's edits into a namespace's memory: a ConfigMap with one note per key, which people edit
too.

An annotation holds the hash of each note as the refresh last wrote it. If a note no longer matches its hash,
or is gone, a person changed it, and the refresh leaves it alone.
"""

import json
import re
from collections import Counter
from datetime import datetime
from typing import Literal

from pydantic import ValidationError

from agentrota.api import formats, names
from agentrota.api.base import Json, Model, Time
from agentrota.api.run import Run
from agentrota.prompt import EDITS_FENCE, MAX_MEMORY_BYTES, MAX_NOTE_BYTES, MAX_NOTES, Note

ANNOTATION = f"{names.GROUP}/memory"
_KEPT_REPORTS = 20
_NO_EDITS = f"nothing changed: the result does not end with a {EDITS_FENCE} block that holds a JSON object"

_Fate = Literal[
    "added", "updated", "removed", "left as a person edited it", "refused as too large or malformed"
]


class _StoredNotes(Model):
    format: Literal[1] = 1
    refreshed_at: Time | None = None
    hashes: dict[str, str] = {}
    reports: dict[str, str] = {}


def _annotation(config_map: Json | None) -> str:
    annotations: dict[str, str] = (config_map or {}).get("metadata", {}).get("annotations") or {}
    return annotations.get(ANNOTATION, "{}")


def newer_format(config_map: Json | None) -> str | None:
    """Returns why no refresh may write the memory, if a later version has written it."""
    try:
        stored = json.loads(_annotation(config_map))
    except (ValueError, RecursionError):
        return None
    what = f'ConfigMap "{names.MEMORY_CONFIG_MAP}" cannot be refreshed: its annotation {ANNOTATION}'
    return formats.newer_format(what, stored, names.MEMORY_FORMAT)


def _stored_notes(config_map: Json | None) -> _StoredNotes:
    try:
        return _StoredNotes.model_validate_json(_annotation(config_map))
    except ValidationError:
        # Every note then counts as a person's, which loses nothing.
        return _StoredNotes()


def refreshed_at(config_map: Json | None) -> datetime | None:
    return _stored_notes(config_map).refreshed_at


def notes(config_map: Json | None) -> list[Note]:
    written = _stored_notes(config_map).hashes
    data: dict[str, str] = (config_map or {}).get("data") or {}
    return [Note(name, text, written.get(name) != names.short_hash(text)) for name, text in data.items()]


def is_news(run: Run, since: datetime | None) -> bool:
    """Whether a refresh should read this run: an agent worked in it, and it finished after `since`.

    A run that was given outside text is left out, since its result could carry that text into every session.
    """
    status = run.status
    if run.trigger.data:
        return False
    if status.progress.follow_on.remembered or (status.settings and status.settings.memory != "Read"):
        return False
    ended = status.completion_time
    return bool(status.progress.turn.ended) and ended is not None and (since is None or ended > since)


def merge(
    config_map: Json | None, namespace: str, result_text: str, identity: str, at: datetime
) -> tuple[Json, str]:
    """The ConfigMap to write, and a report. `at` is when the refresh began to read.

    An identity that was merged before changes nothing, and gets its report again.
    """
    config_map = config_map or {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": names.MEMORY_CONFIG_MAP, "namespace": namespace},
    }
    if message := newer_format(config_map):
        return config_map, f"nothing changed: {message}"
    stored, data = _stored_notes(config_map), dict(config_map.get("data") or {})
    if identity in stored.reports:
        return config_map, stored.reports[identity]
    if (edits := _edits(result_text)) is None:
        # The time stays, so that the next refresh reads these runs again.
        return config_map, _NO_EDITS
    written = dict(stored.hashes)
    # Removals first: they make room.
    in_order = sorted(edits.items(), key=lambda edit: edit[1] is not None)
    fates = Counter(_edit(data, written, _key(name, data), text) for name, text in in_order)
    report = _report(fates)
    deleted = [name for name in written if name not in data]
    stored = _StoredNotes(
        refreshed_at=max(at, stored.refreshed_at or at),
        hashes={name: mark for name, mark in written.items() if name not in deleted[:-MAX_NOTES]},
        reports=dict([*stored.reports.items(), (identity, report)][-_KEPT_REPORTS:]),
    )
    metadata = config_map["metadata"]
    annotations = {**(metadata.get("annotations") or {}), ANNOTATION: stored.model_dump_json()}
    return {**config_map, "metadata": {**metadata, "annotations": annotations}, "data": data}, report


def _edits(result: str) -> Json | None:
    fences = list(re.finditer(rf"(?im)^[ \t]*{EDITS_FENCE}\b", result))
    try:
        found = json.JSONDecoder(strict=False).raw_decode(result[fences[-1].end() :].lstrip())[0]
    except (IndexError, ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _key(name: str, data: dict[str, str]) -> str:
    """The note that the name means, or else a key that a ConfigMap accepts."""
    if name in data:
        return name
    key = re.sub(r"[^-._a-z0-9]+", "-", name.lower())[:63].strip("-.")
    return next((known for known in data if known.lower() == key), key)


def _edit(data: dict[str, str], written: dict[str, str], key: str, text: object) -> _Fate | None:
    before = data.get(key)
    if isinstance(text, str):
        text = text.strip().encode(errors="replace").decode() or None
    if text == before:
        return None
    if written.get(key) != (None if before is None else names.short_hash(before)):
        return "left as a person edited it"
    if text is None:
        del data[key], written[key]
        return "removed"
    if not key or not isinstance(text, str) or not _fits(data, key, text):
        return "refused as too large or malformed"
    data[key], written[key] = text, names.short_hash(text)
    return "added" if before is None else "updated"


def _fits(data: dict[str, str], key: str, text: str) -> bool:
    after = {**data, key: text}
    size = sum(len(f"{name}{note}".encode()) for name, note in after.items())
    return len(text.encode()) <= MAX_NOTE_BYTES and len(after) <= MAX_NOTES and size <= MAX_MEMORY_BYTES


def _report(fates: Counter[_Fate | None]) -> str:
    always: tuple[_Fate, ...] = ("added", "updated", "removed")
    others = [fate for fate in fates if fate and fate not in always]
    return ", ".join(f"{fates[fate]} {fate}" for fate in (*always, *others))
