# shellcheck shell=bash
# The lab's network and control plane, and the life of a lab as a whole.

# up [--api-only] [--owner PID] [COUNT | CONTAINERD_VERSION...]
up() {
  local api_only='' owner='' versions=() index known=(1.6 1.7 2.1) sized=''
  while (($#)); do
    case $1 in
      --api-only) api_only=yes ;;
      --owner) owner=${2:?--owner needs a pid} && shift ;;
      1.6 | 1.7 | 2.1) versions+=("$1") sized=yes ;;
      [0-9])
        for ((index = 0; index < $1; index++)); do versions+=("${known[index % 3]}"); done
        sized=yes
        ;;
      *) die "up takes a number of nodes up to 9, or containerd versions (${known[*]}), not '$1'" ;;
    esac
    shift
  done
  [[ -n $sized$api_only ]] || versions=("${known[@]}")
  [[ -z $api_only || ${#versions[@]} == 0 ]] || die "a lab with --api-only has no nodes"

  need_root
  if [[ -n $api_only ]]; then setup api; else check_kernel && setup nodes; fi
  lock_lab
  [[ ! -e /run/netns/$NETNS ]] ||
    die "a lab named '$LAB_NAME' is running: end it with 'lab down', or set LAB_NAME to start another"
  tear_down --keep-directory # What a crash of this machine may have left.
  trap 'trap "" INT TERM; show_logs; tear_down' EXIT
  trap 'exit 130' INT TERM

  mkdir -p "$STATE"/{pki,log,pid,files,images,nodes}
  ln -s "$BIN${LAB_KUBERNETES:+-$LAB_KUBERNETES}" "$KUBERNETES"
  compgen -G '/dev/loop[0-9]*' >"$STATE/loop-devices" || true
  make_network
  [[ -z $owner ]] || follow_owner "$owner"
  make_credentials
  say "starting the API server"
  start_etcd
  write_api_server_flags
  start_api_server
  start_daemon files "$BIN/busybox" httpd -f -p "$CONTROL_PLANE:8080" -h "$STATE/files"
  [[ ! -e $CACHE/gvisor.tar.zst ]] || ln -s "$CACHE/gvisor.tar.zst" "$STATE/files/"
  if [[ -z $api_only ]]; then
    cp "$CACHE"/images/*.tar "$STATE/images/"
    start_controllers
    for index in "${!versions[@]}"; do
      make_node "node$((index + 1))" "${versions[index]}"
      power_on "node$((index + 1))"
    done
    for index in "${!versions[@]}"; do wait_until_ready "node$((index + 1))"; done
    wait_for 120 "the controller manager" api_get /api/v1/namespaces/default/serviceaccounts/default
  fi
  trap - EXIT INT TERM
  say "lab '$LAB_NAME' is up"
}

check_kernel() {
  grep -qw overlay /proc/filesystems || die "nodes need overlayfs: run 'modprobe overlay' first"
  [[ $(stat -f -c %T "$LAB_HOME" 2>/dev/null) != overlayfs ]] ||
    die "$LAB_HOME is on overlayfs, which nodes cannot be built on: set LAB_HOME to a directory on a real disk"
}

# Keeps `up` and `down` of one lab apart. The lock is the lab's directory, and is held until this script ends.
lock_lab() {
  while :; do
    mkdir -p "$STATE"
    if { exec 9<"$STATE"; } 2>/dev/null && flock 9 && [[ $STATE -ef /dev/fd/9 ]]; then return; fi
  done
}

show_logs() {
  local log
  for log in "$STATE"/log/*.log; do
    if [[ -s $log ]] && has_ended "$STATE/pid/$(basename "$log" .log)"; then tail -v -n 10 "$log" >&2; fi
  done
  say "taking the unfinished lab down"
}

# The lab ends when its owner does, however that ends.
follow_owner() {
  save_pid "$STATE/owner" "$1"
  setsid --fork "$LAB" _follow-owner </dev/null &>/dev/null 9>&-
}

end_with_owner() {
  local owner
  owner=$(<"$STATE/owner")
  while is_running "$STATE/owner"; do sleep 1; done
  # If the lab was taken down by hand, its name may be another lab's by now.
  if [[ -e $STATE/owner && $(<"$STATE/owner") == "$owner" ]]; then down; fi
}

# Takes down every lab whose owner has ended, and returns when they are gone.
prune() {
  local owner
  for owner in "$LAB_HOME"/labs/*/owner; do
    if [[ -e $owner ]] && has_ended "$owner"; then LAB_NAME=$(basename "${owner%/*}") "$LAB" down; fi
  done
}

down() {
  need_root
  trap '' INT TERM
  lock_lab
  tear_down
}

tear_down() {
  local path
  for path in "$STATE"/nodes/*/; do
    [[ ! -d $path ]] || power_off "$(basename "$path")"
  done
  for path in "$STATE"/pid/*; do kill_pid "$path"; done
  [[ ! -e /run/netns/$NETNS ]] || ip netns delete "$NETNS"
  restore_loop_devices
  find "$STATE" -mindepth 1 -maxdepth 1 -exec rm -rf --one-file-system {} +
  [[ ${1:-} == --keep-directory ]] || rmdir "$STATE"
}

# systemd-sysext deletes the loop devices it has used, and they belong to the whole machine.
restore_loop_devices() {
  local device
  [[ -e $STATE/loop-devices ]] || return 0
  while read -r device; do
    # 0x4C80 is LOOP_CTL_ADD, which no common tool offers.
    [[ -e $device ]] || perl -e 'open my $control, "+<", "/dev/loop-control"; ioctl $control, 0x4C80, 0 + shift' \
      "${device#/dev/loop}"
  done <"$STATE/loop-devices"
}

# No link to this machine and no default route, so nothing can leave. The API server listens on its Service's
# address itself, which spares every node a kube-proxy.
make_network() {
  ip netns add "$NETNS"
  ip -netns "$NETNS" -batch - <<END
link set lo up
link add br0 address 02:77:00:00:00:fe type bridge
address add $CONTROL_PLANE/24 dev br0
address add $API_SERVICE/32 dev br0
link set br0 up
END
  in_lab tee /proc/sys/net/ipv4/ip_forward <<<1 >/dev/null # A setting of this namespace alone.
}

# --- Credentials

make_key() { openssl ecparam -name prime256v1 -genkey -noout -out "$STATE/pki/$1.key"; }

# make_certificate NAME SUBJECT [ALTERNATIVE_NAMES]
make_certificate() {
  local pki=$STATE/pki said
  make_key "$1"
  # OpenSSL 3.5 warns that the CA's key signs, as it should.
  said=$(openssl req -x509 -new -key "$pki/$1.key" -subj "$2" -CA "$pki/ca.crt" -CAkey "$pki/ca.key" -days 365 \
    -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=clientAuth,serverAuth \
    ${3:+-addext "subjectAltName=$3"} -out "$pki/$1.crt" 2>&1) || die "$said"
}

# make_kubeconfig NAME SUBJECT FILE
make_kubeconfig() {
  make_certificate "$1" "$2"
  install -m 600 /dev/stdin "$3" <<END
apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: $1}}]
clusters:
- name: lab
  cluster:
    server: https://$CONTROL_PLANE
    certificate-authority-data: $(base64 -w0 "$STATE/pki/ca.crt")
users:
- name: $1
  user:
    client-certificate-data: $(base64 -w0 "$STATE/pki/$1.crt")
    client-key-data: $(base64 -w0 "$STATE/pki/$1.key")
END
}

make_credentials() {
  local pki=$STATE/pki
  make_key ca
  openssl req -x509 -new -key "$pki/ca.key" -subj /CN=lab -days 365 -out "$pki/ca.crt"
  make_key tokens
  openssl pkey -in "$pki/tokens.key" -pubout -out "$pki/tokens.pub"
  make_certificate api-server /CN=api-server \
    "IP:127.0.0.1,IP:$CONTROL_PLANE,IP:$API_SERVICE,DNS:kubernetes.default.svc"
  make_kubeconfig admin /O=system:masters/CN=admin "$STATE/admin.kubeconfig"
}

# --- The control plane

# With no fsync, since a lab's data does not outlive it.
start_etcd() {
  start_daemon etcd env -i "$BIN/etcd" --data-dir "$STATE/etcd" --unsafe-no-fsync --log-level warn \
    --heartbeat-interval 50 --election-timeout 250 \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
}

write_audit_policy() {
  local rule
  case ${LAB_AUDIT:-writes} in
    writes) rule='{level: Metadata, verbs: [create, update, patch, delete, deletecollection]}' ;;
    all) rule='{level: Metadata}' ;;
    off) rule='{level: None}' ;;
    *) die "LAB_AUDIT is writes, all or off, not '$LAB_AUDIT'" ;;
  esac
  cat >"$STATE/audit-policy.yaml" <<END
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: None, users: ["system:apiserver"]}, $rule]
END
}

# Kept in a file, so that the API server comes back from an outage as it was.
write_api_server_flags() {
  local pki=$STATE/pki extra
  read -ra extra <<<"${LAB_API_SERVER_FLAGS:-}"
  write_audit_policy
  printf '%s\n' --etcd-servers=http://127.0.0.1:2379 --advertise-address="$CONTROL_PLANE" --secure-port=443 \
    --tls-cert-file="$pki/api-server.crt" --tls-private-key-file="$pki/api-server.key" \
    --client-ca-file="$pki/ca.crt" --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction \
    --allow-privileged --service-cluster-ip-range=10.96.0.0/16 \
    --service-account-issuer=https://kubernetes.default.svc --service-account-key-file="$pki/tokens.pub" \
    --service-account-signing-key-file="$pki/tokens.key" --kubelet-preferred-address-types=InternalIP \
    --kubelet-client-certificate="$pki/admin.crt" --kubelet-client-key="$pki/admin.key" \
    --audit-policy-file="$STATE/audit-policy.yaml" --audit-log-path="$STATE/audit.jsonl" \
    --audit-log-maxsize=100000 "${extra[@]}" >"$STATE/api-server.flags"
}

start_api_server() {
  local flags
  mapfile -t flags <"$STATE/api-server.flags"
  start_daemon api-server env -i GOGC=200 "$KUBERNETES/kube-apiserver" "${flags[@]}"
  wait_for 180 "the API server" api_server_is_ready_or_dead
  is_running "$STATE/pid/api-server" || die "the API server ended: see $STATE/log/api-server.log"
}

api_server_is_ready_or_dead() { api_get /readyz || has_ended "$STATE/pid/api-server"; }

start_controllers() {
  local name extra
  read -ra extra <<<"${LAB_CONTROLLER_MANAGER_FLAGS:-}"
  # As administrators they start seconds sooner than with a ServiceAccount for each controller.
  for name in controller-manager scheduler; do
    make_kubeconfig "$name" "/O=system:masters/CN=system:kube-$name" "$STATE/$name.kubeconfig"
  done
  start_daemon controller-manager env -i "$KUBERNETES/kube-controller-manager" --leader-elect=false --secure-port=0 \
    --kubeconfig="$STATE/controller-manager.kubeconfig" --root-ca-file="$STATE/pki/ca.crt" \
    --service-account-private-key-file="$STATE/pki/tokens.key" --flex-volume-plugin-dir="$STATE/flex" \
    --kube-api-qps=200 --kube-api-burst=400 "${extra[@]}"
  start_daemon scheduler env -i "$KUBERNETES/kube-scheduler" --leader-elect=false --secure-port=0 \
    --kubeconfig="$STATE/scheduler.kubeconfig"
}

# --- What nodes download

# publish FILE [NAME]: prints its address and digest.
publish() {
  local name=${2:-${1##*/}}
  [[ -f $1 ]] || die "there is no file $1"
  # A node may be downloading the last copy, and another test may be making the next.
  cp "$1" "$STATE/files/$name.$$"
  mv --force --no-target-directory "$STATE/files/$name.$$" "$STATE/files/$name"
  echo "http://$CONTROL_PLANE:8080/$name $(digest_of "$1")"
}
