"""Creating and changing an Automation. A spec is stored as it was written, without defaults."""

import copy
from collections.abc import Callable
from itertools import islice

import yaml
from pydantic import ValidationError

from agentrota import schedule
from agentrota.actions.errors import ActionError, action
from agentrota.actions.get import get_automation
from agentrota.actions.objects import (
    Changed,
    StoredAutomation,
    as_automation,
    change,
    gitops_warning,
    plain_name,
    put,
    refuse_built_in,
)
from agentrota.api import names
from agentrota.api.automation import AutomationSpec, Defaults
from agentrota.api.base import Json, explain
from agentrota.api.embedded import field_errors
from agentrota.clients.kube import ApiError, Client, Kind
from agentrota.rules.automation.chains import follows_itself
from agentrota.rules.automation.secret_access import ONLY_FOR, session_refusal
from agentrota.rules.run.settings import resolve, spec_problem
from agentrota.schedule import zones

_NOT_EXPORTED = (names.WEBHOOK_HASH, names.RUN_REQUESTED, "kubectl.kubernetes.io/last-applied-configuration")
RESTRICTED = {"secretAccess": "Restricted"}
_NOW_RESTRICTED = (
    "You may not read Secrets, so it was saved with secretAccess: Restricted. "
    f"Each of its Secrets needs the annotation {ONLY_FOR}."
)


def checked_spec(name: str, written: Json, defaults: Defaults | None = None) -> Json:
    """The spec to store, with its zone in the zone's own letter case.

    Without the install's `defaults` the agent's settings are not judged, since those may complete them.
    """
    try:
        if isinstance(zone := written.get("timeZone"), str):
            written = {**written, "timeZone": zones.load(zone).key}
        spec = AutomationSpec.model_validate(written, extra="forbid", by_name=False)
        if spec.schedule is not None:
            schedule.parse(spec.schedule, spec.time_zone)
    except ValidationError as error:
        raise ActionError(explain(error, "spec"), 422) from None
    except schedule.ScheduleError as error:
        raise ActionError(str(error), 422) from None
    if errors := list(islice(field_errors(written), 3)):
        raise ActionError(" ".join(map(str, errors)), 422)
    resolved = resolve(spec, defaults) if defaults else spec
    if problem := spec_problem(resolved, with_agent=defaults is not None) or follows_itself(name, spec):
        raise ActionError(problem.message, 422)
    return written


def _manifest(namespace: str, name: str, spec: Json) -> Json:
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": names.API_VERSION, "kind": "Automation", "metadata": metadata, "spec": spec}


async def _restriction_may_help(client: Client, namespace: str, name: str, spec: Json) -> bool:
    """Whether a forbidden Automation is worth trying again with secretAccess: Restricted.

    The chart's policy asks that of a caller who names a Secret and may not read it. It does not help if the
    session gets a Secret. The install's defaults can give it one, and then a bare Automation is refused too.
    """
    if session_refusal(AutomationSpec.model_validate(spec | RESTRICTED)):
        return False
    bare = _manifest(namespace, name, {"prompt": "Nothing.", "owner": spec.get("owner")})
    try:
        await client.create(Kind.AUTOMATION, bare, dry_run=True)
    except ApiError as error:
        return error.reason == "AlreadyExists"
    return True


@action
async def create_automation(
    client: Client, namespace: str, name: str, spec: Json, defaults: Defaults | None = None
) -> Changed:
    name = plain_name(name)
    spec, warning = checked_spec(name, spec, defaults), None
    try:
        created = await client.create_once(Kind.AUTOMATION, _manifest(namespace, name, spec))
    except ApiError as error:
        if error.status != 403 or not await _restriction_may_help(client, namespace, name, spec):
            raise
        created = await client.create_once(Kind.AUTOMATION, _manifest(namespace, name, spec | RESTRICTED))
        warning = _NOW_RESTRICTED
    if created is None:
        raise ActionError(
            f'Automation "{name}" exists already. Change that one, or choose another name.', 409
        )
    return Changed(as_automation(created), warning)


@action
async def update_automation(
    client: Client,
    namespace: str,
    name: str,
    edit: Callable[[Json], Json],
    defaults: Defaults | None = None,
    *,
    generation: int | None = None,
) -> Changed:
    """`edit` gets a copy of the stored spec and returns the new one.

    With the `generation` that a form was filled in from, a change by someone else since then is refused.
    """

    def steps(current: Json) -> list[Json]:
        automation = as_automation(current)
        refuse_built_in(automation, "edited")
        if generation not in (None, automation.metadata.generation):
            raise ActionError(
                f'Someone changed Automation "{automation.metadata.name}" meanwhile. '
                "Open it again and repeat your change.",
                409,
            )
        spec = checked_spec(automation.metadata.name, edit(copy.deepcopy(current["spec"])), defaults)
        return [] if spec == current["spec"] else [put("/spec", spec)]

    before = await get_automation(client, namespace, name)
    after = as_automation(await change(client, Kind.AUTOMATION, before.metadata, steps))
    return Changed(after, gitops_warning(after))


class _Readable(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # kubectl, unlike PyYAML, also reads y, n and 1e3 as something other than text.
        doubtful = data.lower() in ("y", "n") or data[:1] in set("0123456789+-.")
        style = "|" if "\n" in data else '"' if doubtful else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Readable.add_representer(str, _Readable.represent_str)


def export(automation: StoredAutomation) -> str:
    """The YAML to keep in Git."""
    metadata = automation.metadata
    manifest = _manifest(metadata.namespace, metadata.name, automation.manifest["spec"])
    annotations = {key: value for key, value in metadata.annotations.items() if key not in _NOT_EXPORTED}
    kept = {"labels": metadata.labels, "annotations": annotations}
    manifest["metadata"] |= {key: value for key, value in kept.items() if value}
    return as_yaml(manifest)


def as_yaml(data: Json) -> str:
    return yaml.dump(data, Dumper=_Readable, sort_keys=False, allow_unicode=True, width=110)
