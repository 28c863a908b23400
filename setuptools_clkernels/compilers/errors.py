"""Defines the errors that a compiler raises when it produces no code."""


class MissingToolError(Exception):
    """A compiler is not installed. The message says how to install it."""


class NoArtifact(Exception):  # noqa: N818
    """A program got no artifact for one target. The message says why."""


class CompileError(NoArtifact):
    """The compiler found an error in the source. The message is the compiler's log."""


class UnsupportedError(NoArtifact):
    """The source is valid, but this target cannot make code that acts like a source build."""


class NotTried(NoArtifact):
    """The source was not compiled, so we do not know whether it is valid."""


class ToolError(NoArtifact):
    """A tool failed for an outside reason, such as a timeout. Another try may succeed."""
