"""Proposing: a pull request for each repository, opened or brought up to date."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

import httpx

from agentrota.api import names
from agentrota.api.assignments import ApplyAssignment
from agentrota.api.changes import PullRequest
from agentrota.api.install import Install
from agentrota.api.step_outcomes import ApplyOutcome
from agentrota.clients.outbound import outbound_client
from agentrota.diff.text import listed
from agentrota.integrations.forges import registry
from agentrota.integrations.forges.base import ForgeClient
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.models import Pull, Subject
from agentrota.runner.apply import pull_request_branch, wording
from agentrota.runner.apply.clone import Clone
from agentrota.runner.apply.plan import Plan, Refusal, updated
from agentrota.runner.apply.report import Report

_T = TypeVar("_T")
_ATTEMPTS = 4
# GitHub's secondary rate limit is waited out for 1, 2 and 4 minutes, which fits the step's deadline.
_LONGEST_WAIT_SECONDS = 240


async def propose(
    assignment: ApplyAssignment, work: Sequence[tuple[Clone, Plan]], report: Report
) -> ApplyOutcome:
    async with outbound_client(Install(outbound=assignment.outbound)) as http:
        for clone, _ in work:
            await _patiently(partial(_check_still_open, assignment, http, clone, report))
        for clone, plan in work:
            if not await _patiently(partial(_propose, assignment, http, clone, plan, report)):
                return report.outcome("NotLanded", wording.NOT_LANDED)
        known = {each.url for each in assignment.pull_requests}
        for pull in (each for each in report.pull_requests if each.url not in known):
            clone = next(each for each, _ in work if each.name == pull.repository)
            await _add_labels_and_reviewers(assignment, http, clone, pull, report)
    return report.outcome("Proposed" if report.pull_requests else "Applied")


async def _patiently(call: Callable[[], Awaitable[_T]]) -> _T:
    """Retries a call to the forge.

    Each attempt first reads the present state, so a lost answer repeats nothing.
    """
    for attempt in range(_ATTEMPTS - 1):
        try:
            return await call()
        except ForgeError as error:
            if not error.temporary or error.wait > _LONGEST_WAIT_SECONDS:
                raise
            await asyncio.sleep(error.wait or 2 * attempt)
    return await call()


async def _connect(assignment: ApplyAssignment, http: httpx.AsyncClient, clone: Clone) -> ForgeClient:
    return await registry.connect(
        http, next(each for each in assignment.repositories if each.name == clone.name)
    )


async def _check_still_open(
    assignment: ApplyAssignment, http: httpx.AsyncClient, clone: Clone, report: Report
) -> None:
    """The files of a pull request that was closed a moment ago must not come back in a new one."""
    urls = {
        group.url
        for group in assignment.decided
        if (group.state, group.repository) == ("Proposed", clone.name)
    }
    for known in assignment.pull_requests if not assignment.confirm_only else ():
        if known.url not in urls:
            continue
        pull = await (await _connect(assignment, http, clone)).get_pull(known.number)
        if pull.state != "Open":
            report.pull_requests.append(known.but(state=pull.state))
            raise Refusal(f"{known.url} was {pull.state.lower()} meanwhile. Review what is still pending.")
        if pull.base != clone.branch:
            raise Refusal(
                f'The run has an open pull request for branch "{pull.base}" of {clone.name}: {known.url}. '
                "Name that branch with --branch, or close the pull request first."
            )


async def _propose(
    assignment: ApplyAssignment, http: httpx.AsyncClient, clone: Clone, plan: Plan, report: Report
) -> bool:
    """False if the step only confirms an earlier one, which did not get as far as a pull request."""
    if not clone.head:
        raise Refusal(f"{clone.git.subject} is empty, so it can take no pull request. Apply without one.")
    forge = await _connect(assignment, http, clone)
    if forge.moved_note and forge.moved_note not in report.notes:
        report.notes.append(forge.moved_note)
    branch = pull_request_branch.usable_name(clone, assignment.branch)
    tip = clone.fetch(branch)
    if clone.find(assignment.identity, tip):
        report.pushed_branch(clone, branch, tip)
    may_exist = tip or assignment.subject or assignment.replaces
    existing = await _find(assignment, forge, clone, branch) if may_exist else None
    if existing and existing.head and existing.head != branch:
        branch, tip = existing.head, clone.fetch(existing.head)
    if not existing and updated(clone.tree(clone.head), plan.updates) == clone.tree(clone.head):
        report.applied(clone, plan, None)
        return True
    landed = clone.find(assignment.identity, tip)
    if assignment.confirm_only and not (landed and existing):
        return False
    if not landed:
        message = wording.commit_message(assignment, clone.name)
        if commit := pull_request_branch.next_commit(clone, plan, tip, message):
            clone.push(commit, branch, plan.files)
            tip = commit
    if existing is None:
        report.pushed_branch(clone, branch, tip)
        created, warning = await _create(assignment, forge, clone, branch)
        report.proposed(clone, plan, created.number, created.url, tip)
        if warning:
            report.warn(created.url, warning)
        return True
    # The pull request has the files now, even if its description cannot be updated.
    report.proposed(clone, plan, existing.number, existing.url, tip)
    if (body := wording.body(assignment, clone.name, existing.body)) != existing.body:
        follow_up = wording.is_own(assignment, existing.body)
        title = (
            existing.title if follow_up else forge.retitled(existing, wording.title(assignment, clone.name))
        )
        await forge.update_pull(existing.number, title, body)
    return True


async def _create(
    assignment: ApplyAssignment, forge: ForgeClient, clone: Clone, branch: str
) -> tuple[Pull, str | None]:
    """Also returns why it is not a draft, if it was to be one."""
    title, body = wording.title(assignment, clone.name), wording.body(assignment, clone.name)
    create = partial(forge.create_pull, branch, clone.branch, title, body)
    if not assignment.pull_request_policy.draft:
        return await create(), None
    try:
        return await create(draft=True), None
    except ForgeError as error:
        # Some of GitHub's plans have no drafts in private repositories.
        if error.status != 422:
            raise
        return await create(), f"It is not a draft: {error}"


async def _add_labels_and_reviewers(
    assignment: ApplyAssignment, http: httpx.AsyncClient, clone: Clone, pull: PullRequest, report: Report
) -> None:
    """Each reviewer is asked for alone, so that one who is refused does not keep out the others."""
    policy, number = assignment.pull_request_policy, pull.number

    async def add_labels() -> None:
        wanted = [each.strip() for each in policy.labels]
        added = await (await _connect(assignment, http, clone)).add_labels(
            Subject(number, is_pull=True), wanted
        )
        if missing := [each for each in wanted if each.lower() not in map(str.lower, added)]:
            report.warn(pull.url, f"It did not get the label {listed(missing)}. Create it in the repository.")

    async def ask(reviewer: str) -> None:
        await (await _connect(assignment, http, clone)).request_review(number, reviewer.removeprefix("@"))

    requests: dict[str, Callable[[], Awaitable[None]]] = {"its labels": add_labels} if policy.labels else {}
    requests |= {f"the reviewer {each}": partial(ask, each) for each in policy.reviewers}
    for what, request in requests.items():
        try:
            await _patiently(request)
        except ForgeError as error:
            report.warn(pull.url, f"It did not get {what}: {error}")
            if error.temporary:
                report.warn(pull.url, "No further reviewer was asked.")
                return


async def _find(assignment: ApplyAssignment, forge: ForgeClient, clone: Clone, branch: str) -> Pull | None:
    """This run's own open pull request, or else the newest one that it is to take over."""
    own = {each.url for each in assignment.pull_requests}
    earlier = None
    async for pull in forge.open_pulls(clone.branch):
        if pull.head == branch or (pull.head and pull.url in own):
            return pull
        if not earlier and wording.is_for_same_work(assignment, pull.body):
            earlier = pull if pull.head and _is_our_branch(assignment, clone, pull.head) else None
    return earlier


def _is_our_branch(assignment: ApplyAssignment, clone: Clone, branch: str) -> bool:
    """Anyone can copy our mark into a body, but only someone who may push can make a branch here."""
    if branch.startswith(names.BRANCH_PREFIX):
        return True
    # People use prefixes such as chore/ too, so the branch must also begin with a commit of ours.
    prefixes = (names.BRANCH_PREFIX, assignment.pull_request_policy.branch_prefix)
    flat = pull_request_branch.without_folders
    if not flat(branch).startswith(tuple(map(flat, prefixes))):
        return False
    return any(commit.identity for commit in clone.commits(clone.fetch(branch), clone.head)[:1])
