#!/usr/bin/env bash
# Builds the Dockerfile of docs/packs.md, and runs its image as another user than root.
# A Debian root with a venv stands in for the python images.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$root/build/dockerfile
# shellcheck source=scripts/containers.sh
source "$root/scripts/containers.sh"

image=localhost/clkernels-python
if ! podman image exists $image; then
  debian_root bookworm ca-certificates,python3-venv
  chroot "$work/root" python3 -m venv /usr/local
  tar -C "$work/root" -c . | podman import --change ENV=PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin - $image
fi

rm -rf "${work:?}/context" && mkdir -p "$work/context/setuptools-clkernels"
cd "$work/context"
git -C "$root" archive HEAD | tar -x -C setuptools-clkernels
echo pyopencl >requirements.txt
cat >my_job.py <<EOF
import pyopencl as cl, pyopencl.array
context = cl.create_some_context(interactive=False)
assert (cl.array.arange(cl.CommandQueue(context), 8, dtype="f4") * 2).get()[3] == 6
EOF
# shellcheck disable=SC2016  # those are Markdown's fences
sed -n '/^```dockerfile/,/^```$/{/^```/!p}' "$root/docs/packs.md" |
  sed -E "s|^FROM python:[^ ]+|FROM $image|" >Dockerfile

podman build "${like_this_machine[@]}" --tag localhost/clkernels-job .
report=$(podman run --rm --network=none --env CLKERNELS_REPORT=1 localhost/clkernels-job \
  sh -c 'id -un && python my_job.py' 2>&1)
echo "$report"
[[ $report == job*"2 of 2 programs prebuilt"* ]]
