"""How amounts and long texts are written in a status, a message or a page."""


def dollars(amount: float) -> str:
    """With more digits below ten cents, so that a small cost is not rounded to none or by a third."""
    if 0 < amount < 0.01:
        return f"${amount:.4f}"
    return f"${amount:.3f}".removesuffix("0") if 0 < amount < 0.1 else f"${amount:,.2f}"


def clip(text: str, limit: int, mark: str = "… [cut]") -> str:
    """The start of a text, in at most `limit` bytes of UTF-8. It ends with `mark` if some is left out."""
    encoded = text.encode(errors="replace")
    if len(encoded) <= limit:
        return encoded.decode()
    return encoded[: limit - len(mark.encode())].decode(errors="ignore") + mark


def shorten(line: str, width: int, mark: str = "…") -> str:
    """The start of a line for people to read, in at most `width` characters."""
    return line if len(line) <= width else line[: width - len(mark)] + mark


def last_bytes(text: str, limit: int) -> str:
    """The end of a text, in at most that many bytes of UTF-8."""
    return text.encode(errors="replace")[-limit:].decode(errors="ignore")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
