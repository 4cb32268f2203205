# shellcheck shell=bash
# What stands in for a node's hardware: namespaces, cgroups and an overlay, with systemd as their process 1.
# A boot is three processes in a row: run_machine stays outside, enter_cgroups and boot become the node's init.

# Boots the node, and boots it again for as long as it asks to be rebooted.
run_machine() {
  local name=$1 status
  while :; do
    unplug "$name"
    plug_in "$name"
    status=0
    nsenter --net="/run/netns/$NETNS.$name" unshare --mount --pid --uts --ipc --fork --kill-child \
      "$LAB" _enter-cgroups "$name" || status=$?
    # In a pid namespace, reboot(2) ends init with SIGHUP. systemd in a container may exit with 133 instead.
    ((status == 129 || status == 133)) || break
  done
  unplug "$name"
}

plug_in() {
  local name=$1 own=$NETNS.$1 address
  address=$(node_address "$name")
  ip netns add "$own"
  # The hardware address is fixed, so that neighbours need not notice a reboot.
  ip -netns "$NETNS" -batch - <<END
link add $name type veth peer name eth0 address 02:77:00:00:00:0${name#node} netns $own
link set $name master br0 up
route replace $(pod_subnet "$name") via $address
END
  ip -netns "$own" -batch - <<END
link set lo up
address add $address/24 dev eth0
link set eth0 up
route add 10.0.0.0/8 via $CONTROL_PLANE
END
  nsenter --net="/run/netns/$own" tee /proc/sys/net/ipv4/ip_forward <<<1 >/dev/null
}

unplug() {
  local name=$1 cgroup list=$STATE/nodes/$1/cgroups
  ip -netns "$NETNS" link delete "$name" 2>/dev/null || true
  ip netns delete "$NETNS.$name" 2>/dev/null || true
  [[ -e $list ]] || return 0
  while read -r cgroup; do wait_for 60 "$cgroup to empty" remove_cgroup "$cgroup"; done <"$list"
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }

has_cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

enter_cgroups() {
  local name=$1 home=$STATE/nodes/$1 outer_pid cgroup
  # /proc is still this machine's, so it tells the pid by which the node is known outside.
  read -r outer_pid _ </proc/self/stat
  save_pid "$home/init" "$outer_pid"
  if has_cgroup_v2; then make_cgroup_v2 "$NETNS.$name"; else make_cgroups_v1 "$NETNS.$name"; fi >"$home/cgroups"
  while read -r cgroup; do echo $$ >"$cgroup/cgroup.procs"; done <"$home/cgroups"
  exec unshare --cgroup "$LAB" _boot "$name"
}

# At the top, because in v2 a cgroup that holds processes, as the caller's does, cannot hand controllers down.
make_cgroup_v2() {
  local controller top=/sys/fs/cgroup
  for controller in $(<"$top/cgroup.controllers"); do
    echo "+$controller" 2>/dev/null >"$top/cgroup.subtree_control" || true
  done
  for controller in cpu cpuset memory pids; do
    grep -qw "$controller" "$top/cgroup.subtree_control" ||
      die "a kubelet needs the $controller controller, which $top does not hand down: run the lab outside a container"
  done
  mkdir -p "$top/$1"
  echo "$top/$1"
}

# Below the caller's own in each hierarchy, so that the caller's limits still hold.
make_cgroups_v1() {
  local controllers path parent
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    parent=/sys/fs/cgroup/${controllers:-unified}${path%/}
    [[ -d $parent ]] || continue
    mkdir -p "$parent/$1"
    echo "$parent/$1"
    if [[ $controllers == *cpuset* ]]; then
      cat "$parent/cpuset.cpus" >"$parent/$1/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$parent/$1/cpuset.mems"
    fi
  done </proc/self/cgroup
}

boot() {
  local name=$1 home=$STATE/nodes/$1 root=$STATE/nodes/$1/root arguments=()
  (($$ == 1)) || die "a node boots only as process 1 of a new namespace"
  has_cgroup_v2 || arguments=(SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1 systemd.unified_cgroup_hierarchy=0)
  mount_disks "$home" "$root"
  mount_devices "$home" "$root"
  mount_kernel_files "$root"
  mount_cgroups "$root/sys/fs/cgroup"
  echo "$name" >/proc/sys/kernel/hostname # Of the new UTS namespace.

  cd "$root" || exit
  mkdir -p .outer
  pivot_root . .outer
  cd / || exit
  PATH=/usr/sbin:/usr/bin
  umount --lazy /.outer
  mount --make-rshared /
  exec setpriv --bounding-set "$DROPPED_CAPABILITIES" env -i container=lab /usr/lib/systemd/systemd "${arguments[@]}"
}

mount_disks() {
  local home=$1 root=$2 name
  mount -t overlay overlay -o "lowerdir=$(<"$home/layers"),upperdir=$home/upper,workdir=$home/work" "$root"
  mkdir -p "$root"/var/lib/{containerd,kubelet} "$root"/lab/{bin,images}
  # Containers' overlays cannot sit on another overlay.
  for name in containerd kubelet; do mount --bind "$home/$name" "$root/var/lib/$name"; done
  mount --bind -o ro "$KUBERNETES" "$root/lab/bin"
  mount --bind -o ro "$STATE/images" "$root/lab/images"
  mount -t tmpfs -o mode=755 tmpfs "$root/run"
}

mount_devices() {
  local home=$1 dev=$2/dev number
  mount -t tmpfs -o mode=755 tmpfs "$dev"
  cp -a /dev/{null,zero,full,random,urandom,tty} "$dev/"
  # For systemd-sysext. Loop devices come and go, and a node has no udev to follow them.
  [[ ! -e /dev/loop-control ]] || cp -a /dev/loop-control "$dev/"
  for number in {0..31}; do mknod -m 660 "$dev/loop$number" b 7 "$number"; done
  mkdir "$dev"/{pts,shm}
  mount -t devpts -o newinstance,ptmxmode=0666,mode=620,gid=5 devpts "$dev/pts"
  ln -s pts/ptmx "$dev/ptmx"
  touch "$home/console.log" "$dev/console"
  mount --bind "$home/console.log" "$dev/console"
}

mount_kernel_files() {
  local root=$1 settings=$1/proc/sys setting file
  mount -t proc proc "$root/proc"
  mount -t sysfs -o ro sysfs "$root/sys"
  # Only the settings of the node's own network stay writable.
  mount --bind "$settings" "$settings"
  mount --bind "$settings/net" "$settings/net"
  mount -o remount,bind,ro "$settings"
  [[ ! -e $root/proc/sysrq-trigger ]] || mount --bind /dev/null "$root/proc/sysrq-trigger"
  # Plain files show the values that the kubelet insists on, and a boot id of the node's own.
  mkdir "$root/run/lab"
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000 \
    kernel/random/boot_id="$(</proc/sys/kernel/random/uuid)"; do
    file=${setting%=*}
    echo "${setting#*=}" >"$root/run/lab/${file##*/}"
    mount --bind "$root/run/lab/${file##*/}" "$settings/$file"
  done
}

mount_cgroups() {
  local top=$1 controllers name
  if has_cgroup_v2; then
    mount -t cgroup2 cgroup2 "$top"
    return
  fi
  mount -t tmpfs -o mode=755 tmpfs "$top"
  while IFS=: read -r _ controllers _; do
    name=${controllers#name=}
    name=${name:-unified}
    [[ -d /sys/fs/cgroup/$name ]] || continue
    mkdir "$top/$name"
    case $controllers in
      '') mount -t cgroup2 cgroup2 "$top/$name" ;;
      name=*) mount -t cgroup -o "none,$controllers" cgroup "$top/$name" ;;
      *) mount -t cgroup -o "$controllers" cgroup "$top/$name" ;;
    esac
  done </proc/self/cgroup
}
