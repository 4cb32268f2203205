# shellcheck shell=bash
# vm1: a node with a kernel and a disk of its own, under QEMU's software emulation. It needs no KVM.

VM_ROOT=$CACHE/vm-root
VM_HOME=$STATE/vm1
VM_ADDRESS=$SUBNET.21
VM_PODS=10.244.21.0/24

# The guest's root holds QEMU too, which spares this machine the package. jq and the rest let a lab run in the guest.
setup_vm_root() {
  local kernel module tools=jq,curl,openssl,zstd selinux=selinux-policy-default,policycoreutils
  local storage=dmsetup,e2fsprogs,erofs-utils
  install_packages ssh:openssh-client mkfs.ext4:e2fsprogs
  debian_root "$VM_ROOT" \
    "udev,kmod,busybox-static,linux-image-cloud-amd64,tiny-initramfs,openssh-server,qemu-system-x86,$tools,$selinux,$storage"
  kernel=$(basename "$VM_ROOT"/usr/lib/modules/*)
  cp "$VM_ROOT/boot/vmlinuz-$kernel" "$CACHE/vm-kernel"

  mkdir -p initrd/{bin,dev,disk,modules}
  cp "$VM_ROOT/usr/bin/busybox" initrd/bin/
  install "$LAB_SOURCE/vm/init" initrd/
  chroot "$VM_ROOT" modprobe --set-version "$kernel" --show-depends --all virtio_pci virtio_blk ext4 |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >needed
  while read -r module; do
    xz --decompress --stdout "$VM_ROOT$module" >"initrd/modules/${module##*/}"
    echo "${module##*/}" >>initrd/modules/order
  done <needed
  (cd initrd && find . | bin/busybox cpio -o -H newc) >"$CACHE/vm-initrd"
}

make_vm_disk() {
  local root=$VM_HOME/root
  say "making the disk of vm1"
  rm -rf --one-file-system "$VM_HOME"
  mkdir -p "$VM_HOME"
  cp -a "$VM_ROOT" "$root"
  cp -a "$CACHE/containerd-2.1/usr/bin/." "$root/usr/bin/"
  mkdir -p "$root"/{lab/{bin,images},root/.ssh}
  cp "$KUBERNETES/kubelet" "$root/lab/bin/"
  cp "$STATE"/images/*.tar "$root/lab/images/"
  write_node_files "$root" vm1 "$VM_ADDRESS" "$VM_PODS" 2.1 systemd
  # This kernel is the node's own, so the kubelet may tune it.
  sed -i '/^protectKernelDefaults:/d; /^maxOpenFiles:/d' "$root/etc/kubernetes/kubelet.yaml"
  printf 'runtimeRequestTimeout: 10m\n' >>"$root/etc/kubernetes/kubelet.yaml"

  [[ -z ${LAB_VM_CRIO:-} ]] || put_crio "$root" "$LAB_VM_CRIO"

  echo '/dev/vda / ext4 defaults 0 0' >"$root/etc/fstab"
  echo overlay >"$root/etc/modules-load.d/lab.conf"
  echo net.ipv4.ip_forward=1 >"$root/etc/sysctl.d/lab.conf"
  sed "s|@ADDRESS@|$VM_ADDRESS|; s|@GATEWAY@|$CONTROL_PLANE|" "$LAB_SOURCE/vm/lab-network.service" \
    >"$root/etc/systemd/system/lab-network.service"
  ln -s ../lab-network.service "$root/etc/systemd/system/multi-user.target.wants/"
  mask_units "$root" {serial-getty@ttyS0,systemd-hwdb-update}.service
  mkdir -p "$root"/etc/systemd/{system-generators,network}
  # Or udev races the CNI plugin to give a veth its address, and CRI-O's check of the pod's network fails.
  : >"$root/etc/systemd/network/99-default.link"
  ln -s /dev/null "$root/etc/systemd/system-generators/systemd-ssh-generator"

  ssh-keygen -q -t ed25519 -N '' -C lab -f "$VM_HOME/key"
  cp "$VM_HOME/key.pub" "$root/root/.ssh/authorized_keys"
  # A login session and a post-quantum key exchange cost seconds under emulation.
  printf 'UsePAM no\nKexAlgorithms curve25519-sha256\n' >"$root/etc/ssh/sshd_config.d/lab.conf"

  [[ -z ${LAB_VM_SELINUX:-} ]] || put_labels "$root"
  mkfs.ext4 -q -d "$root" "$VM_HOME/disk.new" 48G >/dev/null
  truncate --size 16G "$VM_HOME/spare"
  mv "$VM_HOME/disk.new" "$VM_HOME/disk"
  rm -rf --one-file-system "$root"
}

# put_crio ROOT DIRECTORY_OF_PROGRAMS
put_crio() {
  cp -R --remove-destination --preserve=mode,links "$LAB_SOURCE/crio/." "$1/"
  install -D -t "$1/usr/local/bin" "$2"/{crio,pinns,conmon}
}

# Debian's policy, enforcing. Its confined containerd may not even run a CNI plugin, so the runtime runs unconfined,
# and it, runc and the kubelet get the type of any program, which leads into no other domain.
put_labels() {
  local drop_ins
  sed -i 's/^SELINUX=.*/SELINUX=enforcing/' "$1/etc/selinux/config"
  for drop_ins in "$1"/etc/systemd/system/{containerd,crio}.service.d; do
    mkdir -p "$drop_ins"
    printf '[Service]\nSELinuxContext=unconfined_u:unconfined_r:unconfined_t:s0\n' >"$drop_ins/selinux.conf"
  done
  # gVisor's systrap platform writes code and then runs it.
  chroot "$1" setsebool -N -P allow_execmem on
  chroot "$1" setfiles -m -F /etc/selinux/default/contexts/files/file_contexts /
  # A local rule would lose against the policy's own for the same path.
  chroot "$1" chcon system_u:object_r:bin_t:s0 /lab/bin/kubelet /usr/{sbin/runc,bin/containerd{,-shim-runc-v2}}
  touch "$VM_HOME/selinux"
}

plug_in_vm() {
  ip -netns "$NETNS" link show vm1 &>/dev/null || ip -netns "$NETNS" -batch - <<END
tuntap add vm1 mode tap
link set vm1 master br0 up
route add $VM_PODS via $VM_ADDRESS
END
}

# cache=unsafe still makes a true power cut: what the guest sent to its disk outlives QEMU, and its page cache does not.
start_vm() {
  local libraries=$VM_ROOT/usr/lib/x86_64-linux-gnu options='console=ttyS0 quiet net.ifnames=0 mitigations=off'
  [[ ! -e $VM_HOME/selinux ]] || options+=' security=selinux'
  plug_in_vm
  start_daemon vm1 env -i QEMU_MODULE_DIR="$libraries/qemu" \
    "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$VM_ROOT/usr/bin/qemu-system-x86_64" \
    -L "$VM_ROOT/usr/share/qemu" -L "$VM_ROOT/usr/share/seabios" -nodefaults -no-user-config -display none \
    -accel tcg,thread=multi -machine q35 -cpu "${LAB_VM_CPU:-max}" -smp "${LAB_VM_CPUS:-2}" -m "${LAB_VM_MEMORY:-4096}" \
    -kernel "$CACHE/vm-kernel" -initrd "$CACHE/vm-initrd" -append "$options" \
    -chardev "file,id=console,path=$VM_HOME/console.log,append=on" -serial chardev:console \
    -drive "file=$VM_HOME/disk,format=raw,if=virtio,cache=unsafe" \
    -drive "file=$VM_HOME/spare,format=raw,if=virtio,cache=unsafe,discard=unmap" -device virtio-rng-pci \
    -netdev tap,id=lab,ifname=vm1,script=no,downscript=no,vhost=off \
    -device virtio-net-pci,netdev=lab,mac=02:77:00:00:00:21,romfile=
}

# vm_ssh COMMAND...: the guest gets the same words, whatever they hold.
vm_ssh() {
  is_running "$STATE/pid/vm1" || die "vm1 is off: start it with 'lab vm up'"
  local words=()
  (($# == 0)) || words=("${*@Q}")
  in_lab ssh -F none -i "$VM_HOME/key" -o IdentitiesOnly=yes -o BatchMode=yes -o LogLevel=ERROR \
    -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o ConnectTimeout=120 \
    -o ServerAliveInterval=10 -o ServerAliveCountMax=18 "root@$VM_ADDRESS" "${words[@]}"
}

# The API server is asked, not the guest, for which each login is work.
reported_boot_id() { api_get /api/v1/nodes/vm1 2>/dev/null | jq -r .status.nodeInfo.bootID || true; }

vm_is_ready_or_off() {
  local boot
  sleep 1
  has_ended "$STATE/pid/vm1" && return
  boot=$(reported_boot_id)
  [[ $boot != "$(<"$VM_HOME/last-boot")" ]] && reports_ready vm1 "$boot"
}

wait_for_vm() {
  wait_for 900 "vm1 to be Ready; see $VM_HOME/console.log" vm_is_ready_or_off
  is_running "$STATE/pid/vm1" || die "QEMU ended: $(tail -n 5 "$STATE/log/vm1.log")"
  say "vm1 is Ready"
}

power_on_vm() {
  if is_running "$STATE/pid/vm1"; then return; fi
  is_running "$STATE/pid/scheduler" || die "a lab with --api-only takes no nodes"
  setup vm
  [[ -e $VM_HOME/disk ]] || make_vm_disk
  reported_boot_id >"$VM_HOME/last-boot"
  say "booting vm1"
  start_vm
}

vm_command() {
  need_lab
  case ${1:-} in
    up)
      power_on_vm
      wait_for_vm
      ;;
    start) power_on_vm ;;
    wait) wait_for_vm ;;
    ssh) vm_ssh "${@:2}" ;;
    reboot)
      reported_boot_id >"$VM_HOME/last-boot"
      vm_ssh systemctl reboot || true # The reboot may end the connection before systemctl has answered.
      wait_for_vm
      ;;
    cut) kill_pid "$STATE/pid/vm1" ;;
    destroy)
      kill_pid "$STATE/pid/vm1"
      rm -rf --one-file-system "$VM_HOME"
      in_lab "$KUBERNETES/kubectl" --kubeconfig "$STATE/admin.kubeconfig" --cache-dir "$STATE/kubectl-cache" \
        delete node vm1 --ignore-not-found
      ;;
    *) die "vm knows up, start, wait, ssh, reboot, cut and destroy, not '${1:-}'" ;;
  esac
}
