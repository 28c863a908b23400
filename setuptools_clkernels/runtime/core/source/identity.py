"""Names things by their content."""

from __future__ import annotations

import hashlib

from .options import Options


def digest(data: bytes) -> str:
    """128 bits of SHA-256: enough against accident, and short enough for Windows paths."""
    return hashlib.sha256(data).hexdigest()[:32]


def text_digest(text: str) -> str:
    return digest(text.encode(errors="surrogatepass"))


def content_key(text: str, options: Options) -> str:
    """With the expanded text, a program's key. With the bare text, its lookup key."""
    return text_digest(f"{options.signature}\n{text.rstrip()}")
