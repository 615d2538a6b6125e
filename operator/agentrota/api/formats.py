"""Detects stored data that this version cannot read, such as what a later version left before a rollback.

Writing such data back would drop the parts that this version does not know, so it is left untouched.
"""

import contextlib
from typing import TypeVar, get_args

from pydantic import ValidationError

from agentrota.api import names
from agentrota.api.base import Json, explain
from agentrota.api.phases import Phase
from agentrota.api.run import Run
from agentrota.api.run_trigger import Trigger

UNREADABLE = "Unreadable"
_UPGRADE = "Upgrade agentrota to the version that wrote it."

R = TypeVar("R", bound=Run)


class Unreadable(Exception):
    """The message names the object, the cause and the fix."""


def newer_format(what: str, stored: object, newest: int) -> str | None:
    """Returns a message if the field `format` of `stored` is newer than `newest`."""
    found = stored.get("format") if isinstance(stored, dict) else None
    if not isinstance(found, int) or found <= newest:
        return None
    return f"{what} has format {found}, and this version reads up to {newest}. {_UPGRADE}"


def newer_ledger(automation: Json) -> str | None:
    what = f'Automation "{automation["metadata"]["name"]}" cannot be read: status.ledger'
    return newer_format(what, automation.get("status", {}).get("ledger"), names.LEDGER_FORMAT)


def read_run(manifest: Json) -> Run:
    return read_run_as(Run, manifest)


def read_run_as(model: type[R], manifest: Json) -> R:
    """Raises Unreadable for a run that is invalid or has a newer format."""
    what = f'Run "{manifest["metadata"]["name"]}" cannot be read:'
    progress = manifest.get("status", {}).get("progress")
    if message := newer_format(f"{what} status.progress", progress, names.PROGRESS_FORMAT):
        raise Unreadable(message)
    try:
        return model.model_validate(manifest)
    except ValidationError as error:
        raise Unreadable(
            f"{what} {explain(error)}. If a later version of agentrota wrote it, upgrade to that version. "
            "Otherwise delete the run."
        ) from None


def readable_part(manifest: Json, message: str) -> Json:
    """A valid manifest with as much of an unreadable run as listings and admission need. Never store it."""
    spec, stored = manifest["spec"], manifest.get("status", {})
    known = {key: spec[key] for key in ("automationRef", "owner") if key in spec}
    with contextlib.suppress(ValidationError):
        known["trigger"] = Trigger.model_validate(spec.get("trigger", {})).written()
    # A phase that this version does not know counts as open.
    phase = stored.get("phase", "Pending")
    status = {"phase": phase if phase in get_args(Phase) else "Waiting", "reason": UNREADABLE}
    return {"metadata": manifest["metadata"], "spec": known, "status": status | {"message": message}}
