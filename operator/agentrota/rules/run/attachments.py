"""The files that a run's turns have attached."""

from collections.abc import Sequence

from agentrota.api.outputs import MAX_ATTACHMENTS, Attachment
from agentrota.api.run_status import RunStatus


def after_turn(status: RunStatus, key: str, attached: Sequence[Attachment]) -> RunStatus:
    """A file replaces an earlier one of its name. Some file systems do not tell letter case apart."""
    files = (*(status.attachments or ()), *(each.but(step=key) for each in attached))
    by_name = {each.name.casefold(): each for each in files}
    return status.but(attachments=list(by_name.values())[:MAX_ATTACHMENTS] or None)
