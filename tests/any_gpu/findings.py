"""What a comparison can find."""

from typing import NamedTuple

# These two are said of a case, which is a kernel or one result of a kernel.
AGREES = "agree"
DIFFERS = "differ"
# The others are usually said of a whole program.
NOT_PREBUILT = "not prebuilt"  # a user would get a source build
BROKEN = "broken"  # a crash, a hang or an error
REFUSED = "unsupported"  # the driver refuses the source too, for example for its doubles
NOT_RUN = "not run"  # the code was loaded, but a simulated device could not run it

VERDICTS = (AGREES, DIFFERS, NOT_PREBUILT, BROKEN, REFUSED, NOT_RUN)
FAILURES = (DIFFERS, BROKEN, NOT_PREBUILT)  # the worst comes first


class Finding(NamedTuple):
    """The verdict on one case or program. `detail` says what went wrong."""

    subject: str
    verdict: str
    detail: str = ""
