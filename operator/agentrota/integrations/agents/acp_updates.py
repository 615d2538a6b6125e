"""Turns the Agent Client Protocol's session updates, which come in pieces, into whole entries."""

from agentrota.api.base import Json
from agentrota.api.conversation import Entry
from agentrota.integrations.agents.base import arguments_text, content_text
from agentrota.integrations.agents.conversation import MAX_CONVERSATION_BYTES


class UpdateReader:
    def __init__(self) -> None:
        self.has_begun = False
        """Whether the agent has written anything or called a tool."""
        self.last_text = ""
        self._chunks: list[str] = []
        self._size = 0
        self._message_id: object = None
        self._calls: dict[str, Json] = {}
        """What is known of each tool call that has not ended."""
        self._announced: set[str] = set()

    def read(self, update: Json) -> list[Entry]:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": dict(content)}:
                self.has_begun = True
                entries = self.flush() if update.get("messageId") != self._message_id else []
                self._message_id = update.get("messageId")
                if self._size <= MAX_CONVERSATION_BYTES:
                    self._chunks.append(content_text([content]))
                    self._size += len(self._chunks[-1])
                return entries
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(call_id)}:
                self.has_begun = True
                return self.flush() + self._tool_call(call_id, update)
        return []

    def flush(self) -> list[Entry]:
        """Ends the present message."""
        text, self._chunks, self._size = "".join(self._chunks), [], 0
        if not text.strip():
            return []
        self.last_text = text
        return [Entry(kind="text", text=text)]

    def _tool_call(self, call_id: str, update: Json) -> list[Entry]:
        # The first title tends to be the tool's name, and later ones describe the call.
        call = self._calls.setdefault(call_id, {"name": update.get("title") or update.get("kind") or "tool"})
        call |= {name: value for name, value in update.items() if value is not None}
        status, entries = call.get("status", "pending"), []
        # The input of a pending call is incomplete.
        if status != "pending" and call_id not in self._announced:
            self._announced.add(call_id)
            given = call["rawInput"] if isinstance(call.get("rawInput"), dict) else {}
            text = given["command"] if isinstance(given.get("command"), str) else arguments_text(given)
            entries.append(Entry(kind="tool", name=str(call["name"])[:200], text=text))
        if status in ("completed", "failed"):
            del self._calls[call_id]
            output = content_text([each.get("content", each) for each in call.get("content", ())])
            entries.append(Entry(kind="output", text=output, failed=status == "failed"))
        return entries
