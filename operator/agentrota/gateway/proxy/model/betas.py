"""Which `anthropic-beta` values are forwarded for an agent that has no network.

A beta can enable internet access in a way that web_access.py does not detect. So a beta is forwarded only if
it is known to change nothing but the model's responses. The others are dropped. Refusing the request instead
would break every newer Claude Code, which asks for betas that it does not need.
"""

from collections.abc import Iterable

_ALLOWED_WITHOUT_NETWORK = frozenset(
    (
        "advanced-tool-use-2025-11-20",
        "claude-code-20250219",
        "computer-use-2024-10-22",
        "computer-use-2025-01-24",
        "context-1m-2025-08-07",
        "context-management-2025-06-27",
        "effort-2025-11-24",
        "extended-cache-ttl-2025-04-11",
        "fine-grained-tool-streaming-2025-05-14",
        "interleaved-thinking-2025-05-14",
        "mid-conversation-system-2026-04-07",
        "mid-conversation-tool-changes-2026-07-01",
        "model-context-window-exceeded-2025-08-26",
        "output-128k-2025-02-19",
        "per-turn-control-2026-07-01",
        "pdfs-2024-09-25",
        "prompt-caching-2024-07-31",
        "prompt-caching-scope-2026-01-05",
        "redact-thinking-2026-02-12",
        "structured-outputs-2025-11-13",
        "structured-outputs-2025-12-15",
        "thinking-binding-controls-2026-08-01",
        "thinking-display-updates-2026-08-18",
        "thinking-token-count-2026-05-13",
        "token-counting-2024-11-01",
        "token-efficient-tools-2025-02-19",
        "tool-search-tool-2025-10-19",
    )
)


def split_betas(headers: Iterable[str], *, internet: bool) -> tuple[list[str], list[str]]:
    """The values to forward, and those to withhold."""
    requested = [value.strip() for header in headers for value in header.split(",") if value.strip()]
    forwarded = [
        value for value in requested if value in _ALLOWED_WITHOUT_NETWORK or (internet and value.isascii())
    ]
    return forwarded, [value for value in requested if value not in _ALLOWED_WITHOUT_NETWORK and not internet]
