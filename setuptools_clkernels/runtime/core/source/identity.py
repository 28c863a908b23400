"""Names things by their content."""

from __future__ import annotations

import contextlib
import sys

from .options import Options

# hashlib loads OpenSSL, which takes as long as all else in a first load. CPython's
# own SHA-256 gives the same digests, and is the quicker way below this size.
_WORTH_OPENSSL = 256 * 1024
_BUILT_IN = "_sha2" if sys.version_info >= (3, 12) else "_sha256"


def digest(data: bytes) -> str:
    """128 bits of SHA-256: enough against accident, and short enough for Windows paths."""
    if len(data) <= _WORTH_OPENSSL and "hashlib" not in sys.modules:
        with contextlib.suppress(ImportError):  # some distributions leave it out
            return str(__import__(_BUILT_IN).sha256(data).hexdigest()[:32])
    import hashlib

    return hashlib.sha256(data).hexdigest()[:32]


def text_digest(text: str) -> str:
    return digest(text.encode(errors="surrogatepass"))


def content_key(text: str, options: Options) -> str:
    """With the expanded text, a program's key. With the bare text, its lookup key."""
    return text_digest(f"{options.signature}\n{text.rstrip()}")
