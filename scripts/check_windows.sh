#!/usr/bin/env bash
# Builds the example's wheel with Windows Python under Wine, and compares it with Linux's.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$root/build/windows
export CLKERNELS_TARGETS=spirv,nvidia CLKERNELS_STRICT=1
build=(-m build --wheel --no-isolation --skip-dependency-check)

rm -rf "$work" && mkdir -p "$work"
cp -R "$root/example_project" "$work/linux"
cp -R "$root/example_project" "$work/my project"
# As an author on Windows would have it: backslashes, and CRLF.
sed -i "s|\"cl/sort.cl\"|'cl\\\\sort.cl'|" "$work/my project/pyproject.toml"
sed -i 's/$/\r/' "$work/my project"/cl/* "$work/my project/pyproject.toml"

(cd "$work/my project" && "$root/scripts/wine.sh" "${build[@]}")
python "${build[@]}" "$work/linux" >/dev/null
python "$root/scripts/compare_wheels.py" "$work/my project"/dist/*.whl "$work"/linux/dist/*.whl
echo "On an NVIDIA GPU, install the wheel in '$work/my project/dist' and run:"
echo "  CLKERNELS_FORMATS=native pytest example_project/tests -k 'not int64'"
