"""The base class of every model, which is camelCase on the wire, and the small types that recur.

A field's docstring becomes its text in `kubectl explain`. Defaults stay out of the CRD, so that the API
server never adds to what a GitOps tool applied, and the chart's `defaults` can still take effect.
"""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

import durationpy
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, PlainSerializer, ValidationError
from pydantic.alias_generators import to_camel

from agentrota import api

Json = dict[str, Any]

_INITIALISMS = {"Url": "URL", "Urls": "URLs", "Usd": "USD", "Id": "ID", "Uid": "UID"}


def wire_name(field: str) -> str:
    name = to_camel(field)
    for spelled, initialism in _INITIALISMS.items():
        if name.endswith(spelled):
            return name.removesuffix(spelled) + initialism
    return name


M = TypeVar("M")


class FieldsOf(Generic[M]):
    """The type of `**changes` whose keywords are fields of the model M. hack/mypy_plugin.py checks them."""


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=wire_name,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=api.read_field_docs,
        hide_input_in_errors=True,
        defer_build=True,
    )

    def dump(self) -> Json:
        """Returns the object as JSON, in the form that the API server stores."""
        return self.model_dump(mode="json", exclude_none=True)

    def written(self) -> Json:
        """Returns only the fields that were set explicitly, without the defaults."""
        return self.model_dump(mode="json", exclude_none=True, exclude_unset=True)

    def but(self, **changes: FieldsOf[Self]) -> Self:
        """A copy with these fields replaced."""
        return self.model_copy(update=changes)


def rule(expression: str, message: str) -> Json:
    """Returns a CEL validation rule for the CRD.

    A pydantic validator beside it checks the same without a cluster.
    """
    return {"rule": expression, "message": message}


def rules(*each: Json) -> Json:
    return {"x-kubernetes-validations": list(each)}


def explain(error: ValidationError, root: str = "") -> str:
    """Describes the first few validation errors, each after the path of its field."""
    problems = []
    for problem in error.errors()[:3]:
        path = root + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        problems.append(f"{path.lstrip('.')}: {problem['msg'].removeprefix('Value error, ')}")
    return "; ".join(problems)


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def now() -> datetime:
    return datetime.now(UTC)


def duration(text: str) -> timedelta:
    span: timedelta = durationpy.from_str("".join(text.lower().split()))
    return span


def duration_text(span: timedelta) -> str:
    seconds = round(span.total_seconds())
    return str(durationpy.to_str(timedelta(seconds=seconds))) if seconds > 0 else "0s"


Time = Annotated[AwareDatetime, PlainSerializer(stamp, when_used="json")]
# A capital M could mean months, so it is refused.
Duration = Annotated[
    str, Field(max_length=32, pattern=r"^ *(0|([0-9]{1,5}(\.[0-9]{1,3})? *[smhdSHD] *)+) *$")
]
Name = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
Text = Annotated[str, Field(min_length=1, max_length=256)]
WebAddress = Annotated[str, Field(max_length=2048, pattern=r"^https?://[^\s/@?#]+(/[^\s#]*)?$")]
BranchName = Annotated[str, Field(max_length=255, pattern=r"^[^\s~^:?*\\-][^\s~^:?*\\]*$")]
Digest = Annotated[str, Field(max_length=71, pattern=r"^sha256:[0-9a-f]{64}$")]
Open = Annotated[Json, Field(json_schema_extra={"x-kubernetes-preserve-unknown-fields": True})]

# For a large object with one writer. Otherwise the API server lists each of its fields in managedFields,
# which costs room in etcd and CPU in every write.
ATOMIC: Json = {"x-kubernetes-map-type": "atomic"}


class SecretRef(Model):
    name: Name
    """A Secret in the same namespace."""
    key: Annotated[str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")] = "token"
    """The key that holds the value. Default: token."""


class Reference(Model):
    name: Name
    """The name of an object in the same namespace."""


class Condition(Model):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """The cause, in one word."""
    message: str = ""
    """The cause and the fix."""
    last_transition_time: Time
    """When the status last changed."""
    observed_generation: int | None = None
    """The generation that the condition describes."""


Conditions = Annotated[
    list[Condition],
    Field(json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}),
]


def condition(conditions: list[Condition], kind: str) -> Condition | None:
    return next((each for each in conditions if each.type == kind), None)


class Metadata(Model):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: Time = Field(default_factory=now)
    deletion_timestamp: Time | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    owner_references: list[Json] = Field(default_factory=list)
