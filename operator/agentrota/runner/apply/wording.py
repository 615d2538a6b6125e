"""A commit's message, and a pull request's title and body.

Nobody reviewed the agent's words, and a git host acts on what it reads there: it notifies whoever is
mentioned, closes issues, skips CI, and GitLab runs a line such as /merge. So they are made harmless first.
"""

import re

from agentrota.api import names
from agentrota.api.assignments import ApplyAssignment
from agentrota.api.pull_requests import Description
from agentrota.api.text import clip
from agentrota.integrations.forges import titles
from agentrota.integrations.forges.markdown import inert
from agentrota.integrations.forges.titles import one_line

APPLY_TRAILER = "Agentrota-Apply"
NOT_LANDED = "The apply that got no answer did not finish, so the rest is still pending. Apply again."

_MAX_RESULT_BYTES = 20_000
_MAX_BODY_CHARACTERS = 60_000
_SUBJECT_MARK = "Agentrota-Subject"
_EVIDENCE = re.compile("<!-- Agentrota-Checks: start -->.*?<!-- Agentrota-Checks: end -->", re.DOTALL)


def title(assignment: ApplyAssignment, repository: str) -> str:
    if assignment.message:
        return one_line(assignment.message.strip().partition("\n")[0])[:240]
    prefix, description = assignment.pull_request_policy.title_prefix, _description(assignment, repository)
    return titles.title(assignment.automation, assignment.run, prefix, description, assignment.result)


def commit_message(assignment: ApplyAssignment, repository: str) -> str:
    """A person's own message is taken as it is. Ours follow it as trailers."""
    policy = assignment.commit_policy
    trailers = {
        "Approved-by": assignment.by,
        "Signed-off-by": "{} <{}>".format(*policy.name_and_email) if policy.sign_off else None,
        names.AUTOMATION_TRAILER: f"{assignment.namespace}/{assignment.automation}",
        "Agentrota-Run": f"{assignment.namespace}/{assignment.run}",
        "Agentrota-Diff": assignment.digest,
        APPLY_TRAILER: assignment.identity,
    }
    lines = (f"{key}: {one_line(value)}\n" for key, value in trailers.items() if value)
    text = (assignment.message or "").replace("\r\n", "\n").replace("\0", "").strip()
    text = text or title(assignment, repository)
    # git reads only the last paragraph as trailers, so a person's own, such as Co-authored-by, join ours.
    ends_in_trailers = re.search(r"\n\n(?:[\w-]+: .*\n)+\Z", text + "\n")
    return text + ("\n" if ends_in_trailers else "\n\n") + "".join(lines)


def body(assignment: ApplyAssignment, repository: str, existing: str = "") -> str:
    """With the body of this run's own pull request, a follow-up is added to it, so a person's edits stay."""
    step = _comment(APPLY_TRAILER, assignment.identity)
    if _has(existing, step):
        return existing
    text = _agents_text(assignment, repository)
    by = one_line(assignment.by or "").replace("`", "")
    approval = f"Approved by `{by}`." if by else "Not reviewed yet."
    run_name = f"{assignment.namespace}/{assignment.run}"
    if is_own(assignment, existing) and len(existing) + len(text) < _MAX_BODY_CHARACTERS:
        # The results of an earlier diff must not stay, least of all at the top.
        updated, found = _EVIDENCE.subn(lambda _: _evidence(assignment), existing.rstrip(), count=1)
        evidence = "" if found else _evidence(assignment)
        return _paragraphs(updated, "---", f"Updated after a follow-up. {approval}", evidence, step, text)
    link = f"[`{run_name}`]({assignment.run_url})" if assignment.run_url else f"`{run_name}`"
    marks = [_automation_mark(assignment), _run_mark(assignment), step, _subject_mark(assignment)]
    # Our words come first, where nothing in the agent's text can hide them.
    return _paragraphs(
        f"Made by an agent in the run {link}. {approval}",
        _evidence(assignment),
        _subject(assignment),
        "\n".join(filter(None, marks)),
        clip(text, 2 * _MAX_RESULT_BYTES),
    )


def is_own(assignment: ApplyAssignment, existing: str) -> bool:
    """Whether this run has written that body."""
    return _has(existing, _run_mark(assignment))


def is_for_same_work(assignment: ApplyAssignment, other_body: str) -> bool:
    """Whether that body is of a pull request that this run is to take over."""
    if assignment.subject:
        return _has(other_body, _subject_mark(assignment))
    has_subject = f"<!-- {_SUBJECT_MARK}:" in other_body
    return assignment.replaces and not has_subject and _has(other_body, _automation_mark(assignment))


def _description(assignment: ApplyAssignment, repository: str) -> Description | None:
    return next((each for each in assignment.descriptions if each.repository == repository), None)


def _agents_text(assignment: ApplyAssignment, repository: str) -> str:
    """The description, or else the result as a quotation."""
    if description := _description(assignment, repository):
        # A template's hints are comments, which would show once they are made harmless.
        return inert(re.sub(r"<!--.*?-->", "", description.body, flags=re.DOTALL).strip())
    lines = inert(clip(assignment.result.strip(), _MAX_RESULT_BYTES)).splitlines()
    return "\n".join(f"> {line}".rstrip() for line in lines)


def _evidence(assignment: ApplyAssignment) -> str:
    """What agentrota itself knows about the changes, whatever the agent says."""
    text = _paragraphs("\n".join(assignment.checks), assignment.setup_note or "")
    return text and _paragraphs(
        _comment("Agentrota-Checks", "start"), text, _comment("Agentrota-Checks", "end")
    )


def _run_mark(assignment: ApplyAssignment) -> str:
    return _comment("Agentrota-Run", f"{assignment.namespace}/{assignment.run}")


def _subject(assignment: ApplyAssignment) -> str:
    if re.fullmatch(r"https?://[^\s<>]+", assignment.subject_url or ""):
        return f"Subject: <{assignment.subject_url}>"
    return f"Subject: `{one_line(assignment.subject).replace('`', '')}`" if assignment.subject else ""


def _automation_mark(assignment: ApplyAssignment) -> str:
    return _comment(names.AUTOMATION_TRAILER, f"{assignment.namespace}/{assignment.automation}")


def _subject_mark(assignment: ApplyAssignment) -> str:
    if not assignment.subject:
        return ""
    key = names.short_hash(assignment.namespace, assignment.automation, assignment.subject.lower(), length=24)
    return _comment(_SUBJECT_MARK, key)


def _comment(key: str, value: str) -> str:
    return f"<!-- {key}: {value} -->"


def _has(text: str, line: str) -> bool:
    return line in map(str.strip, text.splitlines())


def _paragraphs(*each: str) -> str:
    return "\n\n".join(filter(None, each))
