"""Chooses which of a program's late defines stay open. The others keep their known values."""

from __future__ import annotations

from collections.abc import Callable

from .slots import LateDefines

Names = tuple[str, ...]


def open_names(
    late: LateDefines, obstacle: Callable[[Names], Exception | None]
) -> tuple[Names, dict[str, str]]:
    """As many names as can stay open, and why each other one cannot.

    `obstacle` says what is wrong with leaving some open. It may be asked the same twice.
    """
    fixed = {n: f"{v} is no plain literal" for n, v in late.slots if not late.type_of(v)}
    names = tuple(sorted({name for name, value in late.slots if late.type_of(value)}))
    if not names or not (together := obstacle(names)):
        return names, fixed
    if obstacle(()):
        return (), {}  # the fault is not theirs
    alone = {name: obstacle((name,)) for name in names}
    rest = tuple(name for name in names if not alone[name])
    rest = () if obstacle(rest) else rest
    causes = {name: str(alone[name] or together) for name in names if name not in rest}
    return rest, fixed | {name: cause.partition("\n")[0] for name, cause in causes.items()}
