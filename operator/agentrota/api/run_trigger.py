"""An AutomationRun's `trigger`: what started it, and what it is about."""

import re
from typing import Annotated

from pydantic import Field

from agentrota.api.base import Duration, Model, Text, Time
from agentrota.api.phases import TriggerType

MAX_TRIGGER_DATA_BYTES = 32 * 1024

# GitLab numbers merge requests apart from issues, and writes them with an exclamation mark.
FORGE_SUBJECT = re.compile(
    r"(?P<repository>[\w.-]{1,100}(/[\w.-]+)+)(?P<sign>[#!])(?P<number>\d{1,9})", re.ASCII
)


class Trigger(Model):
    type: TriggerType = "Manual"
    """What started the run. Only the operator and the gateway may set any but Manual."""
    id: Text | None = None
    """The delivery's identity, if it could be sent again."""
    scheduled_for: Time | None = None
    """The due time."""
    due_times: Annotated[int, Field(ge=1)] | None = None
    """How many due times a late run stands for."""
    subject: Text | None = None
    """The card, pull request or issue, such as acme/api#12. It is the one field that a person may set."""
    url: Annotated[str, Field(max_length=2048)] | None = None
    """The subject's page."""
    repository: Text | None = None
    """The subject's repository, as owner/name."""
    pull_request: int | None = None
    """The number of the pull request whose head is fetched."""
    base_branch: Text | None = None
    """The branch that this pull request would be merged into."""
    pushed_commit: Text | None = None
    """The commit whose push to that pull request is the event."""
    added_labels: Annotated[list[Text], Field(max_length=100)] | None = None
    """The labels whose adding to the subject is the event."""
    cooldown: Duration | None = None
    """The cooldown of the rule that matched."""
    stranger: Annotated[str, Field(max_length=1024)] | None = None
    """Why the event's sender may not start a run. The run only records that, and is Skipped."""
    data: Annotated[
        dict[str, Annotated[str, Field(max_length=MAX_TRIGGER_DATA_BYTES)]], Field(max_length=24)
    ] = {}
    """Outside text, at most 32 KiB: placeholders' values by name, and a webhook's body under body."""

    @property
    def number(self) -> int | None:
        """The subject's number, if it is an issue or a pull request of `repository`."""
        found = FORGE_SUBJECT.fullmatch(self.subject or "")
        return self.pull_request or (int(found["number"]) if found and self.repository else None)

    @property
    def is_subject_by_hand(self) -> bool:
        return self.type == "Manual" and self.subject is not None
