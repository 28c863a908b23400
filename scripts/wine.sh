#!/usr/bin/env bash
# Runs Windows Python under Wine with these arguments, with the plugin and a real driver.
# The first run sets that up under .env/wine. It needs root on Debian 12 for x86-64,
# micromamba, and `make .env/tools/ready`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/.env/tools/bin
work=$root/.env/wine
site=$work/python/Lib/site-packages
export WINEPREFIX=$work/prefix WINEDEBUG=-all
# A debugger or a desktop that Wine starts would hold a test's pipes open for ever.
export WINEDLLOVERRIDES="winedbg.exe=d;explorer.exe=d"
# Wine's opencl.dll passes calls on to Linux's drivers, which see only this environment.
export OCL_ICD_VENDORS=pocl.icd POCL_CACHE_DIR=$work/pocl POCL_KERNELLIB_NAME=sse2
unset CLKERNELS_CACHE_DIR PYTHONDONTWRITEBYTECODE

python() {
  # Python cannot use a terminal or a file of Linux's as its standard streams.
  : | wine "$work/python/python.exe" "$@" 2>&1 | cat
}

# pyopencl's wheel has an ICD loader of its own, which finds no driver here.
forward_to_wines_opencl() {
  local loader names
  loader=$(find "$site/pyopencl.libs" -iname 'opencl*.dll')
  names=$(grep -aoE '\bcl[A-Z][A-Za-z0-9]+' "$site"/pyopencl/_cl*.pyd | sort -u)
  {
    echo EXPORTS
    for name in $names; do
      [ "$name" = clCreateCommandQueueWithProperties ] || echo "$name = opencl.$name"
    done
    echo clCreateCommandQueueWithProperties
  } >"$work/forward.def"
  printf '%s\n' "LIBRARY opencl.dll" EXPORTS clCreateCommandQueue >"$work/opencl.def"
  "$tools/python" -m ziglang dlltool -m i386:x86-64 -d "$work/opencl.def" -l "$work/opencl.lib"
  "$tools/python" -m ziglang cc -O2 -shared -nostdlib -target x86_64-windows-gnu \
    -o "$work/forward.dll" "$root/scripts/wine_opencl.c" "$work/forward.def" "$work/opencl.lib"
  rm "$loader" # it may be a link into uv's cache
  cp "$work/forward.dll" "$loader"
}

if [ ! "$work/ready" -nt "$root/pyproject.toml" ]; then
  if ! dpkg -s wine wine64 pocl-opencl-icd >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
      wine wine64 pocl-opencl-icd >/dev/null
  fi
  rm -rf "$work" && mkdir -p "$work"
  WINEDLLOVERRIDES="mscoree=d;mshtml=d" wine winecfg -v win10 2>/dev/null &
  # Python 3.12 and NumPy 2 crash under this Wine.
  micromamba create -y -q -p "$work/python" --platform win-64 -c conda-forge python=3.11 --no-pyc
  "$tools/uv" pip install -q --python-platform x86_64-pc-windows-msvc --python-version 3.11 \
    --target "$site" -r "$root/pyproject.toml" --extra all numpy==1.26.4 \
    build editables hatchling hypothesis pip pytest pytest-xdist setuptools validate-pyproject
  forward_to_wines_opencl
  wait
  (cd "$root" && python -m pip install -qq --no-deps --no-build-isolation --no-index -e .)
  (cd "$root" && python -m tests.drivers)
  touch "$work/ready"
fi
python "$@"
