"""Names data by its content."""

import hashlib
import json


def digest(data: bytes) -> str:
    """Hash to 128 bits: enough against accidents, and short enough for Windows paths."""
    return hashlib.sha256(data).hexdigest()[:32]


def text_digest(text: str) -> str:
    return digest(text.encode(errors="surrogatepass"))


def encode(value: object) -> bytes:
    """Write a value as JSON, with the same bytes for the same value."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
