"""What each step is to do, from its run's status and from the records of earlier checkouts and applies."""

import contextlib
from functools import partial

from fastapi import HTTPException

from agentrota import prompt
from agentrota.api import formats, names
from agentrota.api.assignments import (
    ApplyAssignment,
    CheckoutAssignment,
    ChecksAssignment,
    CommandToRun,
    TurnAssignment,
)
from agentrota.api.automation import AutomationSpec
from agentrota.api.base import Model, duration
from agentrota.api.remote import Base, Remote
from agentrota.api.run import Decision, Run
from agentrota.api.step_outcomes import CheckoutOutcome
from agentrota.api.text import clip
from agentrota.clients import kube
from agentrota.gateway import secrets
from agentrota.gateway.context import GatewayContext
from agentrota.gateway.records.routes import cache_report_of, outcome_of
from agentrota.gateway.steps import subject
from agentrota.gateway.steps.cache import cache_assignment
from agentrota.gateway.steps.file_names import chosen_indexes, file_names
from agentrota.gateway.steps.identity import CallingStep
from agentrota.gateway.steps.proxy_access import proxy_access
from agentrota.integrations.agents import providers
from agentrota.rules.automation import memory
from agentrota.rules.run import check_results, proposals, recording, review_text, run_inputs, step_table
from agentrota.rules.run.settings import is_about, target_branch
from agentrota.rules.run.subject import subject_repository
from agentrota.rules.run.variables import variables_of

_MAX_RESULT_BYTES = 60_000


async def assignment_for(
    context: GatewayContext, caller: CallingStep, run: Run, settings: AutomationSpec
) -> Model:
    try:
        return await _BUILDERS[caller.step.name](context, caller, run, settings)
    except kube.SecretError as error:
        raise HTTPException(422, str(error)) from None


async def _bases(context: GatewayContext, caller: CallingStep, checkout: str | None) -> list[Base]:
    if checkout is None:
        return []
    outcome = await outcome_of(context.store, caller.place, checkout)
    if not isinstance(outcome, CheckoutOutcome):
        raise HTTPException(422, f"The record store has lost this run's {checkout}. Start another run.")
    return outcome.bases


async def _remotes(
    context: GatewayContext, caller: CallingStep, run: Run, settings: AutomationSpec, bases: list[Base]
) -> list[Remote]:
    assert caller.step.git_credential, "Only a step with a git credential is told its remotes."
    trigger, remotes = run.trigger, []
    is_merge_request = "!" in (trigger.subject or "")
    for repository in settings.repositories:
        remote = Remote(
            name=repository.folder,
            url=repository.url,
            branch=target_branch(trigger, repository),
            pull_request=trigger.pull_request if is_about(trigger, repository) else None,
            forge=repository.forge
            or ("GitLab" if is_merge_request and is_about(trigger, repository) else None),
            api_url=repository.api_url,
            submodules=repository.submodules,
            lfs=repository.lfs,
            depth=repository.depth,
            paths=repository.paths,
            credential=await secrets.git_credential(
                context, caller.place.namespace, repository, write=caller.step.git_credential == "Write"
            ),
        )
        if base := next((each for each in bases if each.name == remote.name), None):
            remote = remote.but(branch=base.branch, commit=base.commit)
        if caller.step is step_table.CHECKOUT and repository is subject_repository(settings, trigger):
            pull = await subject.open_pull(context, caller.place.namespace, repository, remote)
            remote = remote.but(branch=pull.head, instructions_branch=pull.base, pull_request=None)
        remotes.append(remote)
    return remotes


def _branch(run: Run) -> str:
    return run.status.branch or names.BRANCH_PREFIX + run.metadata.name


async def _checkout(
    context: GatewayContext, caller: CallingStep, run: Run, settings: AutomationSpec
) -> Model:
    cache = await cache_report_of(context.store, caller.place, caller.key) if settings.session.cache else None
    needs_setup = settings.session.setup and not (cache and cache.is_warm)
    if not needs_setup and await outcome_of(context.store, caller.place, caller.key):
        raise HTTPException(410, f"The step {caller.key} has its outcome, so a turn may be using the volume.")
    changes, progress = run.status.changes, run.status.progress
    restored = (
        changes.checkout if changes and progress.worktree.restore and not progress.worktree.rebased else None
    )
    if caller.step is step_table.FRESH_CHECKOUT and changes:
        restored = changes.checkout
    return CheckoutAssignment(
        branch=_branch(run),
        repositories=await _remotes(context, caller, run, settings, await _bases(context, caller, restored)),
        setup=settings.session.setup,
        files=[file.path for file in settings.session.files],
        outbound=context.install.outbound,
        proxy=proxy_access(context, caller, settings.session.network) if settings.session.setup else None,
        cache=cache_assignment(context, caller, settings),
    )


async def _turn(context: GatewayContext, caller: CallingStep, run: Run, settings: AutomationSpec) -> Model:
    status, progress, agent, session = run.status, run.status.progress, settings.agent, settings.session
    namespace = caller.place.namespace
    if not progress.active_step.salvage:
        # Read here only to be checked: an agent would try for minutes, or go on without its tools.
        await secrets.model_credential(
            context.install, namespace, agent, partial(kube.read_secret, context.client)
        )
        for server in agent.mcp_servers:
            await secrets.tool_token(context, namespace, server)
    told, earlier = await _prompts(context, caller, run, settings), recording.earlier_changes(status)
    rights = proposals.rights(run)
    return TurnAssignment(
        turn=status.turn,
        attempt=progress.turn.attempt,
        prompt=told.new,
        full_prompt=told.full,
        instructions=prompt.instructions(settings, rights.kinds),
        variables=variables_of(run),
        outputs=rights,
        attachments=status.attachments or [],
        agent=agent.type,
        model=agent.model,
        provider=agent.provider,
        region=agent.region,
        project=agent.project,
        effort=agent.effort,
        command=agent.command,
        proxied=providers.uses_gateway(agent),
        internet=session.network.mode == "Internet",
        tool_servers=[server.name for server in agent.mcp_servers],
        timeout_seconds=duration(session.timeout).total_seconds(),
        bases=await _bases(context, caller, progress.worktree.base if settings.repositories else None),
        files=[file.path for file in session.files],
        protected_paths=settings.changes.protected_paths,
        after_setup=progress.worktree.untouched and bool(session.setup or settings.precondition),
        record_changes=settings.changes.mode != "Ignore",
        earlier_turns=progress.turn.ended,
        diff=earlier.step if earlier else None,
        decided=(earlier and earlier.files) or [],
        made_on=(earlier and earlier.made_on) or [],
        restore="Rebase"
        if recording.is_rebasing(status)
        else "Restore"
        if progress.worktree.restore
        else None,
        salvage=progress.active_step.salvage is not None,
        probe_port=context.install.ports.records,
        require_isolation=context.install.require_network_isolation,
        outbound=context.install.outbound.but(proxy_url=None),
        proxy=None if progress.active_step.salvage else proxy_access(context, caller, session.network),
    )


async def _checks(context: GatewayContext, caller: CallingStep, run: Run, settings: AutomationSpec) -> Model:
    """For the checks and for the precondition."""
    session, changes = settings.session, run.status.changes if caller.step is step_table.CHECKS else None
    listed = [(each.name, each.run, each.timeout) for each in settings.verify.checks]
    checkout = changes.checkout if changes else run.status.progress.worktree.base
    return ChecksAssignment(
        commands=[
            CommandToRun(
                name=name, run=script, timeout_seconds=duration(limit or session.timeout).total_seconds()
            )
            for name, script, limit in (
                listed if changes else [("precondition", settings.precondition or "", None)]
            )
        ],
        bases=await _bases(context, caller, checkout if settings.repositories else None),
        files=[file.path for file in session.files],
        diff=changes.step if changes else None,
        decided=(changes and changes.files) or [],
        made_on=(changes and changes.made_on) or [],
        restore="Restore" if changes else None,
        after_setup=bool(session.setup),
        variables=variables_of(run),
        probe_port=context.install.ports.records,
        require_isolation=context.install.require_network_isolation,
        outbound=context.install.outbound.but(proxy_url=None),
        proxy=proxy_access(context, caller, session.network),
    )


async def _prompts(
    context: GatewayContext, caller: CallingStep, run: Run, settings: AutomationSpec
) -> prompt.Prompts:
    client, namespace = context.client, run.metadata.namespace
    kept, news = None, []
    if settings.memory != "None":
        kept = await client.find(kube.Kind.CONFIG_MAP, namespace, names.MEMORY_CONFIG_MAP)
    if settings.memory == "Refresh":
        since = memory.refreshed_at(kept)
        async for each in client.each(kube.Kind.RUN, namespace):
            with contextlib.suppress(formats.Unreadable):
                if each.get("status", {}).get("turn") and memory.is_news(
                    other := formats.read_run(each), since
                ):
                    news.append(other.but(status=other.status.but(settings=None)))
    about = (each.folder for each in settings.repositories if is_about(run.trigger, each))
    return prompt.prompts(
        run,
        settings,
        pull_request_in=next(about, None),
        notes=memory.notes(kept),
        news=news,
        review=await _review(context, caller, run),
        input_values=run_inputs.values(settings.inputs, run.spec.inputs),
    )


async def _review(context: GatewayContext, caller: CallingStep, run: Run) -> prompt.ReviewNews | None:
    """What became of the changes of the turn before."""
    status, changes = run.status, run.status.changes
    if changes is None or status.progress.active_step.salvage:
        return None
    files: list[str] = []
    if changes.step and (changes.applied_count or changes.rejected_count):
        files = await file_names(context.store, caller.place, changes.step)
    return prompt.ReviewNews(changes, files, recording.is_rebasing(status))


async def _apply(context: GatewayContext, caller: CallingStep, run: Run, settings: AutomationSpec) -> Model:
    changes, progress, trigger = run.status.changes, run.status.progress, run.trigger
    if not (changes and changes.digest and (changes.step or progress.apply.removes_branches)):
        raise HTTPException(422, "This run has no recorded changes to apply.")
    decision = None if progress.apply.decision is None else run.spec.decisions[progress.apply.decision]
    remotes = await _remotes(context, caller, run, settings, await _bases(context, caller, changes.checkout))
    first_pod = await context.store.create(
        caller.place.path(caller.key, "first-pod"), caller.pod_uid.encode()
    )
    about_something = trigger.type in ("Card", "Event") or trigger.is_subject_by_hand
    namespace, policy, persons = (
        caller.place.namespace,
        settings.changes,
        subject_repository(settings, trigger),
    )
    # A step that may have pushed already must be able to look, whatever has become of the pull request.
    may_have_pushed = first_pod != caller.pod_uid.encode() or progress.apply.unconfirmed is not None
    if persons and not (may_have_pushed or progress.apply.removes_branches or (decision and decision.branch)):
        await subject.open_pull(context, namespace, persons, remotes[settings.repositories.index(persons)])
    return ApplyAssignment(
        identity=f"{caller.place.uid}/{names.apply_key(progress.apply.unconfirmed or progress.apply.number)}",
        repeated=first_pod != caller.pod_uid.encode(),
        confirm_only=progress.apply.unconfirmed is not None,
        namespace=caller.place.namespace,
        automation=run.spec.automation_ref.name,
        run=caller.run,
        branch=_branch(run),
        repositories=remotes,
        diff=changes.step or "",
        # The pod holds the record to this. It is the one that the decision covers, as no turn is running.
        digest=changes.digest,
        files=decision.files if decision else None,
        decided=changes.files or [],
        target_branch=decision.branch if decision else None,
        by=decision.by if decision else None,
        allow_secrets=bool(decision and decision.allow_secrets),
        pull_request=bool(decision.pull_request) if decision else True,
        pull_requests=changes.pull_requests or [],
        merge=decision.merge if decision else None,
        overwrite=decision.overwrite if decision else None,
        remove_branches=(changes.branches or []) if progress.apply.removes_branches else [],
        protected_paths=settings.changes.protected_paths,
        setup_note=review_text.setup_note(changes),
        checks=check_results.for_pull_request(
            run.status, await _chosen_count(context, caller, run, decision)
        ),
        result=await _result(context, caller, run),
        subject=trigger.subject if about_something else None,
        subject_url=trigger.url if about_something else None,
        subject_repository=persons.folder if persons else None,
        replaces=policy.when_pending == "Replace",
        descriptions=changes.descriptions or [],
        message=decision.message if decision else None,
        run_url=context.install.run_url(namespace, caller.run),
        commit_policy=policy.commit,
        signing_key=await secrets.signing_key(context, namespace, policy.commit.signing_key_ref),
        pull_request_policy=policy.pull_request,
        outbound=context.install.outbound,
    )


async def _chosen_count(
    context: GatewayContext, caller: CallingStep, run: Run, decision: Decision | None
) -> int:
    """How many pending files a decision chooses, by their names or their folders'."""
    changes = run.status.changes
    assert changes
    if not (decision and decision.files and changes.step and run.status.checks):
        return changes.pending_count
    chosen = await chosen_indexes(context.store, caller.place, changes.step, decision.files)
    return sum(state == "Pending" for index, state in enumerate(changes.states()) if index in chosen)


async def _result(context: GatewayContext, caller: CallingStep, run: Run) -> str:
    for key in reversed(run.status.progress.turn.ended):
        if result := await context.store.read(caller.place, key, "result"):
            return clip(result.decode(errors="replace"), _MAX_RESULT_BYTES)
    return ""


_BUILDERS = {
    "checkout": _checkout,
    "precondition": _checks,
    "turn": _turn,
    "fresh-checkout": _checkout,
    "checks": _checks,
    "apply": _apply,
}
