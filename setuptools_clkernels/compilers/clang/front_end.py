"""Makes clang read a program as the drivers of a dialect do."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from ...late_defines import arithmetic, calls
from ...project.programs import SourceProgram
from ...runtime.digests import encode
from ...runtime.expansion.directives import scan
from ...runtime.options import Options
from ...runtime.source import OWN_FILE, compilable
from ...runtime.store import Requirements
from ..errors import CompileError, NoArtifact, NotTried
from . import dependence, meaning, overloads
from .conditions import reach, tokens
from .dialects import Dialect, Environment, standard_in
from .llvm_ir import with_helpers_inlined
from .tool import (
    LIBRARY,
    UNOPTIMISED,
    Clang,
    Stages,
    language,
    short_log,
    source_errors,
    unfinished,
)

# Only these reach a tool. -cl-kernel-arg-info is left out: OpenCL promises that
# information for source builds alone.
MODELLED_FLAGS = frozenset(
    (
        "-cl-denorms-are-zero",
        "-cl-fast-relaxed-math",
        "-cl-finite-math-only",
        "-cl-fp32-correctly-rounded-divide-sqrt",
        "-cl-mad-enable",
        "-cl-no-signed-zeros",
        "-cl-single-precision-constant",
        "-cl-std=CL1.1",
        "-cl-std=CL1.2",
        "-cl-std=CL2.0",
        "-cl-std=CL3.0",
        "-cl-strict-aliasing",
        "-cl-uniform-work-group-size",
        "-cl-unsafe-math-optimizations",
        "-Werror",
        "-w",
    )
)
_END_OF_OPTIONS = "#undef __clkernels_options\n"
# clang's groups of warnings about features from newer versions of C. Some of those, such
# as binary literals, are old extensions too, so the message decides.
_NEWER_C = ("c23-extensions", "c2y-extensions", "bit-int-extension")
_TOO_NEW = re.compile(
    r"(?m)^(\S.*: )warning: (.*(?:label (?:followed by|at end of)|omitting the parameter name"
    r"|\[\[\]\] attributes|'_BitInt'|#elifn?def|octal integer literals|'_Countof'"
    r"|delimited escape|named universal).*)"
)


def is_modelled(flag: str, dialect: Dialect) -> bool:
    """Tell whether we know how to make clang do what the driver does with an option."""
    return flag in MODELLED_FLAGS or bool(re.fullmatch(dialect.flags, flag))


def modelled_flags(program: SourceProgram, dialect: Dialect) -> list[str]:
    """Return the program's `-cl-` flags. Raises NotTried for any that the dialect cannot follow."""
    for flag in program.options.flags:
        if flag in dialect.refused_flags:
            raise NotTried(f"the driver refuses the option {flag}")
        if not is_modelled(flag, dialect):
            raise NotTried(
                f"the option {flag} is not modelled for this target; "
                "drop it, narrow the kernel's targets, or for nvidia make a capture"
            )
    return [flag for flag in program.options.flags if flag.startswith("-cl-")]


class FrontEnd:
    """One program in one dialect, worked on in `folder`."""

    def __init__(
        self, clang: Clang, program: SourceProgram, dialect: Dialect, folder: Path
    ) -> None:
        self.clang, self.program = clang, program
        self.dialect, self.folder = dialect, folder
        self.environment = Environment(dialect, program.options)

    def requirements(self) -> Requirements:
        """Work out what a device must agree on, for the program to mean the same there."""

        def preprocess(probe: str) -> str:
            text = f'#define {OWN_FILE} "again.h"\n{probe}'
            # A text that includes itself must not repeat the options' definitions.
            again = probe.partition(_END_OF_OPTIONS)[2]
            self._write({"again.h": again, "probe.cl": text})
            command = [*self._arguments(), "-E", "-P", "probe.cl"]
            return self.clang.answer(command, self.folder, "conditions.txt")

        def analyse() -> bytes:
            text = f"{self.environment.definitions()}{_END_OF_OPTIONS}{self.program.text}\n"
            return encode(dependence.requirements(text, self.environment, preprocess))

        required = Requirements(*json.loads(self._cached("requirements", analyse)))
        return required._replace(late=self.program.late_types)

    @cached_property
    def hidden_overloads(self) -> str:
        """Declare the built-ins whose names the program declares too."""

        def ask(text: str, arguments: Sequence[str]) -> str:
            self._write({"probe.cl": text})
            command = [*self._arguments(), "-fsyntax-only", "-fno-spell-checking"]
            return self.clang.answer(
                [*command, *arguments, "probe.cl"], self.folder, "names.txt"
            )

        def find() -> bytes:
            return overloads.hidden_declarations(self._text, ask).encode()

        return self._cached("overloads", find).decode()

    def stages(self, arguments: Sequence[str], *, is_final: bool = True) -> Stages:
        """Run the first two stages of every back end: clang's plain IR, and OpenCL's meaning.

        `is_final` is false if the driver will optimise the code, as it does SPIR-V. It then
        treats the code much as it treats source, so the second stage only guards divisions.
        The other edits would make the driver's code worse.
        Raises CompileError if clang finds fault with the text.
        """
        self.check_late_defines()
        if self.clang.toolbox.keep:
            self._preprocess()
        return self._translate("", arguments, is_final)

    def check_late_defines(self) -> None:
        """Raise CompileError, with the line, for a use that needs the value in advance."""

        def check() -> bytes:
            if reason := calls.constant_use(self._preprocess()) or self._early_arithmetic():
                raise CompileError(reason)
            return b""

        if self.program.late_types:
            self._cached("late defines", check)

    def _early_arithmetic(self) -> str | None:
        def as_question(module: str) -> str:
            module = re.sub(r' "target-(cpu|features)"="[^"]*"', "", module)
            return with_helpers_inlined(module, obey_noinline=False)

        flags = self.program.options.flags
        literals = [flag for flag in flags if flag == "-cl-single-precision-constant"]
        as_written = ["-O1", "-ffp-contract=off", "-gline-tables-only", *literals]
        stages = self._translate("late-", as_written, is_final=True)
        stages.edit("late-3-question.ll", as_question)
        # Of our tools only lld runs a chosen list of passes, and it knows few targets.
        convert = ["-target", "x86_64-linux", "-w", "-O1", *UNOPTIMISED, "-emit-llvm"]
        passes = ["-r", f"--lto-newpm-passes={arithmetic.PASSES}", "--lto-emit-llvm"]
        stages.run("late-4-question.bc", [*convert, "-c"])
        stages.run("late-5-inlined.bc", passes, "ld.lld")
        stages.run("late-6-inlined.ll", [*convert, "-S"])
        return arithmetic.early_use(stages.text, flags)

    def _preprocess(self) -> str:
        self._compile(["-E", "-o", "preprocessed.cl"], is_final=True)
        return (self.folder / "preprocessed.cl").read_text("utf-8", "replace")

    def _translate(self, prefix: str, arguments: Sequence[str], is_final: bool) -> Stages:
        first = f"{prefix}1-front-end.ll"
        plain_ir = [*UNOPTIMISED, "-S", "-emit-llvm", "-o", first]
        if is_final:
            plain_ir += meaning.ARGUMENTS
        self._compile([*arguments, *plain_ir], is_final)
        stages = Stages(self.clang, self.folder / first)
        edit = meaning.state_meaning if is_final else meaning.guard_divisions
        stages.edit(f"{prefix}2-meaning.ll", partial(edit, self.dialect.choices))
        return stages

    def errors(self, before: str = "", *, may_hide: bool = False) -> str:
        """Return clang's errors in the text when the directives `before` precede it.

        `may_hide`: as in PoCL, the program may take a built-in's name for its own.
        """
        self._write({"program.cl": before + self._text})
        command = self._arguments("" if may_hide else self.hidden_overloads)
        command += ["-fsyntax-only", "-Wno-everything"]
        status, log = self.clang.attempt([*command, "program.cl"], self.folder)
        if status and not source_errors(log):
            raise unfinished(log)
        return log if status else ""

    def preprocessed(self, before: str = "") -> str:
        """Preprocess the text after the directives `before`, whatever its errors."""
        self._write({"program.cl": before + self._text})
        command = [*self._arguments(), "-E", "program.cl"]
        return self.clang.answer(command, self.folder, "preprocessed.cl")

    def _compile(self, arguments: Sequence[str], is_final: bool) -> None:
        def refusal(log: str) -> NoArtifact:
            return CompileError(short_log(log)) if source_errors(log) else unfinished(log)

        late = calls.for_clang(self.program.late_types, is_final=is_final)
        command = [*self._arguments(self.hidden_overloads + late), *arguments]
        command += [*self._warning_flags(), "-ferror-limit=5", "program.cl"]
        self._write({"program.cl": self._text})
        log = self.clang.run(command, self.folder, refusal=refusal)
        if warning := _TOO_NEW.search(log):
            place, message = warning.groups()
            raise CompileError(f"{place}the driver's compiler lacks this: {message}")

    def _warning_flags(self) -> list[str]:
        """Return the flags that make clang refuse the texts that the driver refuses."""
        flags = self.program.options.flags
        warnings = ["-Wno-unused-command-line-argument"]
        if "-Werror" in flags and "-w" not in flags:
            warnings.append("-Werror")
        else:
            warnings += (f"-Wno-error={name}" for name in self.dialect.tolerated_errors)
        warnings += (f"-Werror={name}" for name in self.dialect.refused_warnings)
        for name in _NEWER_C:
            warnings += [f"-W{name}", f"-Wno-error={name}"]
        return warnings

    @cached_property
    def _text(self) -> str:
        body = compilable(self.program.text, Options(), self.folder, is_cwd=True)
        return self.environment.definitions() + body

    @cached_property
    def _words(self) -> set[str]:
        return tokens(scan(self.environment.definitions() + self.program.text).code)

    def _arguments(self, declarations: str = "") -> list[str]:
        """Return clang's arguments, with our headers before the program and out of its reach."""
        standard = standard_in(self.program.options) or self.dialect.default_standard
        common = [*language(self.environment.features), *self.dialect.arguments]
        common += [
            "-nogpulib",
            f"-cl-std={standard}",
            "-Xclang",
            "-fdeclare-opencl-builtins",
        ]
        if self.dialect.header:
            common += ["-include", str(LIBRARY / self.dialect.header)]
        listed = self.clang.toolbox.shared_file(
            [common, self.clang.version], ".h", partial(self._predefined, common)
        )
        names = re.findall(r"^#define (\w+)", listed.read_text("utf-8"), re.MULTILINE)
        prelude = f"#pragma clang system_header\n{declarations}"
        mentioned = reach(self._words, {}, [n for n in names if n.startswith("__opencl_")])
        self._write({"prelude.h": prelude + self.environment.corrections(names, mentioned)})
        return [*common, "-include", "prelude.h"]

    def _predefined(self, arguments: Sequence[str]) -> bytes:
        self._write({"empty.cl": ""})
        self.clang.run(
            [*arguments, "-w", "-E", "-dM", "empty.cl", "-o", "macros.h"], self.folder
        )
        return (self.folder / "macros.h").read_bytes()

    def _cached(self, stage: str, make: Callable[[], bytes]) -> bytes:
        key = [stage, self.program.key, self.dialect.name, self.clang.version]
        return self.clang.toolbox.cached(key, make)[0]

    def _write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.folder / name).write_bytes(text.encode())
