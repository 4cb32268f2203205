# shellcheck shell=bash
# Nodes as their administrator sees them: their files, their power switch, their cable and a way in.

# Nodes share this machine's kernel, so they lose the capabilities that would change it for everyone.
DROPPED_CAPABILITIES=-sys_time,-sys_module,-sys_rawio,-syslog

need_node() {
  need_lab
  [[ $1 == node[1-9] && -d $STATE/nodes/$1 ]] || die "lab '$LAB_NAME' has no node '$1'"
}

node_address() { echo "$SUBNET.$((10 + ${1#node}))"; }

pod_subnet() { echo "10.244.${1#node}.0/24"; }

# write_node_files ROOT NAME ADDRESS POD_SUBNET CONTAINERD_VERSION CGROUP_DRIVER
write_node_files() {
  local root=$1 name=$2 address=$3 pods=$4 version=$5 driver=$6 systemd_cgroup=false format=2 unit
  [[ $driver != systemd ]] || systemd_cgroup=true
  [[ $version == 1.* ]] || format=3
  local units=$root/etc/systemd/system files=$LAB_SOURCE/node
  mkdir -p "$root"/etc/{containerd,kubernetes,cni/net.d} "$units/multi-user.target.wants" "$units.conf.d"

  echo "$name" >"$root/etc/hostname"
  printf '127.0.0.1 localhost\n%s %s\n' "$address" "$name" >"$root/etc/hosts"
  : >"$root/etc/resolv.conf"
  tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"

  sed "s/@SYSTEMD_CGROUP@/$systemd_cgroup/" "$files/containerd-v$format.toml" >"$root/etc/containerd/config.toml"
  # CRI-O has the plugin check its work, and a route passes only if it names its gateway.
  sed "s|@POD_SUBNET@|$pods|; s|@GATEWAY@|${pods%.*}.1|" "$files/cni.conflist" >"$root/etc/cni/net.d/10-lab.conflist"
  sed "s/@CGROUP_DRIVER@/$driver/; s/@OPEN_FILES@/$(ulimit -Hn)/" "$files/kubelet.yaml" \
    >"$root/etc/kubernetes/kubelet.yaml"
  # A kubelet does not start with a feature gate that it does not know.
  if [[ $("$KUBERNETES/kubelet" --version) == *\ v1.3[01].* ]]; then
    sed -i -E '/^(failCgroupV1|featureGates|crashLoopBackOff):/d' "$root/etc/kubernetes/kubelet.yaml"
  fi
  cp "$STATE/pki/ca.crt" "$root/etc/kubernetes/"
  make_kubeconfig "$name" "/O=system:nodes/CN=system:node:$name" "$root/etc/kubernetes/kubelet.kubeconfig"

  printf '[Manager]\nDefaultTimeoutStopSec=10s\n' >"$units.conf.d/lab.conf"
  for unit in kubelet lab-images; do
    cp "$files/$unit.service" "$units/"
    ln -s "../$unit.service" "$units/multi-user.target.wants/"
  done
  mask_units "$root" {apt-daily,apt-daily-upgrade,dpkg-db-backup,fstrim}.timer \
    {console-getty,getty@tty1,getty-static,ldconfig}.service
}

mask_units() {
  local root=$1 unit
  shift
  for unit; do ln -s /dev/null "$root/etc/systemd/system/$unit"; done
}

# make_node NAME CONTAINERD_VERSION [DIRECTORY]: the directory's files are laid over the node's own.
make_node() {
  local name=$1 version=$2 overlay=${3:-} home=$STATE/nodes/$1 layers=$CACHE/node-root
  [[ $version == 1.7 ]] || layers=$CACHE/containerd-$version:$layers
  mkdir -p "$home"/{upper,work,root,containerd,kubelet}
  echo "$layers" >"$home/layers"
  # cgroupfs, because with the systemd driver on cgroup v1 containerd 1.7 loses a pod when it restarts.
  write_node_files "$home/upper" "$name" "$(node_address "$name")" "$(pod_subnet "$name")" "$version" \
    "${LAB_CGROUP_DRIVER:-cgroupfs}"
  # These would change the shared kernel.
  mask_units "$home/upper" systemd-{sysctl,binfmt,modules-load,random-seed,pstore,remount-fs}.service \
    proc-sys-fs-binfmt_misc.{automount,mount} sys-kernel-{debug,tracing,config}.mount \
    {sys-fs-fuse-connections,dev-hugepages}.mount systemd-journald-audit.socket
  [[ -z $overlay ]] || cp -R --preserve=mode,links "$overlay/." "$home/upper/"
  chmod 755 "$home/upper"
}

# add_node [CONTAINERD_VERSION [DIRECTORY]]: prints the new node's name.
add_node() {
  local version=${1:-2.1} number=1
  [[ $version =~ ^(1\.6|1\.7|2\.1)$ ]] || die "containerd is 1.6, 1.7 or 2.1, not '$version'"
  is_running "$STATE/pid/scheduler" || die "a lab with --api-only takes no nodes"
  while [[ -e $STATE/nodes/node$number ]]; do ((++number)); done
  ((number <= 9)) || die "a lab has nine nodes at most"
  make_node "node$number" "$version" "${2:-}"
  power_on "node$number"
  wait_until_ready "node$number"
  echo "node$number"
}

power_on() { start_daemon "$1" "$LAB" _machine "$1"; }

power_off() {
  kill_pid "$STATE/pid/$1"
  kill_pid "$STATE/nodes/$1/init"
  unplug "$1"
}

boot_id() { on_node "$1" cat /proc/sys/kernel/random/boot_id; }

# Ready on this boot, and not on the one that is given.
is_ready() {
  local boot
  boot=$(boot_id "$1") && [[ $boot != "$2" ]] && reports_ready "$1" "$boot"
}

# The controller manager lifts its taints up to a few seconds after the kubelet reports.
reports_ready() {
  api_get "/api/v1/nodes/$1" | jq -e --arg boot "$2" '
    all(.spec.taints[]?; .key | test("^node.kubernetes.io/(not-ready|unreachable)$") | not) and
    (.status | .nodeInfo.bootID == $boot and any(.conditions[]; .type == "Ready" and .status == "True"))'
}

is_ready_or_off() { is_ready "$@" || has_ended "$STATE/pid/$1"; }

wait_until_ready() {
  wait_for 240 "$1 to be Ready" is_ready_or_off "$1" "${2:-}"
  is_running "$STATE/pid/$1" || die "$1 did not boot: $(tail -n 5 "$STATE/log/$1.log")"
  say "$1 is Ready"
}

node_command() {
  local verb=${1:-} name=${2:-} boot
  if [[ $verb == add ]]; then
    need_lab
    add_node "${@:2}"
    return
  fi
  if [[ $name == vm1 ]]; then
    vm_command "$verb"
    return
  fi
  need_node "$name"
  case $verb in
    reboot)
      boot=$(boot_id "$name")
      on_node "$name" systemctl reboot || true # The reboot may end systemctl before it has answered.
      wait_until_ready "$name" "$boot"
      ;;
    cut) power_off "$name" ;;
    start)
      power_on "$name"
      wait_for 60 "$name to boot" on_node "$name" test -S /run/systemd/private
      ;;
    wait) wait_until_ready "$name" ;;
    partition) ip -netns "$NETNS" link set "$name" nomaster ;;
    heal) ip -netns "$NETNS" link set "$name" master br0 ;;
    pid) live_pid "$STATE/nodes/$name/init" || die "$name is off" ;;
    *) die "node knows add, reboot, cut, start, wait, partition, heal and pid, not '$verb'" ;;
  esac
}

# on_node NAME COMMAND...
on_node() (
  local name=$1 init
  shift
  init=$(live_pid "$STATE/nodes/$name/init") || die "$name is off"
  # Until systemd runs, the node's root is still this machine's.
  [[ $(<"/proc/$init/comm") == systemd ]] || die "$name is still booting"
  # A shutdown stops every process. nsenter would then stop itself for good, and a node cannot end while its child is
  # unreaped, so timeout, with no limit, is the one to fork and wait.
  exec nsenter --target "$init" --mount --uts --ipc --net --pid --cgroup --no-fork /usr/bin/timeout --foreground 0 \
    env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin HOME=/root TERM="${TERM:-dumb}" SYSTEMD_PAGER= \
    setpriv --bounding-set "$DROPPED_CAPABILITIES" "$@"
)

# Loads an image archive into every running node. The others load it when they next boot.
load_image() {
  local home pids=() pid
  [[ -f $1 ]] || die "there is no image archive $1"
  cp --remove-destination "$1" "$STATE/images/"
  for home in "$STATE"/nodes/*; do
    is_running "$home/init" || continue
    on_node "${home##*/}" systemctl restart lab-images &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid" || die "a node refused $1: see 'lab on NODE journalctl -u lab-images'"; done
  if is_running "$STATE/pid/vm1"; then vm_ssh ctr --namespace k8s.io images import - <"$1" >/dev/null; fi
}
