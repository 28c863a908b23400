"""Runs a build: from programs to artifacts, then to a store, then to its destination.

The two build hooks and the commands `build`, `pack` and `add` all go through `build`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..compilers.toolbox import Toolbox
from ..config import Project
from ..messages import Remarks
from ..project.inputs import Inputs, read_inputs
from ..project.programs import SourceProgram
from ..runtime.cache import write_whole
from ..runtime.store import Checkout
from . import embed, explanations, jobs
from .bundles import Bundled, read_bundles
from .distributions import platform_tag, requested_tag, useless_families
from .examining import examine
from .grouping import group_all
from .parallel import in_parallel
from .planning import plan
from .refusals import split_off_refusals
from .store import Code, checkout_of, store_files, zipped


@dataclass(frozen=True)
class BuildOptions:
    """What a caller may choose, besides the project's settings."""

    # Which of how many equal shares of the programs to compile.
    shard: tuple[int, int] = (0, 1)
    use_bundles: bool = True
    keep: Path | None = None  # a folder in which to leave each job's files
    verbose: bool = False  # print each command
    # Whether `clkernels build` on the project's folder would compile the same programs.
    is_repeatable: bool = True
    requires_python: str | None = None  # the package's, if pyproject.toml lacks it
    platform: str | None = None  # the platform tags of the wheels, joined by dots, if known


@dataclass(frozen=True)
class Build:
    """The result of a build."""

    inputs: Inputs
    artifacts: Mapping[str, Sequence[Code]]  # by program key
    # By program key and target: why it has no code.
    left_out: Mapping[str, Mapping[str, str]]
    store: Mapping[str, bytes]  # the files, by path
    notices: Sequence[Path]  # the licence notices for others' code in the store
    remarks: Remarks

    @property
    def programs(self) -> Sequence[SourceProgram]:
        return self.inputs.programs

    @property
    def vendors(self) -> set[str]:
        return _vendors(self.artifacts)

    def without(self, families: Collection[str]) -> Build:
        """Return this build without the code for some families of targets."""
        artifacts = {}
        for key, codes in self.artifacts.items():
            artifacts[key] = [c for c in codes if c.artifact.vendor not in families]
        return replace(
            self,
            artifacts=artifacts,
            store=store_files(self.inputs, artifacts, self.left_out),
            notices=embed.notices_for(self.inputs, _vendors(artifacts)),
        )


@dataclass(frozen=True)
class WheelPart:
    """What a build hook adds to its wheel."""

    files: list[Path]
    platform_tag: str | None  # None if the wheel's tag need not change
    remarks: Remarks


def build(
    inputs: Inputs,
    options: BuildOptions,
    *,
    checkout: Checkout | None = None,
    made_from: Mapping[str, str] | None = None,
) -> Build:
    """Compile the programs, and make a store of them. Its remarks say what is missing.

    `checkout` and `made_from` go into the index. Raises BuildError for a plain mistake in
    a program, and under `strict` for any warning.
    """
    project = inputs.project
    remarks = Remarks(inputs.warnings)
    remarks += explanations.of_python_versions(inputs, options.requires_python)
    bundled = read_bundles(inputs) if options.use_bundles else Bundled()
    useless = useless_families(options.platform)
    bundled = bundled.without(useless)
    remarks += bundled.remarks
    remarks += explanations.of_platform(project, options.platform, useless)

    with Toolbox(
        project,
        options.keep,
        verbose=options.verbose,
        captures=inputs.captures,
        may_fetch=project.settings.targets is not None,
    ) as toolbox:
        programs, doubts = examine(inputs.programs, toolbox)
        inputs = replace(inputs, programs=programs)
        first, step = options.shard
        share = programs[first::step]
        planned = plan(project, share, bundled.artifacts, toolbox, useless)
        results = in_parallel(
            lambda job: jobs.run(job, toolbox), planned.jobs, stop=toolbox.workers.close
        )
        artifacts = _by_program(bundled, results)
        explanations.refuse_mistakes(results, artifacts, toolbox)
        results, refusals = split_off_refusals(results, toolbox)
        artifacts = group_all(artifacts, toolbox)

    remarks += doubts + planned.remarks
    can_repeat = options.is_repeatable and not options.keep
    root = project.root if can_repeat else None
    families = {target.vendor for target in project.targets}
    remarks += explanations.of_failures(results, families, root)
    remarks += explanations.of_late_defines(results)
    remarks += explanations.of_faulty_code(bundled, artifacts)
    if project.settings.captures:
        remarks += explanations.of_captures(programs, artifacts, results)
    remarks += explanations.of_refusals(refusals)
    if step == 1:  # the other shards may have a vendor's programs
        served = _vendors(artifacts) | useless
        remarks += explanations.of_vendors(inputs, served, planned, results, refusals)
    project.fail_if_strict(remarks.warnings)
    remarks += explanations.of_counts(results, bundled)

    left_out = explanations.left_out(planned, results, refusals)
    if (families | _vendors(artifacts)) - {"host"}:
        remarks += explanations.of_served_gpus(share, artifacts, left_out)
    store = store_files(inputs, artifacts, left_out, checkout=checkout, made_from=made_from)
    notices = embed.notices_for(inputs, _vendors(artifacts))
    return Build(inputs, artifacts, left_out, store, notices, remarks)


def build_for_wheel(
    project: Project, package: Path, requires_python: str | None, platform: str | None
) -> WheelPart:
    """Build a project into `package`, a folder from which a back end will make a wheel.

    `platform` is the tag that the wheel has anyway, as with an extension module, or None.
    """
    platform = platform or requested_tag(project.settings, ())
    options = BuildOptions(requires_python=requires_python, platform=platform)
    built = build(read_inputs(project), options)
    files = embed.embed(package, built.store, in_place=False, notices=built.notices)
    tag, tag_remarks = platform_tag(project.settings, built.vendors)
    return WheelPart(files, tag, built.remarks + tag_remarks)


def build_into_folder(project: Project, package: Path, options: BuildOptions) -> Remarks:
    """Build a project into `package`, which is in its checkout or in a back end's output."""
    checkout = None
    if package.is_relative_to(project.root) and any(package.glob("*.py")):
        folder = embed.folder_in_checkout(package)
        checkout = checkout_of(project.root, folder, is_editable=False)
    built = build(read_inputs(project), options, checkout=checkout)
    in_place = embed.has_stand_in(package)
    embed.embed(package, built.store, in_place=in_place, notices=built.notices)
    return built.remarks


def build_bundle(project: Project, file: Path, options: BuildOptions) -> Remarks:
    """Build a project into the bundle `file`."""
    # A bundle holds only what this machine compiled, since it may be in `bundles` itself.
    built = build(read_inputs(project), replace(options, use_bundles=False))
    write_whole(file, zipped(built.store))
    return built.remarks


def _by_program(bundled: Bundled, results: Sequence[jobs.Result]) -> dict[str, list[Code]]:
    """Collect the bundled and the newly compiled code, by program key."""
    artifacts: dict[str, list[Code]] = defaultdict(list)
    for key, codes in bundled.artifacts.items():
        artifacts[key] += codes
    for result in results:
        if isinstance(result.outcome, Code):
            artifacts[result.job.program.key].append(result.outcome)
    return dict(artifacts)


def _vendors(artifacts: Mapping[str, Sequence[Code]]) -> set[str]:
    return {code.artifact.vendor for codes in artifacts.values() for code in codes}
