"""Defines the ways in which a compiler can fail to give code."""


class MissingToolError(Exception):
    """A compiler is not installed. The message says how to get it."""


class NoArtifact(Exception):  # noqa: N818
    """Why one program got no artifact for one target."""


class CompileError(NoArtifact):
    """The compiler found fault with the source. The message is its log."""


class UnsupportedError(NoArtifact):
    """The source is valid, but this target cannot make faithful code of it."""


class NotTried(NoArtifact):
    """The source was not compiled, so nothing is known of it."""


class ToolError(NoArtifact):
    """A tool ran out of time or was killed. Another try may succeed."""
