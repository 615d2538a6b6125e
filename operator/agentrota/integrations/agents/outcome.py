"""Chooses an attempt's outcome from the agent's result and what the runner observed."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from agentrota.api.base import duration_text
from agentrota.api.step_outcomes import TurnOutcome
from agentrota.integrations.agents.base import AgentResult, ToolRequest

VOLUME_FULL = "The run's volume is full. Raise spec.session.volume.size, and start a new run."
OUT_OF_MEMORY = "The session ran out of memory. Raise spec.session.pod.resources.limits.memory."
INTERRUPTED = "The pod was told to end before the agent had finished."

# A rate limit has no known reset time, so the run waits 1, 2, 4, 8 and 16 minutes before it gives up.
_MAX_RATE_LIMIT_WAITS = 5


@dataclass(frozen=True)
class AttemptSummary:
    result: AgentResult
    """What the agent reported."""
    stop_reason: Literal["Interrupted", "Timeout"] | None = None
    timeout_seconds: float = 0
    volume_full: bool = False
    memory_killed: bool = False
    """Whether the kernel killed some process. The agent may have recovered from that."""
    tool_request: ToolRequest | None = None
    throttled: int = 0
    """How many attempts in a row met a rate limit before this one."""


def attempt_outcome(attempt: AttemptSummary, now: datetime) -> TurnOutcome:
    """The message is not yet redacted or cut to size."""
    result = attempt.result
    outcome = TurnOutcome(result="Done")
    if attempt.stop_reason == "Interrupted":
        return outcome.but(result="Interrupted", message=INTERRUPTED)
    # Even if the agent says that it is done: its last writes may be lost.
    if attempt.volume_full:
        return outcome.but(result="VolumeFull", message=VOLUME_FULL)
    if attempt.stop_reason == "Timeout":
        limit = duration_text(timedelta(seconds=attempt.timeout_seconds))
        message = f"The agent had not finished after {limit}. Raise spec.session.timeout, or ask for less."
        return outcome.but(result="Timeout", message=message)
    if result.result == "AgentFailed" and attempt.memory_killed:
        return outcome.but(result="OutOfMemory", message=OUT_OF_MEMORY)
    if result.result == "Throttled" and attempt.throttled < _MAX_RATE_LIMIT_WAITS:
        resets_at = now + timedelta(minutes=2**attempt.throttled)
        return outcome.but(result="UsageLimit", message=result.message, resets_at=resets_at)
    if result.result == "Throttled":
        fix = "Waiting has not helped. Raise the key's rate limit, or run fewer sessions at once."
        return outcome.but(result="AgentFailed", message=f"{fix} {result.message}")
    if result.result == "Done" and attempt.tool_request:
        return outcome.but(result=attempt.tool_request[0], message=attempt.tool_request[1])
    return outcome.but(result=result.result, message=result.message, resets_at=result.resets_at)
