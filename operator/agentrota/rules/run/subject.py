"""The issue or pull request that a run is about: working on its branch, and telling our own events."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal

from agentrota.api.automation import AutomationSpec, Repository
from agentrota.api.run_trigger import FORGE_SUBJECT, Trigger
from agentrota.rules.run.settings import Problem, is_about, named_repository
from agentrota.rules.run.summaries import RunSummary

# The forge's event can arrive before the apply step has reported its commit.
_WAIT_FOR_APPLY = timedelta(minutes=2)
_LABEL_EVENT_WITHIN = timedelta(minutes=2)
_PAGE = re.compile(
    r"https?://[^/]+/(?P<path>.{1,200}?)/(?P<kind>issues|pulls?|merge_requests)/(?P<number>\d{1,9})\b.*"
)


def subject_repository(settings: AutomationSpec, trigger: Trigger) -> Repository | None:
    """The repository in which the run works on the pull request's branch, if it does."""
    about = (each for each in settings.repositories if is_about(trigger, each))
    return next(about, None) if settings.changes.target == "Subject" else None


def problem(settings: AutomationSpec, trigger: Trigger) -> Problem | None:
    if settings.changes.target != "Subject" or subject_repository(settings, trigger):
        return None
    return Problem(
        "NoPullRequest",
        "changes.target is Subject, and this run is not about a pull request of one of spec.repositories.",
    )


def pushed_by(
    commit: str, own: RunSummary, runs: Iterable[RunSummary], now: datetime
) -> RunSummary | Literal["Unknown"] | None:
    """The run that pushed this commit to the pull request. Unknown while a run may be about to say so."""
    about = [each for each in runs if each.targets_subject and each.has_subject_of(own)]
    if pusher := next((each for each in about if commit in each.pushed_commits), None):
        return pusher
    return "Unknown" if now - own.created < _WAIT_FOR_APPLY and any(each.applying for each in about) else None


def labelled_by(trigger: Trigger, own: RunSummary, runs: Iterable[RunSummary]) -> RunSummary | None:
    """The run that is adding these labels to the subject, or has just done so. A label carries no mark."""
    added = {label.casefold() for label in trigger.added_labels or ()}
    # Gitea lists all of the subject's labels, and does not say which one is new.
    is_exact = not trigger.data.get("event_type", "").startswith("gitea.")
    for each in (each for each in runs if each.labels and each.has_subject_of(own)):
        recent = {
            label for label, time in each.labels if not time or own.created - time < _LABEL_EVENT_WITHIN
        }
        if added <= recent if is_exact else added & recent:
            return each
    return None


def by_hand(spec: AutomationSpec, subject: str) -> Repository | str:
    """The repository of a subject that a person has named, or why the Automation cannot work on it."""
    if (found := FORGE_SUBJECT.fullmatch(subject)) is None:
        return (
            f'"{subject}" is not an issue or a pull request. Write it like acme/api#12, '
            "or like acme/api!12 for a GitLab merge request."
        )
    name = found["repository"]
    limits = [[each.strip().casefold() for each in rule.when.repositories] for rule in spec.triggers.events]
    if limits and all(listed and name.casefold() not in listed for listed in limits):
        return f"{name} is not in when.repositories of spec.triggers.events. Add it, or name another subject."
    repository = named_repository(spec.repositories, name)
    return repository or f"{name} is not one of spec.repositories. Add it, or name another subject."


def subject_as_typed(spec: AutomationSpec, typed: str) -> str:
    """Also takes the URL of its page, and only its number if the Automation has one repository."""
    typed = typed.strip()
    if page := _PAGE.fullmatch(typed):
        sign = "!" if page["kind"] == "merge_requests" else "#"
        return page["path"].removesuffix("/-") + sign + page["number"]
    if re.fullmatch(r"[#!]?\d+", typed) and len(spec.repositories) == 1:
        path = (
            re.sub(r"^(\w+://[^/]+/|[^/]+:)", "", spec.repositories[0].url).rstrip("/").removesuffix(".git")
        )
        return typed if path.endswith("*") else path + (typed if typed[0] in "#!" else f"#{typed}")
    return typed[:256]
