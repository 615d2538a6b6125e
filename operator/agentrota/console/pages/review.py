"""A run's changes and proposals, and deciding on them. A file is named by its index in the diff."""

from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Response

from agentrota import actions
from agentrota.actions.decide import commit_subjects
from agentrota.actions.review import conflicting_decision, target_text
from agentrota.api.changes import format_indexes
from agentrota.api.names import short_hash
from agentrota.api.phases import REVIEWABLE, WORKING
from agentrota.api.run import Run
from agentrota.console.authenticated_request import Authenticated, AuthenticatedRequest
from agentrota.console.diff_page import files_of_page
from agentrota.console.preconditions import open_question
from agentrota.diff.index import IndexEntry
from agentrota.rules.run import decisions, lifecycle, proposals, review_text

router = APIRouter(prefix="/runs/{namespace}/{name}")

_FILES_NAMED = 100
# Most decisions take less, and then the next page already shows the outcome.
_WAIT_SECONDS = 1


@router.get("/review")
async def show(page: Authenticated, namespace: str, name: str) -> Response:
    run = await actions.get_run(page.client, namespace, name)
    changes = run.status.changes
    undecided = len(run.spec.decisions) > len(run.status.decisions)
    applying = bool(
        run.status.progress.applying or (changes and changes.state in ("Applying", "PushUnconfirmed"))
    )
    rights = await page.rights(namespace, "approve", "talk")
    values: dict[str, Any] = {
        "run": run,
        "may": rights.over((run.status.settings or run.spec).owner),
        "question": open_question(run),
        "review": None,
        "no_diff": None,
        "unavailable": False,
        "changes": changes,
        "undecided": undecided,
        "deciding": undecided or applying,
        "delay": decisions.delay(run.status),
        "at_work": run.status.phase in WORKING,
        "approver": "approve" in rights.allowed,
        "reviewable": bool(changes and changes.state in REVIEWABLE),
        "discardable": decisions.refusal_for_files(changes, "Discard") is None,
        "digest": decisions.digest_of(run.status),
        "waiting": proposals.awaiting(run.status),
        "discardable_proposals": proposals.open_to(run.status, "Discard"),
        "posting": any(each.state == "Approved" for each in run.status.outputs or ()),
        "can_rebase": not lifecycle.has_work_outside_diff(run.status),
        "conflicts": {},
        "marks": review_text.file_marks(changes) if changes else {},
        "UNFINISHED": review_text.UNFINISHED,
        "NAMED": _FILES_NAMED,
        "target": lambda folder, branch=None: target_text(run, [folder], branch),
    }
    try:
        review = await page.diffs.review(run, page.records)
        if page.is_refresh:
            # The script only asks whether anything has changed.
            return page.render("review", **values)
        async with page.request.app.state.review_pages:
            values["conflicts"] = {
                each.name: each for each in await actions.conflicts(page.client, run, page.records)
            }
            values |= await files_of_page(page, run, review) | _choices(run, review)
            return await page.diffs.compute(lambda: page.render("review", **values))
    except actions.ActionError as error:
        # A diff that is lost can still be discarded. One that is only out of reach must not invite that.
        values["unavailable"] = error.status not in (HTTPStatus.GONE, HTTPStatus.NOT_FOUND)
        status = HTTPStatus.GONE if error.status == HTTPStatus.GONE else HTTPStatus.OK
        return page.render("review", status, **values | {"review": None, "no_diff": error.message})


@router.post("/apply")
async def apply(page: Authenticated, namespace: str, name: str) -> Response:
    run = await actions.get_run(page.client, namespace, name)
    digest = page.field("digest")
    actions.decidable(run, "Apply", digest)
    # Also when all is applied, so that a damaged diff is refused here and no decision is recorded.
    review = await page.diffs.review(run, page.records)
    if page.field("pending") != _pending_key(review):
        raise actions.ActionError("Some of these files were decided meanwhile. Review them again.", 409)
    files = None
    if page.field("which") != "all":
        chosen = set(page.posted.get("file", ()))
        files = [file.name for index, file in enumerate(review.diff.files) if str(index) in chosen]
    decided = await actions.apply(
        page.client,
        run,
        digest,
        files,
        proposals=_ticked_proposals(page, run),
        pull_request=bool(page.field("pullRequest")),
        merge=page.field("merge") or None,
        overwrite=page.field("overwrite") or None,
        branch=page.field("branch") or None,
        message=_edited_message(page),
        allow_secrets=bool(page.field("allowSecrets")),
    )
    return await _decided(page, decided)


@router.post("/rebase")
async def rebase(page: Authenticated, namespace: str, name: str) -> Response:
    await actions.say(page.client, namespace, name, "", rebase=True)
    return page.redirect(
        page.url("runs", namespace, name), "Asked the agent to redo its work on the new base."
    )


@router.post("/discard")
async def discard(page: Authenticated, namespace: str, name: str) -> Response:
    run = await actions.get_run(page.client, namespace, name)
    decided = await actions.discard(page.client, run, page.field("digest"), _ticked_proposals(page, run))
    return await _decided(page, decided)


@router.post("/proposals/apply")
async def apply_proposals(page: Authenticated, namespace: str, name: str) -> Response:
    run = await actions.get_run(page.client, namespace, name)
    decided = await actions.apply(page.client, run, page.field("digest"), [], proposals=_some_proposals(page))
    return await _decided(page, decided)


@router.post("/proposals/discard")
async def discard_proposals(page: Authenticated, namespace: str, name: str) -> Response:
    run = await actions.get_run(page.client, namespace, name)
    decided = await actions.discard(
        page.client, run, page.field("digest"), _some_proposals(page), files=False
    )
    return await _decided(page, decided)


def _ticked_proposals(page: AuthenticatedRequest, run: Run) -> list[str] | None:
    return page.posted.get("proposal", []) if run.status.outputs else None


def _some_proposals(page: AuthenticatedRequest) -> list[str]:
    if "proposal" not in page.posted:
        raise actions.ActionError("No proposal is ticked, so nothing was done. Go back and tick one.")
    return page.posted["proposal"]


async def _decided(page: AuthenticatedRequest, run: actions.StoredRun) -> Response:
    await actions.outcome(page.client, run, _WAIT_SECONDS)
    return page.redirect(page.url("runs", run.metadata.namespace, run.metadata.name, "review"))


def _edited_message(page: AuthenticatedRequest) -> str | None:
    """None if the person left the agent's title as it was, or left the field empty."""
    message = page.field("message").strip()
    return None if message in ("", page.field("subject").strip()) else message


def _pending_key(review: actions.Review[IndexEntry]) -> str:
    """Changes whenever the set of pending files does, so that a page acts only on what it showed."""
    return short_hash(
        format_indexes(index for index, state in enumerate(review.states) if state == "Pending")
    )


def _choices(run: Run, review: actions.Review[IndexEntry]) -> dict[str, Any]:
    """The files, with their indexes, that each confirmation is about while none is ticked."""
    assert run.status.changes
    files, attempt = list(enumerate(review.diff.files)), conflicting_decision(run)
    pending = [(index, file) for index, file in files if review.states[index] == "Pending"]
    named = set(review.select(attempt.files or ()) if attempt else review.diff.files)
    dropped = decisions.discarded_states(run.status.changes)
    return {
        "pending": pending,
        "pending_key": _pending_key(review),
        "subjects": commit_subjects(run, (file.repository for _, file in pending)),
        "attempt": attempt,
        "attempted": [(index, file) for index, file in pending if file in named],
        "dropped": [(index, file) for index, file in files if review.states[index] in dropped],
        "targets": target_text(run, (file.repository for _, file in pending)),
    }
