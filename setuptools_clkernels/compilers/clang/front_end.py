"""Makes clang read a program in the same way as the drivers of a dialect."""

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
from .conditions import reachable_names, tokens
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

# The options whose effect we can reproduce. No other option is passed to a tool.
# -cl-kernel-arg-info is not here: OpenCL promises that information only for source builds.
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
# In a probe, this line separates the `-D` options from the program's own directives.
_END_OF_OPTIONS = "#undef __clkernels_options\n"
# clang's groups of warnings about features from newer versions of C.
_NEWER_C_WARNINGS = (
    "c23-extensions",
    "c2y-extensions",
    "bit-int-extension",
    "delimited-escape-sequence-extension",
)
# Words from the warnings in those groups about features that all drivers lack. Drivers do
# have some of the others, such as binary literals, as old extensions.
_TOO_NEW = (
    "label followed by",
    "label at end of",
    "omitting the parameter name",
    "[[]] attributes",
    "'_BitInt'",
    "#elifdef",
    "#elifndef",
    "octal integer literals",
    "'_Countof'",
)
_WARNING = re.compile(r"(?m)^(\S.*: )warning: (.*)")
_DEFINED_NAME = re.compile(r"(?m)^#define (\w+)")
_TARGET_ATTRIBUTE = re.compile(r' "target-(cpu|features)"="[^"]*"')


def is_modelled(flag: str, dialect: Dialect) -> bool:
    """Tell whether we can make clang treat an option as the dialect's driver does."""
    return flag in MODELLED_FLAGS or bool(re.fullmatch(dialect.flags, flag))


def modelled_flags(program: SourceProgram, dialect: Dialect) -> list[str]:
    """Return the program's `-cl-` flags.

    Raises NotTried if the driver refuses one of the program's flags, or if it is not modelled.
    """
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
    """Runs clang on one program in one dialect. Its working files go into `folder`."""

    def __init__(
        self, clang: Clang, program: SourceProgram, dialect: Dialect, folder: Path
    ) -> None:
        self.clang = clang
        self.program = program
        self.dialect = dialect
        self.folder = folder
        self.environment = Environment(dialect, program.options)

    def requirements(self) -> Requirements:
        """Return the requirements that make sure a device reads the program as clang does."""

        def analyse() -> bytes:
            text = f"{self.environment.definitions()}{_END_OF_OPTIONS}{self.program.text}\n"
            return encode(dependence.requirements(text, self.environment, self._run_probe))

        required = Requirements(*json.loads(self._cached("requirements", analyse)))
        absent = dict.fromkeys(self.environment.absent_features, False)
        features = {**required.features, **absent}
        return required._replace(features=features, late=self.program.late_types)

    def _run_probe(self, probe: str) -> str:
        """Preprocess a probe from `dependence`, and return the output."""
        # A text that includes itself must not repeat the definitions from its options.
        self._write("again.h", probe.partition(_END_OF_OPTIONS)[2])
        self._write("probe.cl", f'#define {OWN_FILE} "again.h"\n{probe}')
        command = [*self._arguments(), "-E", "-P", "probe.cl"]
        return self.clang.answer(command, self.folder, "conditions.txt")

    @cached_property
    def hidden_overloads(self) -> str:
        """Declarations of the built-ins that the program hides by declaring the same names."""

        def ask(text: str, arguments: Sequence[str]) -> str:
            self._write("probe.cl", text)
            command = [*self._arguments(), "-fsyntax-only", "-fno-spell-checking"]
            command += [*arguments, "probe.cl"]
            return self.clang.answer(command, self.folder, "names.txt")

        def find() -> bytes:
            return overloads.hidden_declarations(self._text, ask).encode()

        return self._cached("overloads", find).decode()

    def stages(self, arguments: Sequence[str], *, is_final: bool = True) -> Stages:
        """Compile the program to unoptimised LLVM IR, and apply the edits from `meaning`.

        Every back end starts with these two stages. Raises CompileError if the source has
        an error.

        Pass `is_final=False` if the driver will optimise the code, as it does for SPIR-V.
        The driver then treats the code much like source, so only divisions are edited.
        The other edits would make the driver's code worse.
        """
        self.check_late_defines()
        if self.clang.toolbox.keep:
            self._preprocess()  # only to leave the file for the author
        return self._translate("", arguments, is_final)

    def check_late_defines(self) -> None:
        """Raise CompileError, with the line, if the compiler needs a late define's value."""

        def check() -> bytes:
            reason = calls.constant_use(self._preprocess()) or self._early_arithmetic()
            if reason:
                raise CompileError(reason)
            return b""

        if self.program.late_types:
            self._cached("late defines", check)

    def _early_arithmetic(self) -> str | None:
        """Describe arithmetic on a late define that a source build could do at compile time.

        Returns None if there is none. The IR that is made here is never shipped.
        """
        flags = self.program.options.flags
        as_written = ["-O1", "-ffp-contract=off", "-gline-tables-only"]
        as_written += [flag for flag in flags if flag == "-cl-single-precision-constant"]
        stages = self._translate("late-", as_written, is_final=True)
        stages.edit("late-3-question.ll", _ready_to_inline)
        # lld is our only tool that runs a chosen list of passes. It supports few targets,
        # so the IR is converted to x86-64 first.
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
        """Run the two stages of `stages`, and start the names of their files with `prefix`."""
        first = f"{prefix}1-front-end.ll"
        plain_ir = [*UNOPTIMISED, "-S", "-emit-llvm", "-o", first]
        if is_final:
            plain_ir += meaning.ARGUMENTS
        self._compile([*arguments, *plain_ir], is_final)
        stages = Stages(self.clang, self.folder / first)
        edit = meaning.remove_undefined_behaviour if is_final else meaning.guard_divisions
        stages.edit(f"{prefix}2-meaning.ll", partial(edit, self.dialect.choices))
        return stages

    def errors(self, before: str = "", *, may_hide: bool = False) -> str:
        """Return clang's log if the program has errors, and otherwise an empty string.

        `before` has directives to put before the program. If `may_hide` is true, the program
        may reuse the name of a built-in for something of its own, as PoCL allows.
        """
        self._write("program.cl", before + self._text)
        declarations = "" if may_hide else self.hidden_overloads
        command = self._arguments(declarations)
        command += ["-fsyntax-only", "-Wno-everything", "program.cl"]
        status, log = self.clang.attempt(command, self.folder)
        if not status:
            return ""
        if not source_errors(log):
            raise unfinished(log)
        return log

    def preprocessed(self, before: str = "") -> str:
        """Return the preprocessed program, even if it has errors.

        `before` has directives to put before the program.
        """
        self._write("program.cl", before + self._text)
        command = [*self._arguments(), "-E", "program.cl"]
        return self.clang.answer(command, self.folder, "preprocessed.cl")

    def _compile(self, arguments: Sequence[str], is_final: bool) -> None:
        """Run clang on the program. Raises CompileError if the driver would refuse the source."""
        late_declarations = calls.for_clang(self.program.late_types, is_final=is_final)
        command = self._arguments(self.hidden_overloads + late_declarations)
        command += [*arguments, *self._warning_flags(), "-ferror-limit=5", "program.cl"]
        self._write("program.cl", self._text)
        log = self.clang.run(command, self.folder, refusal=_compile_failure)
        for location, message in _WARNING.findall(log):
            if any(words in message for words in (*_TOO_NEW, *self.dialect.lacks)):
                raise CompileError(f"{location}the driver's compiler lacks this: {message}")

    def _warning_flags(self) -> list[str]:
        """Return the `-W` flags that make clang refuse the same programs as the driver."""
        flags = self.program.options.flags
        warnings = ["-Wno-unused-command-line-argument"]
        if "-Werror" in flags and "-w" not in flags:
            warnings.append("-Werror")
        else:
            warnings += (f"-Wno-error={name}" for name in self.dialect.tolerated_errors)
        warnings += (f"-Werror={name}" for name in self.dialect.refused_warnings)
        for name in _NEWER_C_WARNINGS:
            warnings += [f"-W{name}", f"-Wno-error={name}"]
        return warnings

    @cached_property
    def _text(self) -> str:
        """The text for clang: the `-D` options as `#define` lines, and then the program."""
        body = compilable(self.program.text, Options(), self.folder, is_cwd=True)
        return self.environment.definitions() + body

    @cached_property
    def _tokens(self) -> set[str]:
        """The tokens of the program and of its `-D` options."""
        return tokens(scan(self.environment.definitions() + self.program.text).code)

    def _arguments(self, declarations: str = "") -> list[str]:
        """Write `prelude.h`, and return the arguments that make clang act like the driver.

        The prelude has `declarations` and the driver's macros. Like our other headers, it
        comes before the program, so the program's macros cannot change it.
        """
        arguments = self._dialect_arguments()
        predefined = self._predefined_names(arguments)
        feature_macros = [name for name in predefined if name.startswith("__opencl_")]
        mentioned = reachable_names(self._tokens, {}, feature_macros)
        corrections = self.environment.corrections(predefined, mentioned)
        self._write(
            "prelude.h", f"#pragma clang system_header\n{declarations}{corrections}"
        )
        return [*arguments, "-include", "prelude.h"]

    def _dialect_arguments(self) -> list[str]:
        """Return the arguments that select the dialect's target, standard and features."""
        standard = standard_in(self.program.options) or self.dialect.default_standard
        arguments = [*language(self.environment.features), *self.dialect.arguments]
        arguments += ["-nogpulib", f"-cl-std={standard}"]
        arguments += ["-Xclang", "-fdeclare-opencl-builtins"]
        if self.dialect.header:
            arguments += ["-include", str(LIBRARY / self.dialect.header)]
        return arguments

    def _predefined_names(self, arguments: Sequence[str]) -> list[str]:
        """List the macros that clang and our headers define under these arguments."""

        def dump_macros() -> bytes:
            self._write("empty.cl", "")
            command = [*arguments, "-w", "-E", "-dM", "empty.cl", "-o", "macros.h"]
            self.clang.run(command, self.folder)
            return (self.folder / "macros.h").read_bytes()

        key = [arguments, self.clang.version]
        dump = self.clang.toolbox.shared_file(key, ".h", dump_macros)
        return _DEFINED_NAME.findall(dump.read_text("utf-8"))

    def _cached(self, stage: str, make: Callable[[], bytes]) -> bytes:
        """Return the result of `make` for this program and dialect, using the build cache."""
        key = [stage, self.program.key, self.dialect.name, self.clang.version]
        data, _ = self.clang.toolbox.cached(key, make)
        return data

    def _write(self, name: str, text: str) -> None:
        (self.folder / name).write_bytes(text.encode())


def _compile_failure(log: str) -> NoArtifact:
    """Return the error to raise when clang has failed with this log."""
    if source_errors(log):
        return CompileError(short_log(log))
    return unfinished(log)


def _ready_to_inline(module: str) -> str:
    """Remove the GPU's target attributes from IR, and mark all helper functions for inlining."""
    module = _TARGET_ATTRIBUTE.sub("", module)
    return with_helpers_inlined(module, obey_noinline=False)
