"""A notice is what people are told about a run, before a channel puts it into its own format."""

import re
from dataclasses import dataclass, field
from datetime import UTC
from typing import Literal
from urllib.parse import quote
from zoneinfo import ZoneInfo

from agentrota.api.base import Json
from agentrota.api.phases import REVIEWABLE
from agentrota.api.run import Run
from agentrota.api.text import counted, shorten
from agentrota.rules.run import check_results, decisions, proposal_text, proposals, review_text
from agentrota.rules.run.review import prefers_pull_request

NoticeKind = Literal["Result", "Failure", "Question", "Review", "Expiry", "Attention"]

_WARNINGS = 4
_LINKS = 3
_LABEL = re.compile(r"[^\w .-]")
_PLAIN_URL = re.compile(r"https?://[-\w.:/%~+#\[\]]{1,300}", re.ASCII)


@dataclass(frozen=True)
class Notice:
    heading: str
    text: str
    """The agent's words, or a failure's. It may be long, and hold anything."""
    actions: tuple[str, ...]
    """What the reader can do, a line each."""
    links: tuple[tuple[str, str], ...]
    """Each page's label and URL."""
    full_text_command: str
    """The command that shows the whole text, for a channel that has to cut it."""
    kind: NoticeKind = "Result"
    run: Json = field(default_factory=dict)
    """Facts about the run, for a channel that is read by a program."""


def notice_for(kind: NoticeKind, run: Run, text: str | None = None, link: str | None = None) -> Notice:
    """`text` is the whole result, of which status has only the start. `link` is the run's console page."""
    status = run.status
    target = f"{run.metadata.name} -n {run.metadata.namespace}"
    about = run.spec.automation_ref.name
    if run.trigger.subject:
        about += f" ({_line(run.trigger.subject)})"
    changes = [*_changes(run, target), *_outputs(run, target)]
    waiting = "changes" if status.changes and status.changes.awaits_person else "proposals"
    match kind:
        case "Result":
            heading, actions = f"{about} finished", [*changes, f'Follow up: agentrota say {target} "TEXT"']
            text = text or status.summary
        case "Failure":
            verb = "failed" if status.phase == "Failed" else f"was {status.phase.lower()}"
            heading = f"{about} {verb}" + (f": {status.reason}" if status.reason else "")
            text, actions = text or status.message, [*changes, f"Details: agentrota logs {target}"]
        case "Question":
            heading, text = f"{about} has a question", text or status.question
            actions = [f'Answer: agentrota say {target} "TEXT"']
        case "Review":
            heading, actions = f"{about} has {waiting} to review", changes
        case "Expiry":
            heading, actions = f"{about} has {waiting} that expire soon", changes
        case "Attention":
            heading = f"{about} has a pull request that needs a person"
            actions = [*changes, f'Follow up: agentrota say {target} "TEXT"']
    pulls = (status.changes and status.changes.pull_requests) or []
    links = [("Pull request", each.url) for each in pulls if each.state == "Open"][:3]
    posted = [each for each in status.outputs or () if each.url and each.kind != "labels"]
    links += [(each.kind.capitalize(), each.url or "") for each in posted[-_LINKS:]]
    if link:
        files = (status.attachments or [])[:_LINKS]
        # The name is the agent's text, and a link's label is not escaped in every channel.
        links += [(_LABEL.sub("_", each.name)[:60], f"{link}/files/{quote(each.name)}") for each in files]
        reviewable = kind != "Question" and decisions.awaits_person(status)
        links.append(
            ("Review in the console", f"{link}/review") if reviewable else ("Open in the console", link)
        )
    links = [(label, url) for label, url in links if _PLAIN_URL.fullmatch(url)]
    return Notice(
        heading,
        (text or "").strip(),
        tuple(actions),
        tuple(links),
        f"agentrota logs {target}",
        kind,
        _facts(run),
    )


def _facts(run: Run) -> Json:
    status, changes = run.status, run.status.changes
    return {
        "namespace": run.metadata.namespace,
        "automation": run.spec.automation_ref.name,
        "run": run.metadata.name,
        "subject": run.trigger.subject,
        "phase": status.phase,
        "reason": status.reason,
        "outputs": [
            {"name": each.name, "state": each.state, "url": each.url} for each in status.outputs or ()
        ],
        "attachments": [{"name": each.name, "size": each.size} for each in status.attachments or ()],
        "changes": changes
        and {
            "state": changes.state,
            "fileCount": changes.file_count,
            "pullRequests": [{"url": each.url, "state": each.state} for each in changes.pull_requests or ()],
        },
    }


def _changes(run: Run, target: str) -> list[str]:
    changes = run.status.changes
    if changes is None:
        return []
    warnings = [_line(each) for each in review_text.warnings(changes)]
    lines = warnings[:_WARNINGS] + [f"There are {len(warnings) - _WARNINGS} more such notes."] * (
        len(warnings) > _WARNINGS
    )
    if checks := check_results.summary(run.status):
        lines.insert(0, _line(checks))
    if changes.state in REVIEWABLE:
        count = changes.pending_count
        waiting = "1 changed file waits" if count == 1 else f"{count:,} changed files wait"
        until = ""
        if changes.expires_at:
            zone = ZoneInfo(run.status.settings.time_zone) if run.status.settings else UTC
            until = f" until {changes.expires_at.astimezone(zone):%Y-%m-%d %H:%M} ({zone})"
        lines += [
            f"{waiting} for review{until}.",
            *([_line(changes.message)] if changes.message else []),
            f"Review: agentrota diff {target}",
            f"Apply: agentrota apply {target}"
            + (" --pull-request" if prefers_pull_request(run.status) else ""),
            f"Discard: agentrota discard {target}",
        ]
    elif changes.awaits_person:
        lines += [_line(changes.message)] if changes.message else []
        lines.append(f"Discard: agentrota discard {target}")
    elif changes.state == "Discarded" and changes.message:
        lines.append(_line(changes.message))
    return lines


def _outputs(run: Run, target: str) -> list[str]:
    status = run.status
    lines = [_line(each) for each in proposal_text.problems(run)[:_WARNINGS]]
    if waiting := proposals.awaiting(status):
        lines.append(f"It proposes {proposal_text.listing(waiting)}. Review: agentrota diff {target}")
    if status.attachments:
        lines.append(f"It attached {counted(len(status.attachments), 'file')}: agentrota download {target}")
    return lines


def _line(text: str) -> str:
    return shorten(" ".join(text.split()), 400)
