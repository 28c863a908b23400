"""What OpenCL asks for, computed here, for the inputs on which drivers depart from it."""

import math

import numpy as np

GEOMETRIC = ("length", "distance", "normalize")


def follows_the_specification(case, arguments, found):
    """Where `found` is right, whatever a driver says."""
    x = arguments[0]
    if case.function == "mad_sat":
        a, b, c = (values.astype(object) for values in arguments)
        limits = np.iinfo(found.dtype)
        return found == np.clip(a * b + c, limits.min, limits.max)
    if case.function in ("shuffle", "shuffle2"):
        lanes = np.hstack(arguments[:-1])
        picked = np.take_along_axis(lanes, (arguments[-1] % lanes.shape[1]).astype(int), 1)
        return (found == picked) | (np.isnan(found) & np.isnan(picked))
    if case.function == "lgamma_r" and found.dtype.kind == "i":
        return found == np.vectorize(_sign_of_gamma)(x)
    if case.function in ("sign", "fract"):
        is_special = (x == 0) | (np.isinf(x) & (case.function == "fract"))
        return is_special & (found == 0) & (np.signbit(x) == np.signbit(found))
    if case.function == "tanpi":
        with np.errstate(invalid="ignore"):
            is_odd = np.abs(np.fmod(x, 2)) == 1
        return (
            (x == np.trunc(x))
            & (found == 0)
            & (np.signbit(found) == np.signbit(x) ^ is_odd)
        )
    if case.function in GEOMETRIC:
        with np.errstate(all="ignore"):
            vector = x - arguments[1] if case.function == "distance" else x
            # Infinite lanes count as 1, and all others as 0.
            unit = np.copysign(np.isinf(vector), vector)
            unit /= np.linalg.norm(unit, axis=1, keepdims=True)
        is_unit = np.isclose(found, unit) if case.function == "normalize" else False
        return np.where(
            np.isnan(vector).any(axis=1, keepdims=True), np.isnan(found), is_unit
        )
    return np.zeros(found.shape, bool)


def nvidia_departs(case, arguments):
    """The inputs on which our library follows NVIDIA's driver, and no other agrees."""
    x = arguments[0]
    if case.function.startswith("convert"):
        return np.isnan(x)
    if case.function == "mad_sat" and x.dtype == np.int64:
        a, b, c = (values.astype(object) for values in arguments)
        return (abs(a * b + c) >= 2**63) & (abs(a * b + c) <= 2**64)
    if case.function in GEOMETRIC:
        with np.errstate(all="ignore"):
            vector = x - arguments[1] if case.function == "distance" else x
        return ~(np.isfinite(vector).all(1) & vector.any(1))[:, None]
    return False


def _sign_of_gamma(x):
    return 0 if x <= 0 and x == int(x) else int(math.copysign(1, math.gamma(x)))
