"""Making outside text fit for protobuf, which takes only valid Unicode."""


def valid_text(text: str) -> str:
    """Replaces lone surrogates, which JSON escapes and undecodable file names both give."""
    return text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def clip(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"
