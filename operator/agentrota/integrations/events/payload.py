"""Reads values from an outside service's JSON.

Whatever is missing, null or of another type reads as empty.
"""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import parse_qs

from agentrota.integrations.events.event import DeliveryError


@dataclass(frozen=True)
class Payload:
    value: object

    @classmethod
    def parse(cls, body: bytes | str) -> "Payload":
        try:
            value = json.loads(body)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise DeliveryError("The body is not a JSON object.")
        return cls(value)

    @classmethod
    def parse_json_or_form(cls, body: bytes) -> "Payload":
        # Told by the body, since curl labels JSON as a form unless it is told otherwise.
        form = parse_qs(body.decode(errors="replace")) if body.startswith(b"payload=") else {}
        return cls.parse(form.get("payload", [body])[0])

    def __getitem__(self, path: str) -> "Payload":
        value = self.value
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return Payload(value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def has(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def text(self, *paths: str) -> str:
        """The first of these that has a value."""
        values = (self[path].value for path in paths)
        return next((str(value) for value in values if type(value) in (str, int) and value != ""), "")

    def texts(self, *paths: str) -> tuple[str, ...]:
        """All of these that have a value."""
        return tuple(filter(None, map(self.text, paths)))

    def number(self, path: str) -> int | None:
        value = self[path].value
        return value if type(value) is int and 0 <= value < 2**63 else None

    def time(self, *paths: str) -> datetime | None:
        try:
            moment = datetime.fromisoformat(self.text(*paths))
        except ValueError:
            return None
        return moment if moment.tzinfo else None

    def items(self, path: str) -> list["Payload"]:
        value = self[path].value
        return [Payload(item) for item in value] if isinstance(value, list) else []

    def names(self, path: str) -> tuple[str, ...]:
        return tuple(name for item in self.items(path) if (name := item.text("name")))


def fingerprint(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()
