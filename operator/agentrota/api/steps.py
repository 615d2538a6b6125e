"""How a run's pods, the gateway and the operator talk. `api.assignments` and `api.step_outcomes` say what.

A pod knows only the gateway's address, its CA (see `api.tls`) and its own token.
On the sessions port, with `runner_headers`:

    GET  /assignment            its assignment. 503 with Retry-After: not in the run's status yet. 410: over.
                                422: it cannot be done, as when a turn's runner is of another release.
    POST /claim                 a step's first act; it gets a Claim. 409: this attempt is claimed already.
    GET  /assignment/network    after a clone that a setup follows: a Probe. 503: the pod has not got it yet.
    PUT  /records/NAME          a record of its own step, once. The same bytes again are fine; others are 409.
    GET  /records/STEP/NAME     a record of its own run
         /model/...             the model's API; the token may also come as x-api-key
         /tools/NAME            an MCP server

The agent can read the token. So the runner makes up a key, which never leaves its memory but for these
requests, and its claim binds the step to it. From then on, uploads, the assignment and PRIVATE_RECORDS
need that key.

On the records port, with the run's status.recordKey in the header X-Record-Key:

    GET  /runs/NAMESPACE/RUN/STEP        a StepReport; with ?wait=outcome or ?wait=cache, once it has that
    GET  /runs/NAMESPACE/RUN/STEP/NAME   a record

The outcome is always a step's last record. A turn's records come from a pod in which an agent ran, so nothing
that decides where a credential or a commit goes is taken from them.

This module imports no model, so that the runner can use it before it has loaded pydantic.
"""

from enum import IntEnum
from typing import Literal
from urllib.parse import urlsplit

RecordName = Literal[
    "outcome", "conversation", "result", "state", "changes", "secrets", "conflicts", "output", "attachments"
]
# These may hold Secrets' values, so only the run's runners get them.
PRIVATE_RECORDS = ("state", "secrets")
# In bytes. The gateway answers 413 past these.
RECORD_LIMITS: dict[RecordName, int] = {
    "outcome": 512 << 10,
    "conversation": 64 << 20,
    "result": 4 << 20,
    "state": 256 << 20,
    "changes": 256 << 20,
    "secrets": 16 << 20,
    "conflicts": 16 << 20,
    "output": 32 << 20,
    "attachments": 200 << 20,
}

# Raise this when a runner of the last release would get a new turn wrong, such as by ignoring a new field.
PROTOCOL = "2"
PROTOCOL_HEADER = "X-Runner-Protocol"
RUNNER_KEY_HEADER = "X-Runner-Key"

GATEWAY_VARIABLE = "AGENTROTA_GATEWAY"
# The certificate of the CA that vouches for a gateway whose URL is https.
CA_VARIABLE = "AGENTROTA_GATEWAY_CA"
# The gateway's port that an isolated pod must not reach.
PROBE_PORT_VARIABLE = "AGENTROTA_PROBE_PORT"
TOKEN_VARIABLE = "AGENTROTA_TOKEN_FILE"
WORKSPACE_VARIABLE = "AGENTROTA_WORKSPACE"
FILES_VARIABLE = "AGENTROTA_FILES"
HANDOFF_VARIABLE = "AGENTROTA_HANDOFF"
TERMINATION_LOG_VARIABLE = "AGENTROTA_TERMINATION_LOG"
# The names of the variables that came from Secrets, with commas between. Their values are redacted.
SECRETS_VARIABLE = "AGENTROTA_SECRET_VARIABLES"

# Before the name of a variable of session.env that the runner must not get itself.
WITHHELD_PREFIX = "AGENTROTA_WITHHELD_"

# Not looked up on the PATH, which may lead to the volume.
RUNNER = "/opt/agentrota/bin/agentrota-session"
TOKEN_FILE = "/var/run/agentrota/token"
# The run's volume. Apply Jobs have an empty folder here.
WORKSPACE = "/workspace"
# session.files, each named by its place in the list.
FILES = "/var/run/agentrota-files"
# Where the clone leaves the script and network settings for setup, whose container has no token.
HANDOFF = "/var/run/agentrota-handoff"
# Where setup says why it failed. The clone has uploaded the outcome by then, so a checkout with a setup is
# done only when its outcome says Done and its Job has succeeded.
TERMINATION_LOG = "/dev/termination-log"


class ExitCode(IntEnum):
    """Why a runner ended without being able to report it in an outcome. The numbers are from sysexits.h."""

    GATEWAY_SILENT = 69
    GATEWAY_FAILING = 75
    NOT_ISOLATED = 77


NOT_ISOLATED = (
    "The pod could reach a port that its NetworkPolicy forbids, so nothing was started in it. Use a "
    "network plugin that enforces NetworkPolicy, and check that neither another policy nor "
    "spec.session.network.allow opens the gateway's records port. On EKS with IPv6, set "
    "ENABLE_V4_EGRESS=false on the VPC CNI. To run without isolation, set the chart value "
    "requireNetworkIsolation: false."
)
# How long a NetworkPolicy may take to come into force.
PROBE_SECONDS = 30

# The field of a StepReport that `?wait=` waits for, and for how long. The operator gives any answer 10 s.
Awaited = Literal["outcome", "cache"]
REPORT_WAIT_SECONDS = 8
CHECKOUT_TIMEOUT_SECONDS = 3600
APPLY_TIMEOUT_SECONDS = 900


def runner_headers(token: str, key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}", PROTOCOL_HEADER: PROTOCOL, RUNNER_KEY_HEADER: key}


def address_of(gateway_url: str) -> tuple[str, int]:
    parts = urlsplit(gateway_url)
    return parts.hostname or "", parts.port or 80
