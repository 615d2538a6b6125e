"""Turns a signed webhook delivery from an outside service into a run's trigger.

Nothing here does I/O or reads the clock.
"""

from agentrota.integrations.events.conditions import depends_on_guesses, trigger_for, why_not
from agentrota.integrations.events.event import DeliveryError, Event, SignedDelivery, Source
from agentrota.integrations.events.gitea import GITEA
from agentrota.integrations.events.github import GITHUB
from agentrota.integrations.events.gitlab import GITLAB
from agentrota.integrations.events.linear import LINEAR
from agentrota.integrations.events.sentry import SENTRY

__all__ = [
    "SOURCES",
    "DeliveryError",
    "Event",
    "SignedDelivery",
    "Source",
    "depends_on_guesses",
    "trigger_for",
    "why_not",
]

SOURCES = {source.name: source for source in (GITHUB, GITLAB, GITEA, LINEAR, SENTRY)}
