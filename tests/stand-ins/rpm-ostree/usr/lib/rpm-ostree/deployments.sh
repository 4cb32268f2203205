# shellcheck shell=bash
# What the stand-ins for rpm-ostree, rpm and ostree share.
#
# A package is one line, "NAME NEVRA", and then a tar archive. A deployment is a directory with these in it:
#   version   of the base image          requested   names that were asked of the repository
#   rpms/     NAME.rpm, all it layers    local       NEVRAs of the packages that came as files
# shellcheck disable=SC2034 # The variables are read by the programs that source this file.
set -euo pipefail
shopt -s nullglob

DEPLOYMENTS=/sysroot/ostree/deploy
BOOT_ORDER=/sysroot/ostree/boot-order
# Names the deployment whose files are in /usr.
BOOTED=/sysroot/ostree/booted
STAGED=/run/ostree/staged-deployment
LOCKED=/run/ostree/staged-deployment-locked
REPOSITORY=/var/lib/stand-ins/rpm-repository
FAULTS=/var/lib/stand-ins/faults
BASE_PACKAGES=(bash containerd systemd)

fail() {
  echo "error: $*" >&2
  exit 1
}

booted() { echo "$DEPLOYMENTS/$(<"$BOOTED")"; }

# Each operation builds on the next boot's deployment, whoever made that.
next_boot() {
  local list=$BOOT_ORDER
  [[ ! -e $STAGED ]] || list=$STAGED
  echo "$DEPLOYMENTS/$(head -n 1 "$list")"
}

is_in_base() { [[ " ${BASE_PACKAGES[*]} " == *" $1 "* ]]; }

# Sets NAME and NEVRA.
read_header() {
  [[ -f $1 ]] || fail "open of $1 failed: No such file or directory"
  read -r NAME NEVRA <"$1" || true
  [[ $NEVRA == "$NAME"-*-*.* ]] || fail "$1: not an rpm package (or package manifest)"
}

contents() { tail -n +2 "$1" | tar "${@:2}"; }

files_of() { contents "$1" -t | sed 's|^\./|/|'; }

# seal DIRECTORY: files a new deployment under its checksum, which it prints.
seal() {
  local checksum
  checksum=$(sha256sum /proc/sys/kernel/random/uuid | cut -d ' ' -f 1)
  mv "$1" "$DEPLOYMENTS/$checksum"
  echo "$checksum"
}
