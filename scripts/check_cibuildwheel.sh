#!/usr/bin/env bash
# Builds and tests the example with real cibuildwheel, in a container with no network.
# The image is a Debian root that stands in for manylinux, so no image registry is needed.
# Run as root on Debian 12, x86-64.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$root/build/cibuildwheel
# shellcheck source=scripts/containers.sh
source "$root/scripts/containers.sh"
pip install -qq cibuildwheel

image=localhost/clkernels-stand-in
if ! podman image exists $image; then
  debian_root bookworm python3-venv,gcc,libc6-dev
  # cibuildwheel runs its own helpers with the first of these.
  for name in cp39-cp39 cp311-cp311; do
    chroot "$work/root" python3 -m venv /opt/python/$name
  done
  pip install -qq --python-version 3.11 --only-binary :all: --upgrade pip build virtualenv \
    --target "$work/root/opt/python/cp311-cp311/lib/python3.11/site-packages"
  tar -C "$work/root" -c . | podman import - $image
fi

# What the container would fetch from an index lies in a folder of the project.
rm -rf "${work:?}/project" "$work/wheelhouse"
cp -R "$root/example_project" "$work/project"
wheels=$work/project/wheels
pip wheel -qq --no-deps --wheel-dir "$wheels" "$root"
pip download -qq --python-version 3.11 --only-binary :all: --dest "$wheels" \
  "$(echo "$wheels"/setuptools_clkernels-*.whl)[nvidia]" \
  setuptools pytest pocl-binary-distribution intel-opencl-rt intel-cmplr-lib-rt

cd "$work/project"
plugin=$(basename "$wheels"/setuptools_clkernels-*)
sed -i "s|/path/to/clone|/project/wheels/$plugin|" pyproject.toml
CIBW_CONTAINER_ENGINE="podman; create_args: --network=none" \
  CIBW_MANYLINUX_X86_64_IMAGE=$image \
  CIBW_DEPENDENCY_VERSIONS=latest \
  CIBW_ENVIRONMENT="PIP_NO_INDEX=1 PIP_FIND_LINKS=/project/wheels" \
  CLKERNELS_TARGETS=spirv,nvidia CLKERNELS_STRICT=1 \
  cibuildwheel --platform linux --output-dir "$work/wheelhouse"
clkernels inspect "$work"/wheelhouse/clsort-*-py3-none-manylinux*.whl
