"""The agent's tools: an MCP server on the pod's loopback, and commands for an agent without MCP.

A call is only noted. The turn reports it once the agent has ended.
"""

URL_VARIABLE = "AGENTROTA_SESSION_TOOLS"
TOOLS_BY_VERB = {
    "ask": "ask_user",
    "skip": "skip_message",
    "describe": "describe_changes",
    "attach": "attach_file",
    "comment": "propose_comment",
    "review": "propose_review",
    "issue": "propose_issue",
    "labels": "propose_labels",
}
