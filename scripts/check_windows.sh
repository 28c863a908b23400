#!/usr/bin/env bash
# Builds the example's wheel with Windows Python under Wine, and compares it with Linux's.
# Needs micromamba. Run as root on Debian 12, x86-64.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$root/build/windows
mkdir -p "$work"

command -v wine >/dev/null || { apt-get update -qq && apt-get install -qq -y wine wine64; }
export WINEPREFIX=$work/prefix WINEDEBUG=-all CLKERNELS_TARGETS=spirv,nvidia CLKERNELS_STRICT=1
unset CLKERNELS_CACHE_DIR
[ -d "$WINEPREFIX" ] || wine winecfg -v win10
# Python 3.12 crashes under this Wine.
[ -d "$work/python" ] ||
  micromamba create -y -q -p "$work/python" --platform win-64 -c conda-forge python=3.11

rm -rf "$work/plugin" "$work/my project" "$work/linux"
pip wheel -qq --no-deps --wheel-dir "$work/plugin" "$root"
uv pip install -q --python-platform x86_64-pc-windows-msvc --python-version 3.11 \
  --target "$work/python/Lib/site-packages" --reinstall-package setuptools-clkernels \
  "$(echo "$work"/plugin/*.whl)[nvidia]" build "setuptools>=77" --upgrade

cp -r "$root/example_project" "$work/linux"
cp -r "$root/example_project" "$work/my project"
# As an author on Windows would have it: backslashes, and CRLF.
sed -i "s|\"cl/sort.cl\"|'cl\\\\sort.cl'|" "$work/my project/pyproject.toml"
sed -i 's/$/\r/' "$work/my project"/cl/* "$work/my project/pyproject.toml"

(cd "$work/my project" &&
  wine "$work/python/python.exe" -m build --wheel --no-isolation </dev/null 2>&1 | cat)
python -m build --wheel --no-isolation "$work/linux" >/dev/null
python "$root/scripts/compare_wheels.py" "$work/my project"/dist/*.whl "$work"/linux/dist/*.whl
echo "On an NVIDIA GPU, install the wheel in '$work/my project/dist' and run:"
echo "  CLKERNELS_FORMATS=native pytest example_project/tests -k 'not int64'"
