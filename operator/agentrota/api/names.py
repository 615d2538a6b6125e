"""Labels, annotations, ports and derived names."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any, Literal, cast

GROUP = "agentrota.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

AUTOMATION_LABEL = f"{GROUP}/automation"
RUN_LABEL = f"{GROUP}/run"
STEP_LABEL = f"{GROUP}/step"
BUILT_IN_LABEL = f"{GROUP}/built-in"

RUN_REQUESTED = f"{GROUP}/run-requested"
# On an Automation: the hex SHA-256 of its webhook's token.
WEBHOOK_HASH = f"{GROUP}/webhook-hash"
# On a run. A copy from a backup carries UIDs that no longer match, and starts nothing.
AUTOMATION_UID = f"{GROUP}/automation-uid"
RUN_UID = f"{GROUP}/run-uid"
# On a Job: its step's key, such as turn-2-1.
STEP_KEY = f"{GROUP}/step-key"
# On the Lease, from a leader that has stopped cleanly until the next takes it.
HANDOVER = f"{GROUP}/handover"
# On the Secret of the install's CA: asks the gateway for a new one.
ROTATE = f"{GROUP}/rotate"

MEMORY_CONFIG_MAP = "agentrota-memory"
BRANCH_PREFIX = "agentrota/"
# Before the Automation's name, in the name of the commit status that outputs.status posts.
STATUS_PREFIX = "agentrota/"
# A trailer of every commit that we push, with the value NAMESPACE/AUTOMATION.
AUTOMATION_TRAILER = "Agentrota-Automation"

TOKEN_AUDIENCE = "agentrota"
RECORD_KEY_HEADER = "X-Record-Key"

PUBLIC_PORT = 8080
SESSIONS_PORT = 8081
RECORDS_PORT = 8082
HEALTH_PORT = 8083
METRICS_PORT = 9090

MAX_NAME = 63

# The newest format of each kind of stored data that this version can read. Anything newer is left untouched.
PROGRESS_FORMAT = 2
LEDGER_FORMAT = 1
MEMORY_FORMAT = 1
RECORD_FORMAT = 1

_ARGO_CD_MANAGERS = ("argocd-controller", "argocd-application-controller")

StepName = Literal["checkout", "precondition", "turn", "fresh-checkout", "checks", "apply"]

# Before a service's name, in the name of its container and of the one that waits for its port.
SERVICE_PREFIX = "service-"
SERVICE_WAIT_PREFIX = "wait-for-"


def short_hash(*parts: str, length: int = 12) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:length]


def _with_suffix(name: str, suffix: str) -> str:
    return f"{name[: MAX_NAME - len(suffix) - 1].rstrip('-.')}-{suffix}"


def run_name(automation: str, automation_uid: str, trigger_type: str, identity: str) -> str:
    """Derives a run's name from its trigger.

    The same trigger always gets the same name, so it cannot run twice.
    """
    return _with_suffix(automation, short_hash(automation_uid, trigger_type, identity))


def lock_of(run: str) -> str:
    """The part of a derived run name that an Automation's ledger remembers."""
    return run.rpartition("-")[2]


def child_name(run: str, run_uid: str, key: str) -> str:
    """The name of a run's Job (by its step's key), volume or NetworkPolicy."""
    return _with_suffix(run.replace(".", "-"), f"{key}-{short_hash(run_uid, length=8)}")


def checkout_key(number: int) -> str:
    return f"checkout-{number}"


def turn_key(turn: int, attempt: int) -> str:
    return f"turn-{turn}-{attempt}"


def apply_key(number: int) -> str:
    return f"apply-{number}"


def precondition_key(number: int) -> str:
    return f"precondition-{number}"


def fresh_checkout_key(number: int) -> str:
    return f"fresh-checkout-{number}"


def checks_key(turn: int, number: int) -> str:
    return f"checks-{turn}-{number}"


STEP_KEY_PATTERN = re.compile(r"(checkout|precondition|fresh-checkout|apply|(turn|checks)-\d{1,4})-\d{1,4}")


def step_name(key: str) -> StepName:
    """The start of a step's key. `rules.run.step_table` says what each step may do."""
    return cast(StepName, key.rstrip("-0123456789"))


def gitops_tool(metadata: Mapping[str, Any]) -> str | None:
    """Returns the GitOps tool that manages the object, and so would create it again after a deletion.

    Only marks that the tool itself sets count. People and templates set the app.kubernetes.io labels too.
    """
    labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    if "kustomize.toolkit.fluxcd.io/name" in labels or "helm.toolkit.fluxcd.io/name" in labels:
        return "Flux"
    if "argocd.argoproj.io/tracking-id" in annotations or "argocd.argoproj.io/instance" in labels:
        return "Argo CD"
    # Argo CD before 3.0 sets only app.kubernetes.io/instance, but the API server records who wrote it.
    if any(entry.get("manager") in _ARGO_CD_MANAGERS for entry in metadata.get("managedFields", ())):
        return "Argo CD"
    return "Helm" if "meta.helm.sh/release-name" in annotations else None
