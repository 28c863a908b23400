"""Makes clang read a program as the drivers of a dialect do."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from ...project.programs import SourceProgram
from ...runtime.source import directives
from ...runtime.source.compilable import OWN_FILE, compilable
from ...runtime.source.options import Options
from ...runtime.store.entries import Requirements, encode
from ..base import CompileError, NotTried
from . import dependence, folding, late_defines, overloads
from .dialects import Dialect, Environment, hide_gates
from .tool import LIBRARY, Clang, language, linking, short_log, source_errors, unfinished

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
EXACT_DIVISION = "-cl-fp32-correctly-rounded-divide-sqrt"
RELAXING_FLAGS = ("-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations")
_END_OF_OPTIONS = "#undef __clkernels_options\n"


def modelled_flags(program: SourceProgram, dialect: Dialect) -> Sequence[str]:
    """The program's flags. Raises NotTried if the dialect cannot follow one of them."""
    for flag in program.options.flags:
        if flag in dialect.refused_flags:
            raise NotTried(f"the driver refuses the option {flag}")
        if flag not in MODELLED_FLAGS and not re.fullmatch(dialect.flags, flag):
            raise NotTried(
                f"the option {flag} is not modelled for this target; "
                "drop it, or narrow the kernel's targets"
            )
    return program.options.flags


class FrontEnd:
    """One program in one dialect, worked on in `folder`."""

    def __init__(
        self, clang: Clang, program: SourceProgram, dialect: Dialect, folder: Path
    ) -> None:
        self.clang, self.program, self.dialect, self.folder = (
            clang,
            program,
            dialect,
            folder,
        )
        self.environment = Environment(dialect, program.options)

    def requirements(self) -> Requirements:
        """What a device must agree on, for the program to mean there what it does here."""

        def preprocess(probe: str) -> str:
            text = f'#define {OWN_FILE} "again.h"\n{probe}'
            # A text that includes itself must not repeat the options' definitions.
            again = probe.partition(_END_OF_OPTIONS)[2]
            self._write({"again.h": again, "probe.cl": text})
            command = [*self._arguments(), "-nogpulib", "-E", "-P", "probe.cl"]
            return self.clang.answer(command, self.folder, "conditions.txt")

        def analyse() -> bytes:
            text = f"{self.environment.definitions()}{_END_OF_OPTIONS}{self.program.text}\n"
            return encode(dependence.requirements(text, self.environment, preprocess))

        found = Requirements(*json.loads(self._cached("requirements", analyse)))
        return found._replace(late=self.program.late_types)

    @cached_property
    def hidden_overloads(self) -> str:
        """Declarations of the built-ins whose names the program declares too."""

        def ask(text: str, arguments: Sequence[str]) -> str:
            self._write({"probe.cl": text})
            command = [
                *self._arguments(),
                "-nogpulib",
                "-fsyntax-only",
                "-fno-spell-checking",
            ]
            return self.clang.answer(
                [*command, *arguments, "probe.cl"], self.folder, "names.txt"
            )

        def find() -> bytes:
            return overloads.hidden_declarations(self._text, ask).encode()

        return self._cached("overloads", find).decode()

    def compile(self, arguments: Sequence[str], *, is_final: bool = True) -> None:
        """Compile the author's text. Raises CompileError if clang finds fault with it.

        `is_final`: no driver will optimise the code once it has its late defines.
        """
        late = late_defines.declarations(self.program.late_types, is_final=is_final)
        self._write({"program.cl": self._text})
        common = self._arguments(self.hidden_overloads + late)
        if late or self.clang.toolbox.keep:
            self._check([*common, "-nogpulib", "-E", "program.cl", "-o", "preprocessed.cl"])
        if late:
            late_defines.check_uses(
                (self.folder / "preprocessed.cl").read_text("utf-8", "replace")
            )
        self._check([*common, *arguments, "program.cl"])

    def flags_for_late_defines(self, library: Path) -> list[str]:
        """What keeps arithmetic on late defines as exact as a source build has it.

        `library` has the built-ins. Raises CompileError if no flag can.
        """
        common = ["-O2", "-nogpulib", "-S", "-emit-llvm", "-o", "folding.ll"]
        result = self.folder / "folding.ll"

        def translate(is_open: bool) -> str:
            self.compile([*common, "-Xclang", "-disable-llvm-passes"], is_final=is_open)
            return result.read_text("utf-8")

        def optimise(module: str) -> str:
            self._write({"question.ll": module})
            command = [*self.dialect.arguments, *common, *linking(library), "question.ll"]
            self.clang.run(command, self.folder)
            return result.read_text("utf-8")

        if not (
            self.program.late_types and folding.folds_more_with_values(translate, optimise)
        ):
            return []
        if any(flag in RELAXING_FLAGS for flag in self.program.options.flags):
            raise CompileError(
                "with fast math, only a compiler divides it or takes its root exactly"
            )
        return [EXACT_DIVISION]

    def errors(self, before: str = "", *, may_hide: bool = False) -> str:
        """What clang has against the text when the directives `before` precede it.

        `may_hide`: as in PoCL, the program may take a built-in's name for its own.
        """
        self._write({"program.cl": before + self._text})
        command = self._arguments("" if may_hide else self.hidden_overloads)
        command += ["-nogpulib", "-fsyntax-only", "-Wno-everything"]
        status, log = self.clang.attempt([*command, "program.cl"], self.folder)
        if status and not source_errors(log):
            raise unfinished(log)
        return log if status else ""

    def _check(self, arguments: Sequence[str]) -> None:
        flags = self.program.options.flags
        # Drivers built on older clangs only warn of what this one calls errors.
        warnings = ["-Wno-everything"]
        if "-Werror" in flags and "-w" not in flags:
            warnings = ["-Werror", "-Wno-unused-command-line-argument"]
        if self.dialect.refuses:
            warnings += ["-Wc23-extensions", "-Wbit-int-extension"]
            warnings += ["-Wno-error=c23-extensions"]
        status, log = self.clang.attempt(
            [*arguments, *warnings, "-ferror-limit=5"], self.folder
        )
        if status:
            raise CompileError(short_log(log)) if source_errors(log) else unfinished(log)
        pattern = rf"^(\S.*: )warning: (.*(?:{self.dialect.refuses}).*)"
        if self.dialect.refuses and (found := re.search(pattern, log, re.MULTILINE)):
            raise CompileError(f"{found[1]}the driver's compiler lacks this: {found[2]}")

    @cached_property
    def _text(self) -> str:
        text, pieces, position = self.program.text, [], 0
        if "__opencl_" in text:
            for directive in directives.scan(text).directives:
                pieces += [text[position : directive.start]]
                pieces += [hide_gates(text[directive.start : directive.end])]
                position = directive.end
        body = compilable(
            "".join(pieces) + text[position:], Options(), self.folder, is_cwd=True
        )
        return hide_gates(self.environment.definitions()) + body

    def _arguments(self, declarations: str = "") -> list[str]:
        """clang's arguments, with our headers before the program and out of its reach."""
        standard = self.program.options.standard or self.dialect.default_standard
        common = [*language(self.environment.features), *self.dialect.arguments]
        common += [f"-cl-std={standard}", "-Xclang", "-fdeclare-opencl-builtins"]
        if self.dialect.header:
            common += ["-include", str(LIBRARY / self.dialect.header)]
        listed = self.clang.toolbox.shared_file(
            [common, self.clang.version], ".h", partial(self._predefined, common)
        )
        names = re.findall(r"^#define (\w+)", listed.read_text("utf-8"), re.MULTILINE)
        prelude = f"#pragma clang system_header\n{declarations}"
        self._write({"prelude.h": prelude + self.environment.corrections(names)})
        return [*common, "-include", "prelude.h"]

    def _predefined(self, arguments: Sequence[str]) -> bytes:
        self._write({"empty.cl": ""})
        self.clang.run(
            [*arguments, "-nogpulib", "-w", "-E", "-dM", "empty.cl", "-o", "macros.h"],
            self.folder,
        )
        return (self.folder / "macros.h").read_bytes()

    def _cached(self, stage: str, make: Callable[[], bytes]) -> bytes:
        key = [stage, self.program.key, self.dialect.name, self.clang.version]
        return self.clang.toolbox.cached(key, make)[0]

    def _write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.folder / name).write_bytes(text.encode())
