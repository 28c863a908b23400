"""compare_wheels.py A B: fails unless both have the same artifacts, SPIR-V and PTX equal."""

import sys
from collections import Counter

from setuptools_clkernels.inspection.packages import open_index


def artifacts(wheel):
    with open_index(wheel) as index:
        return {
            (stored.key, artifact.target, artifact.format): index.read_code(artifact)
            for stored in index.programs()
            for artifact in stored.artifacts
        }


first, second = map(artifacts, sys.argv[1:])
if not first or first.keys() != second.keys():
    sys.exit("The wheels do not have the same programs and targets.")
verdicts = Counter((key[2], first[key] == second[key]) for key in first)
for (kind, is_equal), count in sorted(verdicts.items()):
    print(f"{kind}: {count} {'equal' if is_equal else 'differ'}")
sys.exit(bool(verdicts["spirv", False] or verdicts["ptx", False]))
