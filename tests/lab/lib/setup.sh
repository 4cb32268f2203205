# shellcheck shell=bash
# Fetches and builds what labs are made of, into the cache. Each step runs once, and all run side by side.

KUBERNETES_VERSION=1.34.3
HELM_VERSION=4.2.0
ACTIONLINT_VERSION=1.7.7
KUBERNETES_PROGRAMS=(kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl)
KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

# setup [api|nodes|tools|vm|bench]...
setup() {
  local group name steps=() missing=() pids=() failed=0 kubernetes=(kubernetes ${LAB_KUBERNETES:+"kubernetes@$LAB_KUBERNETES"})
  (($#)) || set -- nodes tools
  for group; do
    case $group in
      api) steps+=("${kubernetes[@]}" helm etcd busybox) ;;
      nodes) steps+=(gvisor node_root "${kubernetes[@]}" helm etcd busybox old_and_new_containerd) ;;
      tools) steps+=(helm actionlint host_tools servers node_extras) ;;
      vm) steps+=(vm_root) ;;
      bench) steps+=(releases) ;;
      *) die "setup knows api, nodes, tools, vm and bench, not '$group'" ;;
    esac
  done
  for name in "${steps[@]}"; do
    [[ -e $CACHE/done/$name ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0

  need_root
  [[ $(uname -sm) == "Linux x86_64" ]] || die "the lab runs on Linux on x86-64 only"
  mkdir -p "$BIN" "$CACHE"/{done,log,lock}
  step prerequisites
  for name in "${missing[@]}"; do
    step "$name" &
    pids+=($!)
  done
  # Background jobs of a script ignore Ctrl-C, so pass it on.
  trap 'kill_trees "${pids[@]}"; exit 130' INT TERM
  for name in "${pids[@]}"; do wait "$name" || failed=1; done
  trap - INT TERM
  ((failed == 0)) || die "setup failed. Finished steps are kept: mend the cause and run it again"
}

kill_trees() {
  local pid children
  for pid; do
    children=()
    { read -ra children <"/proc/$pid/task/$pid/children"; } 2>/dev/null || true
    kill "$pid" 2>/dev/null || true
    kill_trees "${children[@]}"
  done
}

# step NAME[@ARGUMENT]: runs setup_NAME in an empty directory, unless it is done. Whoever else needs it waits for it.
step() (
  local name=$1 log=$CACHE/log/$1.log work=$CACHE/work/$1
  exec 8>"$CACHE/lock/$name"
  flock 8
  [[ ! -e $CACHE/done/$name ]] || exit 0
  say "setting up ${name//_/ }"
  rm -rf --one-file-system "$work"
  mkdir -p "$work"
  # A new process, because bash turns `set -e` off for whatever runs inside a condition.
  if ! (cd "$work" && "$LAB" _step "$name") &>"$log"; then
    tail -n 15 "$log" >&2
    die "could not set up ${name//_/ }; the whole log is $log"
  fi
  rm -rf --one-file-system "$work"
  touch "$CACHE/done/$name"
  say "${name//_/ } is ready"
)

# install_packages PROGRAM:PACKAGE...: installs on this machine those that are missing.
install_packages() {
  local pair packages=()
  for pair; do
    have "${pair%:*}" || [[ -e ${pair%:*} ]] || packages+=("${pair#*:}")
  done
  ((${#packages[@]})) || return 0
  have apt-get || die "install these first (the names are Debian's): ${packages[*]}"
  apt-get update -qq || true # One broken source of this machine's should not stop the lab.
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 \
    "${packages[@]}"
}

setup_prerequisites() {
  install_packages mmdebstrap:mmdebstrap "$KEYRING:debian-archive-keyring" dpkg-deb:dpkg ip:iproute2 jq:jq \
    openssl:openssl curl:curl gcc:gcc zstd:zstd xz:xz-utils bzip2:bzip2
  local mirror=${LAB_DEBIAN_MIRROR:-}
  # shellcheck disable=SC2016 # apt and mmdebstrap expand these themselves.
  if [[ -z $mirror ]]; then
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  fi
  # shellcheck disable=SC2016
  if [[ -z $mirror ]]; then # Not a Debian machine: take mmdebstrap's default.
    mmdebstrap --variant=custom --skip=update --setup-hook='cp "$1/etc/apt/sources.list" .' trixie /dev/null || true
    mirror=$(grep -om1 'http[^ ]*' sources.list) || die "set LAB_DEBIAN_MIRROR to the address of a Debian mirror"
  fi
  echo "$mirror" >"$CACHE/mirror"
}

setup_host_tools() {
  install_packages shellcheck:shellcheck mksquashfs:squashfs-tools mkfs.erofs:erofs-utils lua5.1:lua5.1 script:bsdutils
}

# --- Debian's packages, unpacked into the cache and never installed on this machine

debian_source() { echo "${2:-deb} [signed-by=$KEYRING] $(<"$CACHE/mirror") $1 main"; }

# suite_apt SUITE ARGUMENT...: apt-get with lists and settings of its own.
suite_apt() {
  local home=$CACHE/apt/$1
  shift
  apt-get -qq -o Dir::Etc::SourceList="$home/sources.list" -o Dir::Etc::SourceParts=/dev/null \
    -o Dir::State::Lists="$home/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$home" \
    -o Dir::Cache::PkgCache=pkgcache.bin -o Acquire::Languages=none -o Acquire::Retries=3 \
    -o APT::Sandbox::User=root "$@"
}

fetch_lists() {
  local suite=$1 kind
  shift
  mkdir -p "$CACHE/apt/$suite"/{lists,archives}/partial
  for kind; do debian_source "$suite" "$kind"; done >"$CACHE/apt/$suite/sources.list"
  suite_apt "$suite" update --error-on=any
}

setup_bookworm_lists() { fetch_lists bookworm deb; }
setup_trixie_lists() { fetch_lists trixie deb deb-src; }
setup_forky_lists() { fetch_lists forky deb; }

# unpack SUITE DIRECTORY PACKAGE...
unpack() {
  local suite=$1 directory=$2 package
  shift 2
  step "${suite}_lists"
  suite_apt "$suite" download "$@"
  mkdir -p "$directory"
  for package in ./*.deb; do
    dpkg-deb --extract "$package" "$directory"
    rm "$package"
  done
}

# Streaming lists need etcd 3.5, which conda-forge lacks.
setup_etcd() {
  unpack trixie . etcd-server
  mv usr/bin/etcd "$BIN/"
}

setup_servers() {
  unpack bookworm . prometheus docker-registry
  mv usr/bin/{prometheus,promtool,docker-registry} "$BIN/"
}

# What some tests add to a node: crun with WasmEdge, and the snapshotters' programs.
setup_node_extras() {
  unpack trixie "$CACHE/node-extras" crun libyajl2 libwasmedge0 libfmt10 libspdlog1.15 libstdc++6 libllvm19 \
    libbsd0 libedit2 libffi8 libxml2 libz3-4 nydus-snapshotter erofs-utils libdeflate0 liblz4-1 libxxhash0 e2fsprogs \
    libext2fs2t64
  rm -rf "$CACHE"/node-extras/usr/{share,lib/{systemd,udev}}
}

# Layers to lay over the node root, which has 1.7.
setup_old_and_new_containerd() {
  local version
  unpack bookworm 1.6 containerd
  unpack forky 2.1 containerd
  for version in 1.6 2.1; do
    mkdir -p "$CACHE/containerd-$version/usr"
    cp -a "$version/usr/bin" "$CACHE/containerd-$version/usr/"
  done
}

# Busybox is the file server, and all that is in the lab's two images.
setup_busybox() {
  local applet
  unpack trixie . busybox-static
  mkdir -p root/{bin,etc,tmp} "$CACHE/images"
  chmod 1777 root/tmp
  cp usr/bin/busybox "$BIN/"
  cp usr/bin/busybox root/bin/
  for applet in $("$BIN/busybox" --list); do
    [[ -e root/bin/$applet ]] || ln -s busybox "root/bin/$applet"
  done
  "$PACK_IMAGE" root lab.test/busybox:1 "$CACHE/images/busybox.tar" '{"Cmd": ["/bin/sh"], "Env": ["PATH=/bin"]}'
  "$PACK_IMAGE" root lab.test/pause:1 "$CACHE/images/pause.tar" \
    '{"Entrypoint": ["/bin/sh", "-c", "trap exit TERM INT; /bin/sleep 2147483647 & wait"]}'
}

# debian_root DIRECTORY EXTRA_PACKAGES: a node's files. It has no gVisor, so only sandbar can make that work.
debian_root() {
  mmdebstrap --mode=root --variant=essential --keyring="$KEYRING" --dpkgopt=force-unsafe-io \
    --aptopt='Acquire::Retries "3"' --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' \
    --include="systemd,systemd-sysv,dbus,containerd,runc,containernetworking-plugins,iproute2,procps,mount,$2" \
    trixie root "$(debian_source trixie)"
  rm -rf --one-file-system "$1"
  mv root "$1"
}

setup_node_root() { debian_root "$CACHE/node-root" busybox-static; }

# --- Programs from the PATH, else from conda-forge, else from their makers

# keep PATH...: puts programs into the cache. They are copies, because nodes cannot follow links out of it.
keep() {
  local program
  for program; do
    rm -f "$BIN/${program##*/}"
    cp --dereference "$program" "$BIN/"
    chmod 755 "$BIN/${program##*/}"
  done
}

keep_from_path() {
  local program
  for program; do have "$program" || return 1; done
  for program; do keep "$(command -v "$program")"; done
}

conda() {
  have micromamba && flock "$CACHE/lock/micromamba" \
    micromamba create --yes --quiet --prefix "$PWD/conda" --channel conda-forge "$@"
}

# download URL CHECKSUM_URL: the checksum file holds a bare sum, or lines of sum and name.
download() {
  local file=${1##*/} sum
  curl -fsSL --retry 3 --output "$file" "$1"
  sum=$(curl -fsSL --retry 3 "$2" | awk -v file="$file" 'NF == 1 || $2 == file { print $1 }')
  sha256sum --check <<<"$sum  $file"
}

# setup_kubernetes [VERSION]: a version that is asked for gets a directory of its own, and is never the PATH's.
setup_kubernetes() {
  local program url BIN=$BIN KUBERNETES_VERSION=${1:-$KUBERNETES_VERSION}
  if (($#)); then
    BIN=$BIN-$1
    mkdir -p "$BIN"
  elif keep_from_path "${KUBERNETES_PROGRAMS[@]}"; then
    return
  fi
  if conda kubernetes-{server,node,client}="$KUBERNETES_VERSION"; then
    keep "${KUBERNETES_PROGRAMS[@]/#/conda/bin/}"
    return
  fi
  for program in "${KUBERNETES_PROGRAMS[@]}"; do
    url=https://dl.k8s.io/release/v$KUBERNETES_VERSION/bin/linux/amd64/$program
    download "$url" "$url.sha256"
    keep "$program"
  done
}

# Never the PATH's: the committed install.yaml is compared with what this version renders.
setup_helm() {
  local archive=helm-v$HELM_VERSION-linux-amd64.tar.gz
  if conda kubernetes-helm="$HELM_VERSION"; then
    keep conda/bin/helm
    return
  fi
  download "https://get.helm.sh/$archive" "https://get.helm.sh/$archive.sha256sum"
  tar -xf "$archive"
  keep linux-amd64/helm
}

setup_actionlint() {
  local release=https://github.com/rhysd/actionlint/releases/download/v$ACTIONLINT_VERSION
  if keep_from_path actionlint; then return; fi
  if conda --no-deps actionlint; then
    keep conda/bin/actionlint
    return
  fi
  download "$release/actionlint_${ACTIONLINT_VERSION}_linux_amd64.tar.gz" \
    "$release/actionlint_${ACTIONLINT_VERSION}_checksums.txt"
  tar -xf actionlint_*.tar.gz
  keep actionlint
}
