"""Lets a volatile private variable stay in registers, as it does in the driver's code.

In the IR a private pointer looks like one that may lead anywhere. So each volatile access
through such a pointer asks the GPU where it leads, and is a plain access if that is private
memory. That is right for any pointer, and LLVM answers in advance for a variable.
"""

from __future__ import annotations

import re
from collections.abc import Callable

_TYPE = r"(?P<type><\d+ x \w+>|ptr addrspace\(\d\)|ptr|i\d+|half|float|double)"
_PLACE = r"ptr (?P<pointer>%[\w.]+), align (?P<alignment>\d+)(?:, !.*)?$"
_LOAD = re.compile(rf"(?m)^  (?P<result>%[\w.]+) = load volatile {_TYPE}, {_PLACE}")
_STORE = re.compile(rf"(?m)^  store volatile {_TYPE} (?P<value>.+), {_PLACE}")
_VARIABLE = re.compile(
    rf"(?m)^  %(?P<name>[\w.]+) = (?P<alloca>alloca {_TYPE}, align \d+)$"
)
_LIFETIME = re.compile(r"(?m)^  call void @llvm\.lifetime\..*\n")

_ACCESSES = """
define internal {type} @__clkernels.load.{number}(ptr %p) alwaysinline {{
  %is_private = call i1 @llvm.nvvm.isspacep.local(ptr %p)
  br i1 %is_private, label %own, label %shared
own:
  %plain = load {type}, ptr %p, align {alignment}
  %kept = {keep}
  ret {type} %kept
shared:
  %fresh = load volatile {type}, ptr %p, align {alignment}
  ret {type} %fresh
}}
define internal void @__clkernels.store.{number}({type} %value, ptr %p) alwaysinline {{
  %is_private = call i1 @llvm.nvvm.isspacep.local(ptr %p)
  br i1 %is_private, label %own, label %shared
own:
  store {type} %value, ptr %p, align {alignment}
  ret void
shared:
  store volatile {type} %value, ptr %p, align {alignment}
  ret void
}}
"""


def optimise_with_free_privates(module: str, optimise: Callable[[str], str]) -> str:
    """What `optimise` makes of the edited IR, if nothing of the edit is left in that.

    Else it is given the IR as it was: a question at run time costs speed, and the back end
    takes the wrong address for a variable that is still in the private space.
    """
    if (edited := ask_at_each_access(module)) != module:
        optimised = optimise(edited)
        if not re.search(r"isspacep\.local|addrspace\(5\)", optimised):
            return optimised
    return optimise(module)


def ask_at_each_access(module: str) -> str:
    """Unoptimised IR, edited as above. An access of any other form stays as it is."""
    numbers: dict[tuple[str, str], int] = {}

    def number_of(access: re.Match[str]) -> int:
        return numbers.setdefault((access["type"], access["alignment"]), len(numbers))

    def load(found: re.Match[str]) -> str:
        function = f"{found['type']} @__clkernels.load.{number_of(found)}"
        return f"  {found['result']} = call {function}(ptr {found['pointer']})"

    def store(found: re.Match[str]) -> str:
        arguments = f"{found['type']} {found['value']}, ptr {found['pointer']}"
        return f"  call void @__clkernels.store.{number_of(found)}({arguments})"

    module = _STORE.sub(store, _LOAD.sub(load, module))
    if not numbers:
        return module
    module = _in_the_private_space(module, {kind for kind, _ in numbers})
    return module + "".join(
        _ACCESSES.format(type=kind, alignment=alignment, number=number, keep=_keep(kind))
        for (kind, alignment), number in numbers.items()
    )


def _keep(kind: str) -> str:
    """Authors use volatile to stop fast math from rearranging a sum, and the driver obeys."""
    if re.search("half|float|double", kind):
        return f"call {kind} @llvm.arithmetic.fence({kind} %plain)"
    return f"bitcast {kind} %plain to {kind}"


def _in_the_private_space(module: str, types: set[str]) -> str:
    """Declare the variables of these types there, so that LLVM can answer for them."""

    def declare(found: re.Match[str]) -> str:
        # A vector of three is accessed as one of four.
        if found["type"].replace("<3 x", "<4 x") not in types:
            return found[0]
        private = f"%__clkernels.private.{found['name']}"
        return (
            f"  {private} = {found['alloca']}, addrspace(5)\n"
            f"  %{found['name']} = addrspacecast ptr addrspace(5) {private} to ptr"
        )

    # The hints of a variable's lifetime take no cast.
    return _VARIABLE.sub(declare, _LIFETIME.sub("", module))
