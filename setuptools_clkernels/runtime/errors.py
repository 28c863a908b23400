"""Defines what the loader raises and warns of."""


class ClKernelsError(Exception):
    """A problem whose message names the cause and the remedy."""


class UnknownKernelError(ClKernelsError, KeyError):
    """No declaration or kernel function has the name asked for."""

    __str__ = Exception.__str__  # KeyError would quote the message


class NoArtifactError(ClKernelsError):
    """Nothing prebuilt fits, and CLKERNELS_FORMATS forbids a source build."""


class NoDeviceError(ClKernelsError):
    """This machine has no usable OpenCL device."""


class DamagedDataError(ClKernelsError):
    """A stored file is missing, or is not what was written."""


class SourceError(ClKernelsError):
    """Source text or build options cannot be made into a self-contained program."""


class RefusedError(ClKernelsError):
    """A driver would not take a text or an artifact."""


class DamagedDataWarning(UserWarning):
    """A damaged file was passed over. The result is still right."""


NO_DEVICE_REMEDY = (
    "Install your GPU vendor's OpenCL driver, or a CPU driver: "
    "`pip install pocl-binary-distribution` (Linux x86-64), "
    "`apt install pocl-opencl-icd` or `conda install -c conda-forge pocl`."
)
