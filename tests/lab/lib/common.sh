# shellcheck shell=bash
# Names, addresses and process handling that every part of the lab shares.
# shellcheck disable=SC2034 # The variables are read by the files that are sourced after this one.

export LAB_NAME=${LAB_NAME:-lab}
export LAB_HOME=${LAB_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/sandbar-lab}
CACHE=$LAB_HOME/cache
BIN=$CACHE/bin
STATE=$LAB_HOME/labs/$LAB_NAME
# A link to the programs of the version that this lab was started with.
KUBERNETES=$STATE/kubernetes

# Each lab has a network namespace of its own, so all labs use the same addresses.
NETNS=sandbar-$LAB_NAME
SUBNET=10.77.0
CONTROL_PLANE=$SUBNET.1
API_SERVICE=10.96.0.1

say() { printf '[%3ds] %s\n' "$SECONDS" "$*" >&2; }

die() {
  printf 'lab: %s\n' "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

digest_of() {
  local sum
  sum=$(openssl dgst -sha256 -r <"$1")
  echo "sha256:${sum%% *}"
}

need_root() {
  ((EUID == 0)) || die "the lab makes namespaces and mounts, so it needs root: run this again with sudo"
}

need_lab() {
  need_root
  [[ -e /run/netns/$NETNS ]] || die "no lab named '$LAB_NAME' is running: start one with 'lab up'"
}

in_lab() { nsenter --net="/run/netns/$NETNS" "$@"; }

# Reads a path from the API server, at a tenth of kubectl's cost.
api_get() {
  in_lab curl -fsS --max-time $((5 * ${LAB_SLOWDOWN:-1})) --noproxy '*' --cacert "$STATE/pki/ca.crt" \
    --cert "$STATE/pki/admin.crt" --key "$STATE/pki/admin.key" "https://$CONTROL_PLANE$1"
}

# wait_for SECONDS WHAT COMMAND...
wait_for() {
  local seconds=$(($1 * ${LAB_SLOWDOWN:-1})) what=$2 deadline
  deadline=$((SECONDS + seconds))
  shift 2
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || die "waited ${seconds}s in vain for $what"
    sleep 0.25
  done
}

# A pid file holds the pid and the process's start time, so a reused pid is never signalled.
start_time() {
  local stat fields
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]} != Z ]] && echo "${fields[19]}"
}

save_pid() { echo "$2 $(start_time "$2")" >"$1"; }

# Prints the pid in a pid file, or fails if that process has ended.
live_pid() {
  local pid started
  { read -r pid started <"$1"; } 2>/dev/null || return 1
  [[ -n $started && $(start_time "$pid") == "$started" ]] && echo "$pid"
}

is_running() { live_pid "$1" >/dev/null; }

has_ended() { ! is_running "$1"; }

kill_pid() {
  local pid
  pid=$(live_pid "$1") || return 0
  kill -KILL "$pid" 2>/dev/null || true
  wait_for 60 "process $pid to end" has_ended "$1"
}

# start_daemon NAME COMMAND...: runs it detached, in the lab's network, unless it is running.
start_daemon() {
  local name=$1 pid_file=$STATE/pid/$1
  shift
  if is_running "$pid_file"; then return; fi
  rm -f "$pid_file"
  # Descriptor 9 is the lab's lock, which a daemon must not hold on to.
  setsid --fork "$LAB" _daemon "$pid_file" nsenter --net="/run/netns/$NETNS" "$@" \
    </dev/null &>>"$STATE/log/$name.log" 9>&-
  until [[ -s $pid_file ]]; do sleep 0.02; done
}
