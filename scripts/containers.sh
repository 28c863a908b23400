# shellcheck shell=bash
# Sets podman up with Debian roots that stand in for images, so that no registry is needed.
# The check_*.sh scripts source this, as root on Debian 12 for x86-64.

dpkg -s podman runc debootstrap >/dev/null 2>&1 ||
  { apt-get update -qq && apt-get install -qq -y podman runc debootstrap; }

mkdir -p "${work:?}"
cat >"$work/containers.conf" <<EOF
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
EOF
export CONTAINERS_CONF=$work/containers.conf

# Makes $work/root of the suite $1 with the packages $2, from this machine's mirror.
debian_root() {
  local mirror
  # shellcheck disable=SC2016  # apt expands that
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Release: bookworm' | head -n 1)
  rm -rf "${work:?}/root"
  debootstrap --variant=minbase --include="$2" "$1" "$work/root" "$mirror" sid >/dev/null
}

# With these, pip in a container reaches an index as it does here.
# shellcheck disable=SC2034  # the scripts use it
like_this_machine=(--network=host -v "/etc/ssl/certs/ca-certificates.crt:/host.crt:ro"
  --env PIP_CERT=/host.crt)
