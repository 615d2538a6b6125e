"""The form for a new or an existing Automation. Each button posts it whole, so nothing typed is lost."""

import json
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import TypeAdapter, ValidationError

from agentrota import actions, schedule
from agentrota.actions.errors import in_plain_words
from agentrota.actions.models import list_models
from agentrota.actions.objects import as_automation, gitops_warning, refuse_built_in
from agentrota.actions.save import RESTRICTED, as_yaml
from agentrota.actions.webhook import first_webhook
from agentrota.api.base import Json, explain, now
from agentrota.api.session import Agent
from agentrota.console.authenticated_request import Authenticated, AuthenticatedRequest
from agentrota.console.form import errors as form_errors
from agentrota.console.form import examples
from agentrota.console.form.draft import Draft, Row, at
from agentrota.console.form.fields import FIELDS, GROUPS, NAME, NAMESPACE, WEBHOOK
from agentrota.console.form.merge import merge
from agentrota.console.pages import automation as automation_page
from agentrota.console.scope import chosen_namespace
from agentrota.schedule import zones

router = APIRouter()

_ZONES = sorted(files("tzdata").joinpath("zones").read_text().split())
_CARRIED = TypeAdapter(tuple[Json, Json | None])


@dataclass
class Form:
    page: AuthenticatedRequest
    new: bool
    namespace: str
    name: str
    base: Json
    """The spec that the form was opened on."""
    draft: Draft
    errors: dict[str, str] = field(default_factory=dict)
    warning: str | None = None
    uid: str | None = None
    """Of the Automation that the form was opened on."""
    against: Json | None = None
    """After an edit conflict: the stored spec that the user was told about. `base` has their edits."""
    other_settings: str = ""
    """As YAML, the part of an example that the form has no controls for."""

    @property
    def stored(self) -> Json:
        return self.against or self.base

    def render(self, status: int = 200, **shown: Any) -> Response:
        presets = {
            "Hourly": "every hour",
            "Daily": "daily at 9:00",
            "Weekdays": "weekdays at 9:00",
            "Weekly": "every Monday at 9:00",
            "Once": "TOMORROW 09:00",  # The script fills in the date, in the form's time zone.
            "No schedule": "",
        }
        controls = ["name", "namespace", *(name for name, _ in self.draft.fields()), "otherSettings"]
        first_error = next((name for name in controls if name in self.errors), "") if self.errors else None
        values = {"FIELDS": FIELDS, "GROUPS": GROUPS, "NAME": NAME, "NAMESPACE": NAMESPACE} | vars(self)
        values |= {"base": json.dumps([self.base, self.against]), "presets": presets, "zones": _ZONES}
        values |= {
            "focus": first_error,
            "yaml": None,
            "models": [],
            "no_models": None,
            "examples": examples.examples(),
        }
        return self.page.render("editor", status, **values | shown)


@router.get("/new")
async def show_new(page: Authenticated) -> Response:
    namespace = await chosen_namespace(page)
    rights = await page.rights(namespace, "create")
    if namespace and "create" not in rights.allowed:
        raise actions.ActionError(
            f'You may not create Automations in namespace "{namespace}". '
            "Ask an administrator for the role agentrota-member.",
            403,
        )
    name = page.query("example")
    if example := examples.examples().get(name):
        draft, rest = examples.split(example.spec)
    else:
        name, draft, rest = "", Draft.of_spec({"changes": {"whenPending": "Replace"}}), {}
        draft.rows["repositories"].append(Row(""))
    if "manage" not in rights.allowed:
        draft.values["owner"] = page.user
    form = Form(page, True, namespace or "", name, {}, draft, other_settings=as_yaml(rest) if rest else "")
    return form.render(focus="name")


@router.get("/automations/{namespace}/{name}/edit")
async def show_existing(page: Authenticated, namespace: str, name: str) -> Response:
    automation = await actions.get_automation(page.client, namespace, name)
    refuse_built_in(automation, "edited")
    if "edit" not in (await page.rights(namespace, "edit")).over(automation.spec.owner):
        raise actions.ActionError(
            f"You may not change Automation {page.subject}. Its page shows its settings as YAML. "
            "Ask its owner, or ask an administrator for the role agentrota-manager.",
            403,
        )
    spec = automation.manifest["spec"]
    return Form(
        page,
        False,
        namespace,
        name,
        spec,
        Draft.of_spec(spec),
        warning=gitops_warning(automation),
        uid=automation.metadata.uid,
    ).render()


@router.post("/new")
async def post_new(page: Authenticated) -> Response:
    namespace, name = (page.field(each).strip().lower() for each in ("namespace", "name"))
    page.scope = page.query("namespace") or None
    draft = Draft.of_post(page.posted)
    return await _act(
        Form(page, True, namespace, name, {}, draft, other_settings=page.field("otherSettings"))
    )


@router.post("/automations/{namespace}/{name}/edit")
async def post_existing(page: Authenticated, namespace: str, name: str) -> Response:
    draft = Draft.of_post(page.posted)
    try:
        base, against = _CARRIED.validate_json(page.field("base"))
        draft.onto(base)
    except (ValueError, TypeError, AttributeError):
        raise HTTPException(400, "The form is damaged. Open it again.") from None
    return await _act(
        Form(page, False, namespace, name, base, draft, against=against, uid=page.field("shownUID"))
    )


@router.get("/schedule")
async def preview_schedule(page: Authenticated) -> Response:
    description, times, problem = None, [], None
    try:
        zone = zones.load(page.query("timeZone"))
        if typed := page.query("schedule"):
            namespace, name = (page.query(each).strip().lower() for each in ("namespace", "name"))
            parsed = schedule.parse(typed, zone.key, namespace=namespace, name=name)
            description = parsed.description
            times = [f"{due.astimezone(zone):%a %d %b %Y, %H:%M}" for due in parsed.upcoming(now(), 3)]
    except schedule.ScheduleError as error:
        problem = str(error)
    return page.render("schedule", description=description, times=times, problem=problem)


async def _act(form: Form) -> Response:
    page, rows = form.page, form.draft.rows
    path, _, kind = page.field("add").partition(":")
    if path in GROUPS and kind in GROUPS[path].kinds:
        rows[path].append(Row(kind))
        return form.render(focus=f"{path}.{len(rows[path]) - 1}.{GROUPS[path].kinds[kind][0].path}")
    path, _, index = page.field("remove").rpartition(".")
    if path in GROUPS:
        rows[path] = [row for number, row in enumerate(rows[path]) if str(number) != index]
        return form.render(focus=path)
    if page.field("do") == "models":
        return await _with_models(form)
    if page.field("do") == "show":
        return form.render()

    form.draft.drop_blank_rows()
    spec, unread = form.draft.onto(form.base)
    try:
        spec = examples.joined(spec, examples.read_yaml(form.other_settings))
    except ValueError as error:
        unread["otherSettings"] = str(error)
    form.errors = form_errors.spec_errors(form.draft, spec, form.base, now()) | unread
    if form.new:
        form.errors |= form_errors.name_errors(form.name, form.namespace)
    if form.errors:
        return form.render(422)
    try:
        if page.field("do") == "yaml":
            return await _with_yaml(form, spec)
        return await (_create if form.new else _update)(form, spec)
    except actions.ActionError as error:
        if error.status == 401:
            raise
        beside = {409: "name", 404: "namespace"}.get(error.status, "") if form.new else ""
        form.errors = form.errors or {beside: error.message}
        return form.render(error.status)


async def _with_yaml(form: Form, spec: Json) -> Response:
    metadata = {"name": form.name, "namespace": form.namespace}
    if not form.new:
        metadata = (await actions.get_automation(form.page.client, form.namespace, form.name)).manifest[
            "metadata"
        ]
    return form.render(yaml=actions.export(as_automation({"metadata": metadata, "spec": spec})))


async def _create(form: Form, spec: Json) -> Response:
    client = form.page.client
    try:
        changed = await actions.create_automation(
            client, form.namespace, form.name, spec, form.page.install.defaults
        )
    except actions.ActionError as error:
        if error.status != 409:
            raise
        # The same form may have been sent before, and its answer lost.
        existing = await actions.get_automation(client, form.namespace, form.name)
        if existing.manifest["spec"] not in (spec, spec | RESTRICTED):
            raise
        return await _saved(form, "Already created", actions.Changed(existing))
    return await _saved(form, "Created", changed)


async def _update(form: Form, mine: Json) -> Response:
    def edit(theirs: Json) -> Json:
        merged, conflicts = merge(form.stored, mine, theirs)
        if conflicts:
            # The form goes on from their version, so saving again is a choice to replace it.
            form.draft = Draft.of_spec(merged)
            form.base, form.against = merged, theirs
            form.errors = form_errors.conflict_errors(form.draft, conflicts)
            raise actions.ActionError("Someone changed the same field.", 409)
        return dict(merged)

    await automation_page.require_shown(form.page, form.namespace, form.name)
    changed = await actions.update_automation(
        form.page.client, form.namespace, form.name, edit, form.page.install.defaults
    )
    return await _saved(form, "Saved", changed)


async def _saved(form: Form, done: str, changed: actions.Changed) -> Response:
    webhook = changed.automation.spec.triggers.webhook
    had_own_url = at(form.stored, WEBHOOK) is not None and not at(form.stored, f"{WEBHOOK}.secretRef")
    if webhook and not webhook.secret_ref and not had_own_url:
        # The form may be older than a URL that someone has been given, so saving never replaces one.
        try:
            if first := await first_webhook(form.page.client, form.namespace, form.name):
                return automation_page.show_webhook(form.page, form.namespace, form.name, first)
            note = (
                "Its webhook already has a URL, which keeps working. If nobody has it, press New webhook URL."
            )
        except actions.ActionError as error:
            note = f"Its webhook has no URL yet: {error.message}"
        changed = actions.Changed(changed.automation, f"{note} {changed.warning or ''}")
    return automation_page.report(form.page, done, changed)


async def _with_models(form: Form) -> Response:
    page = form.page
    typed = form.draft.onto(form.base)[0].get("agent", {})
    try:
        agent = Agent.model_validate(page.install.defaults.agent.written() | typed)
        models = await list_models(page.client, form.namespace, agent, page.install)
    except ValidationError as error:
        cause = f"{explain(error, 'agent')}."
    except actions.ActionError as error:
        cause = in_plain_words(error.message)
    else:
        if models:
            return form.render(models=models)
        cause = "The provider lists no models."
    return form.render(focus="agent.model", no_models=f"{cause} You can type the model's name.")
