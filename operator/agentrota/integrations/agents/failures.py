"""Messages for an agent's failures. Each names the cause and the fix."""

import re

from agentrota.api.assignments import TurnAssignment
from agentrota.integrations.agents.base import AgentResult
from agentrota.integrations.agents.providers import CLOUDS

# The status that a provider's error usually comes with.
_STATUS_BY_TEXT = (
    (r"rate.?limit|too many (requests|tokens)", 429),
    (r"(invalid|incorrect) (x-)?api.key|unauthorized", 401),
    (r"model.*(not exist|not found)", 404),
)


def is_permanent(status: int | None) -> bool:
    """Whether no retry can help, though both agents would try for minutes."""
    return status is not None and 400 < status < 500 and status not in (408, 409, 413, 429)


def api_error(assignment: TurnAssignment, status: int | None, detail: str) -> AgentResult:
    """`detail` is the agent's own error message."""
    if status == 429:
        return AgentResult("Throttled", f"The model's rate limit was reached. The agent said: {detail}")
    return AgentResult("AgentFailed", f"{_suggested_fix(assignment, status)} The agent said: {detail}")


def from_text(assignment: TurnAssignment, detail: str) -> AgentResult | None:
    """For an agent that reports no HTTP status. None if the text shows no known cause."""
    if re.search("exceeded your current quota|credit balance is too low", detail):
        return no_credit(detail)
    status = next((code for text, code in _STATUS_BY_TEXT if re.search(text, detail, re.IGNORECASE)), None)
    return api_error(assignment, status, detail) if status else None


def no_credit(detail: str) -> AgentResult:
    fix = "The key's account has no credit left. Add some, or use another key."
    return AgentResult("AgentFailed", f"{fix} The agent said: {detail}")


def no_key(variable: str) -> AgentResult:
    return AgentResult(
        "AgentFailed", f"The agent has no key. Set spec.agent.secretRef, or {variable} in spec.session.env."
    )


def tool_server_failed(name: str) -> AgentResult:
    fix = f'The tool server "{name}" cannot be used. Check its url and secretRef in spec.agent.mcpServers.'
    return AgentResult("AgentFailed", fix, tool_server=name)


def all_denied() -> AgentResult:
    return AgentResult(
        "AgentFailed",
        "Every tool call was denied, so no work was done. Check the agent's settings in the session image.",
    )


def _suggested_fix(assignment: TurnAssignment, status: int | None) -> str:
    key = "the Secret in spec.agent.secretRef" if assignment.proxied else "spec.session.env"
    # Without the internet, a 403 for a model that the gateway does not serve is its URL proxy's.
    if status in (None, 403) and not (assignment.proxied or assignment.internet):
        return (
            "The model cannot be reached. Set spec.agent.secretRef, or allow POST to its API in "
            "spec.session.network.urls."
        )
    if status in (401, 403) and assignment.provider in CLOUDS:
        return (
            f"{assignment.provider} refused the request. Check that {key}, or else the gateway's identity, "
            "is valid and may call this model."
        )
    if status in (401, 403):
        return f"The model's API refused the key. Check {key}."
    if status == 404:
        model = f'the model "{assignment.model}"' if assignment.model else "the agent's default model"
        return f"The model's API does not know {model}. Check spec.agent.model and spec.agent.baseURL."
    if status and status < 500:
        return "The request to the model was refused."
    return (
        "The model's API kept failing. Check its status and spec.agent.baseURL, then send a message to go on."
    )
