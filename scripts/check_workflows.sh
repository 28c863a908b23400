#!/usr/bin/env bash
# Runs the steps of each example workflow for Linux, on this checkout's last commit.
# A root of Debian 12, with only Python and git, stands in for the runner.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$root/build/workflows
# shellcheck source=scripts/containers.sh
source "$root/scripts/containers.sh"
pip install -qq pyyaml

image=localhost/clkernels-runner
if ! podman image exists $image; then
  debian_root bookworm ca-certificates,git,python3-venv
  tar -C "$work/root" -c . | podman import - $image
fi
# A strict build refuses a local URL, so git is told to take this one for the local folder.
url=https://example.invalid/plugin
printf '[url "file:///repository"]\n  insteadOf = %s\n' $url >"$work/gitconfig"
for workflow in "$root"/.github/workflows/example-*.yml; do
  python "$root/scripts/job_as_script.py" "$workflow" $url \
    "$(git -C "$root" rev-parse HEAD)" >"$work/job.sh"
  podman run --rm "${like_this_machine[@]}" -v "$root/.git:/repository:ro" \
    -v "$work/gitconfig:/root/.gitconfig:ro" -v "$work/job.sh:/job.sh:ro" $image bash /job.sh
done
