"""Posts a run's approved proposals and its commit status, in the background and one request at a time."""

from datetime import datetime
from functools import partial
from typing import TypeVar

from agentrota.api import names
from agentrota.api.base import now
from agentrota.api.outputs import CommitStatus, Output
from agentrota.api.run import Run
from agentrota.api.run_status import RunStatus
from agentrota.clients.kube import ApiError, SecretError
from agentrota.controller.context import Context, Result
from agentrota.controller.run.replacement import same_work
from agentrota.integrations.forges import registry
from agentrota.integrations.forges.base import ForgeClient
from agentrota.integrations.forges.errors import ForgeError
from agentrota.integrations.forges.posting import Poster
from agentrota.rules.run import commit_status, earlier_runs, lifecycle, proposals
from agentrota.rules.run.back_off import retry_time

_Failure = ForgeError | SecretError | ApiError
_Tried = TypeVar("_Tried", Output, CommitStatus)


async def post_proposals(context: Context, run: Run, moment: datetime) -> Result[RunStatus]:
    if not run.status.outputs:
        return Result(run.status)
    status = proposals.after_refused_pushes(run.status)
    if (output := proposals.next_to_post(status)) is None:
        return Result(status)
    if output.kind == "comment" and (later := earlier_runs.newer_commenter(*same_work(context, run), moment)):
        message = f"It is not posted, since it would overwrite the comment of the later run {later.name}."
        return Result(
            proposals.replaced(status, [proposals.discarded(output, message)]), has_pending_work=True
        )
    if output.next_attempt_time and moment < output.next_attempt_time:
        return Result(status, output.next_attempt_time)
    token = output.name, output.step, output.decision, output.attempts
    if done := context.background_tasks(run).ask("proposal", token, partial(_post, context, run, output)):
        status = proposals.replaced(status, [done.result()])
        if done.result().state == "Failed":
            status = proposals.with_new_expiry(status, moment)
    return Result(status, has_pending_work=True)


async def _post(context: Context, run: Run, output: Output) -> Output:
    try:
        poster = Poster(await _connect(context, run), run, _link(context, run))
        url, note = await poster.post(output)
    except (ForgeError, SecretError, ApiError) as error:
        output = _after_failure(output, error).but(message=str(error)[:1000])
        return output if output.next_attempt_time else output.but(state="Failed", attempts=None)
    output = output.but(attempts=None, next_attempt_time=None, expires_at=None)
    return output.but(state="Posted", url=url, message=note, posted_at=now())


async def post_commit_status(context: Context, run: Run, moment: datetime) -> Result[RunStatus]:
    status, wanted = run.status, commit_status.wanted(run)
    if wanted is None:
        return Result(status)
    if (shown := status.commit_status) and commit_status.says_the_same(shown, wanted):
        if shown.next_attempt_time is None or moment < shown.next_attempt_time:
            return Result(status, shown.next_attempt_time, shown.next_attempt_time is not None)
        wanted = wanted.but(attempts=shown.attempts)
    own, others = same_work(context, run)
    if wanted.commit and any(
        each.order > own.order and each.status_commit == wanted.commit for each in others
    ):
        # The commit shows what a later run says.
        return Result(status.but(commit_status=wanted))
    token = status.turn, wanted.model_dump_json()
    done = context.background_tasks(run).ask("commit status", token, partial(_show, context, run, wanted))
    return Result(status.but(commit_status=done.result()) if done else status, has_pending_work=True)


async def _show(context: Context, run: Run, wanted: CommitStatus) -> CommitStatus:
    name, number = names.STATUS_PREFIX + run.spec.automation_ref.name, run.trigger.pull_request or 0
    try:
        forge = await _connect(context, run)
        wanted = wanted.but(commit=wanted.commit or (await forge.get_pull(number)).commit)
        await forge.set_commit_status(number, name, wanted, _link(context, run))
    except (ForgeError, SecretError, ApiError) as error:
        return _after_failure(wanted, error).but(error=str(error)[:1000])
    return wanted.but(attempts=None)


def _after_failure(tried: _Tried, error: _Failure) -> _Tried:
    """Its next attempt is unset if waiting will not help."""
    attempts = (tried.attempts or 0) + 1
    temporary = error.temporary if isinstance(error, ForgeError) else isinstance(error, ApiError)
    wait = (error.wait or None) if isinstance(error, ForgeError) else None
    return tried.but(
        attempts=attempts, next_attempt_time=retry_time(attempts, now(), wait) if temporary else None
    )


async def _connect(context: Context, run: Run) -> ForgeClient:
    repository = proposals.target_repository(lifecycle.settings_of(run.status), run.trigger)
    assert repository
    remote = await context.secrets.remote(run.metadata.namespace, repository, write=True)
    forge = await registry.connect(context.http, remote)
    context.client.before_write()
    return forge


def _link(context: Context, run: Run) -> str | None:
    return context.install.run_url(run.metadata.namespace, run.metadata.name)
