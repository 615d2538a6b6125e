"""A webhook's body as text, read as its headers declare it. Nothing is guessed."""

import codecs
import zlib
from collections.abc import Mapping
from email.message import Message

from fastapi import HTTPException

from agentrota.api.run_trigger import MAX_TRIGGER_DATA_BYTES
from agentrota.gateway.web import KIB, MIB

MAX_BODY_BYTES = MIB
MAX_PASSED_BYTES = MAX_TRIGGER_DATA_BYTES - KIB

_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}
_MAX_MEMBERS = 1000
# Python's own codecs, which are not character sets. Punycode also takes quadratic time.
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined", "charmap")


def text_of(body: bytes, headers: Mapping[str, str]) -> str:
    """What the agent gets. Raises HTTPException."""
    text = _decoded(_decompressed(body, headers.get("content-encoding", "")), headers.get("content-type", ""))
    encoded = text.encode(errors="replace")
    if len(encoded) <= MAX_PASSED_BYTES:
        return text
    note = f"[cut at {MAX_PASSED_BYTES // KIB} KiB: {len(encoded):,} bytes in all]"
    return f"{encoded[:MAX_PASSED_BYTES].decode(errors='ignore')}\n{note}"


def _decompressed(body: bytes, declared: str) -> bytes:
    coding = declared.strip().lower()
    if coding in ("", "identity"):
        return body
    if coding not in _WINDOW_BITS:
        detail = "Content-Encoding must be gzip, deflate or identity."
        raise HTTPException(415, detail, {"Accept-Encoding": "gzip, deflate"})
    content = b""
    # A gzip file may be several, one after the other.
    for _ in range(_MAX_MEMBERS):
        member = zlib.decompressobj(_WINDOW_BITS[coding])
        try:
            content += member.decompress(body, MAX_BODY_BYTES + 1 - len(content))
        except zlib.error:
            break
        if len(content) > MAX_BODY_BYTES:
            raise HTTPException(
                413, f"Decompressed, the body is over its limit of {MAX_BODY_BYTES // MIB} MiB."
            )
        if not member.eof:
            break
        if not (body := member.unused_data):
            return content
    raise HTTPException(415, f"The body is not the whole {coding} data that Content-Encoding declares.")


def _decoded(body: bytes, content_type: str) -> str:
    header = Message()
    header["content-type"] = content_type
    charset = header.get_content_charset() or "utf-8"
    try:
        if codecs.lookup(charset).name in _NOT_CHARSETS:
            raise LookupError
        return body.decode(charset).removeprefix("\ufeff")
    except UnicodeError:
        detail = f"The body is not text in {charset[:40]}. Declare its charset in Content-Type."
    except (LookupError, ValueError):
        detail = "The charset in Content-Type is not known. Send UTF-8."
    raise HTTPException(415, detail)
