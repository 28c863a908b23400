"""Finds the macros on which a device must agree, for a program to mean the same there.

Macros that differ between devices are part of what a program means.

This asks the preprocessor how each condition comes out under every value that its
varying macros may have. If all conditions that it evaluates come out the same on a
device, the program is the same there. Macros that must hold still for that are
*pinned*, and become the artifact's requirements.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...runtime.store import Requirements
from ..errors import NotTried
from .conditions import Chain, Outline, body_of, expression_of, macro_set_by, reach, tokens
from .dialects import DEVICE_VERSION, DEVICE_VERSIONS, Check, Environment, VaryingMacro
from .macro_tables import known_names

_MOST_VARIATIONS = 256  # of one condition; past that, its cheapest macros are pinned
_CHAIN, _TAKEN, _TRUE, _FALSE = range(4)  # the kinds of line that the probe prints
_RUNNING = {"__LINE__", "__COUNTER__"}  # the probe would change them

# For each varying macro of a condition, 0 as it is compiled, or 1 + a place in `others`.
_Variation = tuple[int, ...]


class _Condition(NamedTuple):
    expression: str
    names: set[str]  # all that it can reach
    varied: dict[str, VaryingMacro]
    unvaried: set[str]  # varying too
    variations: list[_Variation]


class _Visit(NamedTuple):
    """The preprocessor at one chain."""

    chain: Chain
    taken: list[int]  # the branch, if any
    results: dict[int, dict[_Variation, bool]]  # by branch; none where it failed


def requirements(
    text: str, environment: Environment, preprocess: Callable[[str], str]
) -> Requirements:
    """Work out what a device must agree on. Raises NotTried where no query could tell.

    `preprocess` runs the compiler's preprocessor in `environment`.
    """
    return _Analysis(text, environment).run(preprocess)


class _Analysis:
    def __init__(self, text: str, environment: Environment) -> None:
        self.environment = environment
        self.outline = Outline(text)
        self.pasteable = [name for name in known_names() if environment.varying(name)]
        self.private = self._private_names()
        self.conditions = {
            place: self._condition(expression)
            for chain in self.outline.chains.values()
            for place in chain.branches
            if (expression := expression_of(self.outline.directives[place])) is not None
        }
        self.pinned: set[str] = set()
        self.versions = set(DEVICE_VERSIONS)

    def run(self, preprocess: Callable[[str], str]) -> Requirements:
        visits = list(self._read(preprocess(self._probe()))) if self.conditions else []
        code, bodies, overridden = self._active_text(visits)
        needed = reach(code, bodies, self.pasteable)
        self.pinned.update((needed - overridden).intersection(self.pasteable))
        if DEVICE_VERSION in self.pinned:
            self.versions &= {self.environment.macros[DEVICE_VERSION]}
        # Last first: a chain mostly matters through what a later one reads.
        waiting = visits[::-1]
        while mattering := [v for v in waiting if self._matters(v.chain, needed)]:
            waiting = [v for v in waiting if not self._matters(v.chain, needed)]
            for visit in mattering:
                for place in self._evaluated(visit):
                    needed |= self.conditions[place].names
                    self._pin(self.conditions[place], visit.results[place])
        return self._requirements()

    def _private_names(self) -> set[str]:
        """Find the reserved names that no tested driver has, and that the program defines."""
        defined, tested = set(), set()
        for directive in self.outline.directives:
            name = macro_set_by(directive)
            # A value that follows a test is a fallback for the driver's. A guard has none.
            if name and (name not in tested or directive.rest == name):
                defined.add(name)
            elif not name:
                tested |= tokens(directive.rest)
        return (
            defined
            - known_names()
            - {n for n in defined if n.startswith(("FP_FAST_", "cl_"))}
        )

    def _condition(self, expression: str) -> _Condition:
        names = reach(tokens(expression), self.outline.bodies, self.pasteable)
        varying = {
            n: d for n in sorted(names - self.private) if (d := self.environment.varying(n))
        }
        varied, count = {}, 1
        for name in sorted(varying, key=lambda name: -varying[name].check):
            if count * (len(varying[name].others) + 1) <= _MOST_VARIATIONS:
                varied[name] = varying[name]
                count *= len(varying[name].others) + 1
        choices = (range(len(macro.others) + 1) for macro in varied.values())
        variations = list(itertools.product(*choices)) if varied else []
        return _Condition(
            expression, names, varied, varying.keys() - varied.keys(), variations
        )

    def _probe(self) -> str:
        """Write the program's directives alone, made to print how each chain comes out."""
        words = tokens(" ".join(directive.rest for directive in self.outline.directives))
        lines = [self.environment.probe_head(words)]
        for place, directive in enumerate(self.outline.directives):
            if chain := self.outline.chains.get(place):
                lines.append(f"@ {_CHAIN} {place}")
                for branch in filter(self.conditions.__contains__, chain.branches):
                    lines += _variations_of(self.conditions[branch], branch)
            if (
                directive.name not in ("error", "warning", "line")
                and directive.name.isalpha()
            ):
                lines.append(f"#{directive.name} {directive.rest}")
            if place in self.conditions or directive.name == "else":
                lines.append(f"@ {_TAKEN} {place}")
        return "\n".join([*lines, ""])

    def _read(self, output: str) -> Iterator[_Visit]:
        visit = _Visit(Chain(), [], {})
        for line in output.splitlines():
            if line.lstrip().startswith("@"):
                kind, place, *variation = map(int, line.split()[1:])
                if kind == _CHAIN:
                    yield (
                        visit := _Visit(self.outline.chains[place], [], defaultdict(dict))
                    )
                elif kind == _TAKEN:
                    visit.taken.append(place)
                else:
                    visit.results[place][tuple(variation)] = kind == _TRUE

    def _evaluated(self, visit: _Visit) -> list[int]:
        last = min(visit.taken, default=visit.chain.branches[-1])
        return [p for p in visit.chain.branches if p <= last and p in self.conditions]

    def _active_text(
        self, visits: list[_Visit]
    ) -> tuple[set[str], dict[str, set[str]], set[str]]:
        """Return the tokens in use, the macros' bodies, and the names set before any use."""
        taken = {place for visit in visits for place in visit.taken}
        code = tokens(self.outline.code[0])
        bodies: dict[str, set[str]] = defaultdict(set)
        mentioned, overridden, active = set(code), set(), [True]
        for place, directive in enumerate(self.outline.directives):
            if place in self.outline.chains:
                active.append(place in taken)
            elif place in self.conditions or directive.name == "else":
                active[-1] = place in taken
            elif directive.name == "endif" and len(active) > 1:
                active.pop()
            elif active[-1] and (name := macro_set_by(directive)):
                overridden |= {name} - mentioned
                bodies[name] |= body_of(directive)
                mentioned |= bodies[name]
            elif active[-1] and directive.rest.startswith(("unroll", "clang")):
                code |= tokens(directive.rest)  # pragmas that expand macros
            if active[-1]:
                words = tokens(self.outline.code[place + 1])
                code |= words
                mentioned |= words
        return code, bodies, overridden

    def _matters(self, chain: Chain, needed: set[str]) -> bool:
        if not chain.is_silent or not chain.sets.isdisjoint(needed):
            return True
        return "##" in needed and not chain.sets.isdisjoint(reach(needed, {}, chain.sets))

    def _pin(self, condition: _Condition, results: dict[_Variation, bool]) -> None:
        """Let the costliest macros vary as far as the result stays the same."""
        self.pinned |= condition.unvaried
        if condition.varied and not _RUNNING.isdisjoint(condition.names):
            self.pinned |= condition.varied.keys()
        allowed = [[0] for _ in condition.varied]
        expected = results.get((0,) * len(allowed))
        for choices, (name, macro) in zip(allowed, condition.varied.items(), strict=True):
            for choice in range(1, len(macro.others) + 1):
                choices.append(choice)
                if any(results.get(v) != expected for v in itertools.product(*allowed)):
                    choices.pop()
                    self.pinned.add(name)
                    if macro.check == Check.VERSION:
                        self.versions.discard(DEVICE_VERSIONS[choice - 1])

    def _requirements(self) -> Requirements:
        macros = self.environment.macros
        varying = {n: d for n in sorted(self.pinned) if (d := self.environment.varying(n))}
        checks = {macro.check for macro in varying.values()}
        if unknown := [name for name, d in varying.items() if d.check == Check.UNKNOWABLE]:
            raise NotTried(
                f"the source depends on {', '.join(unknown[:4])}, which only the user's "
                "driver knows; test a define of your own instead, or narrow its targets"
            )
        versions = sorted(self.versions)
        if len(versions) == len(DEVICE_VERSIONS):  # pinned without being varied
            versions = [int(macros[DEVICE_VERSION])]
        return Requirements(
            features={
                d.feature: d.feature in macros for d in varying.values() if d.feature
            },
            opencl_versions=versions if Check.VERSION in checks else (),
            drivers=self.environment.dialect.releases if Check.RELEASE in checks else (),
        )


def _variations_of(condition: _Condition, place: int) -> Iterator[str]:
    """Yield directives that print the condition's result under each variation."""
    for variation in condition.variations:
        choices = zip(condition.varied.items(), variation, strict=True)
        changed = {name: macro.others[n - 1] for (name, macro), n in choices if n}
        for name, definition in changed.items():
            yield f'#pragma push_macro("{name}")\n#undef {name}'
            if definition is not None:
                yield f"#define {name}{definition}"
        # A condition that fails is taken as false, so then neither line is printed.
        numbers = " ".join(map(str, (place, *variation)))
        yield f"#if {condition.expression}\n@ {_TRUE} {numbers}\n#endif"
        yield f"#if !({condition.expression})\n@ {_FALSE} {numbers}\n#endif"
        yield from (f'#pragma pop_macro("{name}")' for name in changed)
