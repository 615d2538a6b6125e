"""How an event source proves that a delivery comes from someone who knows the Secret."""

import hmac
from dataclasses import dataclass
from typing import Protocol


class DeliveryAuthentication(Protocol):
    @property
    def header(self) -> str:
        """The header that has the proof, in lower case. A request without it is refused at once."""

    def verify(self, proof: str, body: bytes, secret: str) -> bool:
        """Whether that header's value proves knowledge of the secret. It must compare in constant time."""


@dataclass(frozen=True)
class HmacSignature:
    """The header has the hex HMAC-SHA256 of the body."""

    header: str
    prefix: str = ""

    def verify(self, proof: str, body: bytes, secret: str) -> bool:
        expected = self.prefix + hmac.digest(secret.encode(), body, "sha256").hex()
        return hmac.compare_digest(expected.encode(), proof.lower().encode())


@dataclass(frozen=True)
class SharedToken:
    """The header has the secret itself."""

    header: str

    def verify(self, proof: str, body: bytes, secret: str) -> bool:
        return hmac.compare_digest(secret.encode(), proof.encode())
