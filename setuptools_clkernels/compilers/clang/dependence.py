"""Finds the predefined macros that a program depends on, and turns them into requirements.

Some predefined macros, such as `cl_khr_fp64`, differ between devices. We call them
*varying*. Prebuilt code fits a device only if the program preprocesses to the same code there.

To find out, we run the preprocessor on a *probe*: a text that evaluates each `#if` of the
program with every value that its varying macros may have. A macro whose value can change
the program is *pinned*. The pinned macros become the artifact's requirements.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from ...runtime.expansion.directives import Directive
from ...runtime.store import Requirements
from ...symbols import closure
from ..errors import NotTried
from .conditions import (
    PASTE,
    Chain,
    Outline,
    body_of,
    macro_set_by,
    pasteable,
    reachable_names,
    tokens,
)
from .dialects import DEVICE_VERSION, DEVICE_VERSIONS, Check, Environment, VaryingMacro
from .macro_tables import known_names

# The limit for one condition. Past it, the macros that are easiest to check are just pinned.
_MOST_VARIATIONS = 256
_MOST_NAMES_IN_MESSAGE = 4
# The probe itself changes the values of these macros.
_POSITION_MACROS = {"__LINE__", "__COUNTER__"}
_PRAGMAS_THAT_EXPAND_MACROS = ("unroll", "clang")

# The probe prints lines of the form `@ <kind> <index of a directive> <variation>`.
_CHAIN = 0  # the preprocessor has reached this `#if`
_TAKEN = 1  # it has taken this branch
_TRUE = 2  # this branch's condition is true under the variation
_FALSE = 3

# One value for each varied macro of a condition. 0 is the value that we compile with,
# and any other n is `VaryingMacro.others[n - 1]`.
_Variation = tuple[int, ...]
_AS_COMPILED = 0


class _Condition(NamedTuple):
    """The condition of one `#if` or `#elif`, and the variations to try on it."""

    expression: str
    names: set[str]  # all names that the expression can expand to
    varied: dict[str, VaryingMacro]  # those that are hardest to check come first
    unvaried: set[str]  # varying macros that would exceed the limit on variations
    variations: list[_Variation]


class _Visit(NamedTuple):
    """What the probe printed when the preprocessor passed through one `#if` chain."""

    chain: Chain
    taken: list[int]  # the branch that was taken, if any
    # By branch. A variation is missing if it made the condition invalid.
    results: dict[int, dict[_Variation, bool]]


class _ActiveText(NamedTuple):
    """The parts of a program that the preprocessor does not skip."""

    code: set[str]  # the tokens of the code
    bodies: dict[str, set[str]]  # the tokens of each macro
    overridden: set[str]  # the macros that the program sets before it first uses them


def requirements(
    text: str, environment: Environment, preprocess: Callable[[str], str]
) -> Requirements:
    """Return the requirements that make sure a device preprocesses `text` as we do.

    `preprocess` runs the compiler's preprocessor in `environment`. Raises NotTried if the
    text depends on a macro that the loader cannot check.
    """
    return _Analysis(text, environment).run(preprocess)


class _Analysis:
    """Finds the pinned macros of one program."""

    def __init__(self, text: str, environment: Environment) -> None:
        self.environment = environment
        self.outline = Outline(text)
        self.own_names = _own_names(self.outline)
        self.conditions = {
            index: self._plan_condition(expression)
            for index, expression in self.outline.conditions().items()
        }
        self.pinned: set[str] = set()
        self.versions = set(DEVICE_VERSIONS)  # the OpenCL versions that are still allowed

    def run(self, preprocess: Callable[[str], str]) -> Requirements:
        """Run the probe, pin the macros that matter, and return the requirements."""
        visits = []
        if self.conditions:
            visits = self._read_visits(preprocess(self._probe()))
        active = self._active_text(visits)
        needed = self._reachable_names(active.code, active.bodies)
        from_driver = needed - active.overridden
        self.pinned.update(self._varying_among(from_driver & known_names()))
        if DEVICE_VERSION in self.pinned:
            self.versions &= {self.environment.macros[DEVICE_VERSION]}
        self._pin_for_chains(visits, needed)
        return self._requirements()

    def _pin_for_chains(self, visits: list[_Visit], needed: set[str]) -> None:
        """Pin the macros that decide the `#if` chains which affect the code.

        `needed` has the names that the code uses. It grows by the names that those chains test.
        """
        # Go backwards, since a chain usually matters by setting a macro that a later one tests.
        waiting = visits[::-1]
        while True:
            relevant = []
            others = []
            used = needed | _pasteable_macros(waiting, needed)
            for visit in waiting:
                if _affects_code(visit.chain, used):
                    relevant.append(visit)
                else:
                    others.append(visit)
            if not relevant:
                return
            waiting = others
            for visit in relevant:
                for index in self._evaluated_branches(visit):
                    needed |= self.conditions[index].names
                    self._pin(self.conditions[index], visit.results[index])

    def _reachable_names(
        self, start: Iterable[str], bodies: Mapping[str, Collection[str]]
    ) -> set[str]:
        """Return every name that `start` can expand to, or can paste into a varying macro."""
        reached = closure(start, bodies)
        if PASTE not in reached:
            return reached
        return reachable_names(reached, bodies, self._varying_names)

    @cached_property
    def _varying_names(self) -> list[str]:
        """The drivers' macros that may differ between devices. Listing them all is slow."""
        return [name for name in known_names() if self.environment.varying(name)]

    def _varying_among(self, names: set[str]) -> dict[str, VaryingMacro]:
        """Return those of `names` that may differ between devices, in alphabetical order."""
        found = {}
        for name in sorted(names):
            if macro := self.environment.varying(name):
                found[name] = macro
        return found

    def _plan_condition(self, expression: str) -> _Condition:
        """Choose which macros of a condition to vary, and list all their variations."""
        names = self._reachable_names(tokens(expression), self.outline.bodies)
        varying = self._varying_among(names - self.own_names)
        hardest_first = sorted(varying, key=lambda name: -varying[name].check)
        varied = {}
        choices = []
        variation_count = 1
        for name in hardest_first:
            value_count = len(varying[name].others) + 1
            if variation_count * value_count <= _MOST_VARIATIONS:
                varied[name] = varying[name]
                choices.append(range(value_count))
                variation_count *= value_count
        variations = list(itertools.product(*choices)) if varied else []
        unvaried = varying.keys() - varied.keys()
        return _Condition(expression, names, varied, unvaried, variations)

    def _probe(self) -> str:
        """Return the probe: the program's directives, with lines that report on each chain."""
        words = tokens(" ".join(directive.rest for directive in self.outline.directives))
        lines = [self.environment.probe_head(words)]
        for index, directive in enumerate(self.outline.directives):
            if chain := self.outline.chains.get(index):
                lines.append(f"@ {_CHAIN} {index}")
                for branch in chain.branches:
                    if branch in self.conditions:
                        lines += _try_variations(self.conditions[branch], branch)
            if _belongs_in_probe(directive):
                lines.append(f"#{directive.name} {directive.rest}")
            if self._starts_branch(index):
                lines.append(f"@ {_TAKEN} {index}")
        return "\n".join([*lines, ""])

    def _starts_branch(self, index: int) -> bool:
        """Tell whether the directive at `index` is an `#if`, an `#elif` or an `#else`."""
        return index in self.conditions or self.outline.directives[index].name == "else"

    def _read_visits(self, output: str) -> list[_Visit]:
        """Parse the preprocessed probe."""
        visits = []
        visit = _Visit(Chain(), [], {})
        for line in output.splitlines():
            if not line.lstrip().startswith("@"):
                continue
            kind, index, *variation = map(int, line.split()[1:])
            if kind == _CHAIN:
                visit = _Visit(self.outline.chains[index], [], defaultdict(dict))
                visits.append(visit)
            elif kind == _TAKEN:
                visit.taken.append(index)
            else:
                visit.results[index][tuple(variation)] = kind == _TRUE
        return visits

    def _evaluated_branches(self, visit: _Visit) -> list[int]:
        """List the branches whose conditions were evaluated: all up to the one taken."""
        branches = visit.chain.branches
        last = min(visit.taken, default=branches[-1])
        return [index for index in branches if index <= last and index in self.conditions]

    def _active_text(self, visits: list[_Visit]) -> _ActiveText:
        """Collect the code and the macro definitions outside the skipped branches."""
        taken = set()
        for visit in visits:
            taken.update(visit.taken)
        code = tokens(self.outline.code[0])
        bodies: dict[str, set[str]] = defaultdict(set)
        overridden = set()
        mentioned = set(code)
        is_active = [True]  # for the whole text, and then for each open chain
        for index, directive in enumerate(self.outline.directives):
            if index in self.outline.chains:
                is_active.append(index in taken)
            elif self._starts_branch(index):
                is_active[-1] = index in taken
            elif directive.name == "endif" and len(is_active) > 1:
                is_active.pop()
            elif is_active[-1]:
                if name := macro_set_by(directive):
                    if name not in mentioned:
                        overridden.add(name)
                    bodies[name] |= body_of(directive)
                    mentioned |= bodies[name]
                elif directive.rest.startswith(_PRAGMAS_THAT_EXPAND_MACROS):
                    code |= tokens(directive.rest)
            if is_active[-1]:
                words = tokens(self.outline.code[index + 1])
                code |= words
                mentioned |= words
        return _ActiveText(code, bodies, overridden)

    def _pin(self, condition: _Condition, results: dict[_Variation, bool]) -> None:
        """Pin the macros whose value can change the result of one condition.

        A value is allowed if the result stays the same in every combination with the values
        allowed so far. The macros that are hardest to check go first, so they stay unpinned
        where possible.
        """
        self.pinned |= condition.unvaried
        if not _POSITION_MACROS.isdisjoint(condition.names):
            self.pinned |= condition.varied.keys()
        allowed = [[_AS_COMPILED] for _ in condition.varied]
        expected = results.get((_AS_COMPILED,) * len(allowed))
        for values, (name, macro) in zip(allowed, condition.varied.items(), strict=True):
            for value in range(1, len(macro.others) + 1):
                values.append(value)
                variations = itertools.product(*allowed)
                if all(results.get(variation) == expected for variation in variations):
                    continue
                values.pop()
                self.pinned.add(name)
                if macro.check == Check.VERSION:
                    self.versions.discard(DEVICE_VERSIONS[value - 1])

    def _requirements(self) -> Requirements:
        """Turn the pinned macros into requirements that the loader can check."""
        pinned = self._varying_among(self.pinned)
        unknowable = [name for name in pinned if pinned[name].check == Check.UNKNOWABLE]
        if unknowable:
            names = ", ".join(unknowable[:_MOST_NAMES_IN_MESSAGE])
            raise NotTried(
                f"the source depends on {names}, which only the user's "
                "driver knows; test a define of your own instead, or narrow its targets"
            )
        features = {}
        for macro in pinned.values():
            if macro.feature:
                features[macro.feature] = macro.feature in self.environment.macros
        checks = {macro.check for macro in pinned.values()}
        versions = self._allowed_versions()
        return Requirements(
            features=features,
            opencl_versions=versions if Check.VERSION in checks else (),
            drivers=self.environment.dialect.releases if Check.RELEASE in checks else (),
        )

    def _allowed_versions(self) -> list[int]:
        """List the OpenCL versions that a device may have, if the version is pinned."""
        if len(self.versions) == len(DEVICE_VERSIONS):  # no other version was tried
            return [int(self.environment.macros[DEVICE_VERSION])]
        return sorted(self.versions)


def _own_names(outline: Outline) -> set[str]:
    """Return the macros that belong to the program, even if their names are reserved.

    The program defines them and no tested driver does. `__MY_HEADER_H__` is an example.
    """
    defined = set()
    tested: set[str] = set()
    for directive in outline.directives:
        name = macro_set_by(directive)
        if not name:
            tested |= tokens(directive.rest)
            continue
        # A program that tests a macro and then gives it a value expects that a driver may
        # define it. An include guard is tested too, but gets no value.
        is_fallback = name in tested and directive.rest != name
        if not is_fallback and not name.startswith(("FP_FAST_", "cl_")):
            defined.add(name)
    return defined - known_names()


def _belongs_in_probe(directive: Directive) -> bool:
    return directive.name.isalpha() and directive.name not in ("error", "warning", "line")


def _affects_code(chain: Chain, used: set[str]) -> bool:
    """Tell whether an `#if` chain contains code, or sets one of the `used` macros."""
    return not chain.only_sets_macros or not chain.macros_set.isdisjoint(used)


def _pasteable_macros(visits: Iterable[_Visit], needed: set[str]) -> set[str]:
    """Return the macros that these chains set, and that `##` could build from `needed`."""
    if PASTE not in needed:
        return set()
    macros = {name for visit in visits for name in visit.chain.macros_set}
    return set(pasteable(macros, needed))


def _try_variations(condition: _Condition, index: int) -> Iterator[str]:
    """Yield the lines of the probe that print a condition's result under each variation."""
    for variation in condition.variations:
        changed = {}
        for (name, macro), value in zip(condition.varied.items(), variation, strict=True):
            if value != _AS_COMPILED:
                changed[name] = macro.others[value - 1]
        for name, definition in changed.items():
            yield f'#pragma push_macro("{name}")\n#undef {name}'
            if definition is not None:
                yield f"#define {name}{definition}"
        # clang treats an invalid condition as false, so then neither line is printed.
        numbers = " ".join(map(str, (index, *variation)))
        yield f"#if {condition.expression}\n@ {_TRUE} {numbers}\n#endif"
        yield f"#if !({condition.expression})\n@ {_FALSE} {numbers}\n#endif"
        for name in changed:
            yield f'#pragma pop_macro("{name}")'
