"""What the MCP tools return.

Fields are picked one by one, so that no record key or variable's value is included.
"""

from datetime import datetime

from agentrota import actions, schedule
from agentrota.api.base import Json, stamp
from agentrota.api.run import Run
from agentrota.rules.network import refusals
from agentrota.rules.run import check_results, proposal_text, review_text
from agentrota.schedule import zones

_PROMPT_START = 200
_CONDITIONS = ("types", "when", "cooldown", "board", "column", "repository", "paths")


def _present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


def of_automation(automation: actions.StoredAutomation, now: datetime, *, whole: bool = True) -> Json:
    spec, status, written = automation.spec, automation.status, automation.manifest["spec"]
    current = status.observed_generation == automation.metadata.generation
    return _present(
        {
            "name": automation.metadata.name,
            "namespace": automation.metadata.namespace,
            "prompt" if whole else "promptStart": spec.prompt if whole else spec.prompt[:_PROMPT_START],
            "schedule": spec.schedule,
            "inputs": written.get("inputs"),
            "outputs": written.get("outputs"),
            "paused": spec.suspend,
            "triggers": _triggers(written.get("triggers", {})),
            "repositories": [each["url"] for each in written.get("repositories", ())],
            "agent": written.get("agent", {}).get("type"),
            "model": written.get("agent", {}).get("model"),
            "effort": written.get("agent", {}).get("effort"),
            "owner": spec.owner,
            "builtIn": automation.built_in or None,
            "managedBy": automation.managed_by,
            "problem": actions.trouble(automation) if current else None,
            "activeRuns": status.active_runs,
            "lastRun": status.history[0].dump() if status.history else None,
        }
    ) | _timetable(automation, now)


def _timetable(automation: actions.StoredAutomation, now: datetime) -> Json:
    spec, metadata = automation.spec, automation.metadata
    if spec.schedule is None:
        return {}
    try:
        due = schedule.parse(spec.schedule, spec.time_zone, namespace=metadata.namespace, name=metadata.name)
    except schedule.ScheduleError as error:
        return {"problem": str(error)}
    times = [] if spec.suspend else due.upcoming(now, 3)
    zone = zones.load(spec.time_zone)
    return {
        "scheduleDescription": due.description,
        "nextRuns": [
            stamp(each) if zone.key == "UTC" else each.astimezone(zone).isoformat() for each in times
        ],
    }


def _triggers(written: Json) -> Json:
    shown: Json = {
        kind: [{key: rule[key] for key in _CONDITIONS if key in rule} for rule in written.get(kind, ())]
        for kind in ("events", "boards", "files")
    }
    shown["after"] = [each["automation"] for each in written.get("after", ())]
    return _present(shown | {"webhook": "webhook" in written or None})


def of_run(run: Run) -> Json:
    status = run.status.model_dump(
        mode="json",
        exclude_none=True,
        include={
            **dict.fromkeys(("phase", "reason", "message", "start_time", "completion_time"), True),
            **dict.fromkeys(("cost_usd", "summary", "question"), True),
            "changes": {"state", "message", "file_count", "url"},
        },
    )
    if changes := run.status.changes:
        status["changes"] |= _present(
            {"files": review_text.counts(changes) or None, "warnings": review_text.warnings(changes)}
        )
    return _present(
        {
            "run": run.metadata.name,
            "automation": run.spec.automation_ref.name,
            "trigger": run.trigger.type,
            "subject": run.trigger.subject,
            "warning": run.status.checkout_warning,
            "start": run.status.warm_start,
            "refusedURLs": refusals.summary(run.status.refused_urls or []) or None,
            "checks": [each.dump() for each in check_results.current(run.status)],
            "checksSummary": check_results.summary(run.status),
            "inputs": run.spec.inputs,
            "outputs": [
                {"summary": proposal_text.headline(run, each)}
                | each.model_dump(include={"name", "state", "url", "message"}, exclude_none=True)
                for each in run.status.outputs or ()
            ],
            "attachments": [{"name": each.name, "size": each.size} for each in run.status.attachments or ()],
            **status,
        }
    )
