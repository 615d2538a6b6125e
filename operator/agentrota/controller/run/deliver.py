"""Sends the pending entries of status.deliveries, one part at a time and each channel on its own.

A part is noted once the service has accepted it. If the operator dies in between, that part arrives twice.
"""

from datetime import datetime
from functools import partial
from typing import cast

from agentrota.api import names
from agentrota.api.base import now
from agentrota.api.channels import Channel
from agentrota.api.run import Run
from agentrota.api.run_status import Delivery, RunStatus
from agentrota.clients.kube import ApiError, SecretError, read_secret
from agentrota.controller.context import Context, Result, earliest
from agentrota.controller.records import RecordsError
from agentrota.integrations.channels import (
    DeliveryFailure,
    Notice,
    NoticeKind,
    channel_names,
    client_for,
    notice_for,
)
from agentrota.rules.run import lifecycle, notices, proposals, review


async def step(context: Context, run: Run, moment: datetime) -> Result[RunStatus]:
    status, settings = run.status, lifecycle.settings_of(run.status)
    if all(each.state != "Pending" for each in status.deliveries):
        return Result(status)
    # The message says what became of the changes, the proposals or the memory.
    unfinished = (
        settings.memory == "Refresh"
        and status.phase == "Succeeded"
        and status.turn > status.progress.follow_on.remembered
    )
    posting = (output := proposals.next_to_post(status)) and not output.attempts
    if status.progress.applying or review.needs_pull_request(status) or posting or unfinished:
        return Result(status, has_pending_work=True)
    background_tasks = context.background_tasks(run)
    channels = dict(zip(channel_names(settings.delivery), settings.delivery, strict=True))
    deliveries, retry_times = list(status.deliveries), []
    for index, pending in enumerate(deliveries):
        # Within a channel, messages keep their order.
        channel = channels.pop(pending.channel, None) if pending.state == "Pending" else None
        if channel is None:
            continue
        if pending.next_attempt_time and moment < pending.next_attempt_time:
            retry_times.append(pending.next_attempt_time)
        elif sent := background_tasks.ask(
            pending.channel,
            (index, pending.model_dump_json()),
            partial(_send, context, run, channel, pending),
        ):
            deliveries[index] = sent.result()
    return Result(status.but(deliveries=deliveries), earliest(*retry_times), has_pending_work=True)


async def _send(context: Context, run: Run, channel: Channel, pending: Delivery) -> Delivery:
    if notices.is_outdated(pending, run.status):
        return pending.but(
            state="Failed", message="The run moved on before it could be sent.", next_attempt_time=None
        )
    try:
        client, field = client_for(channel), f"spec.delivery[].{channel.kind}.secretRef"
        parts = client.messages(await _notice(context, run, pending))
        secret = await read_secret(
            context.client, run.metadata.namespace, channel.settings.secret_ref.name, field
        )
        client.check_secret(secret, field)
        context.client.before_write()
        if pending.parts_sent < len(parts):
            await client.send(context.http, secret, parts[pending.parts_sent], _message_id(run, pending))
    except DeliveryFailure as error:
        return notices.failed(
            pending, str(error), now(), retry_after=error.retry_after, permanent=error.permanent
        )
    except (SecretError, RecordsError, ApiError) as error:
        return notices.failed(pending, str(error), now(), retry_after=None, permanent=False)
    return pending.but(
        state="Delivered" if pending.parts_sent + 1 >= len(parts) else "Pending",
        parts_sent=pending.parts_sent + 1,
        message=None,
        next_attempt_time=None,
    )


def _message_id(run: Run, pending: Delivery) -> str:
    """The same for each retry of a message, and different for any other message."""
    what = pending.channel, pending.turn, pending.notice
    # A turn can have two notices of one kind. A channel's are sent in order, so the earlier ones have ended.
    earlier = sum(
        (each.channel, each.turn, each.notice) == what and each.state != "Pending"
        for each in run.status.deliveries
    )
    return "msg_" + names.short_hash(
        run.metadata.uid, *map(str, (*what, earlier, pending.parts_sent)), length=32
    )


async def _notice(context: Context, run: Run, pending: Delivery) -> Notice:
    install, metadata = context.install, run.metadata
    text = None
    if pending.notice == "Result" and lifecycle.settings_of(run.status).memory != "Refresh":
        text = await context.records.result(run, pending.turn)
    link = install.run_url(metadata.namespace, metadata.name)
    return notice_for(cast(NoticeKind, pending.notice), run, text, link)
