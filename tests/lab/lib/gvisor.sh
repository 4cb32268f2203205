# shellcheck shell=bash
# The gVisor payload: runsc and its shim at the top of an archive, as in upstream's release.
#
# Debian packages runsc but not containerd-shim-runsc-v1, so the shim is built from Debian's source package
# against Debian's Go libraries. It is therefore not upstream's binary.

setup_gvisor() {
  local payload=$CACHE/gvisor gvisor=$PWD/usr/share/gocode/src/gvisor.dev/gvisor
  fetch_shim_sources "$gvisor"
  port_shim "$gvisor"
  rm -rf "$payload"
  mkdir "$payload"
  build_shim "$payload/containerd-shim-runsc-v1"
  cp usr/bin/runsc "$payload/"
  # With the window of upstream's archive, for which the agent's memory limit must have room.
  tar -C "$payload" --owner=0 --group=0 --mtime=@0 -c runsc containerd-shim-runsc-v1 |
    zstd -1 --long=27 --force --quiet -o "$CACHE/gvisor.tar.zst"
  build_shim_for_stand_ins "$gvisor"
}

build_shim() {
  env GOROOT="$PWD/usr/lib/go-1.24" GOPATH="$PWD/usr/share/gocode" GOCACHE="$PWD/go-cache" XDG_CONFIG_HOME="$PWD" \
    GO111MODULE=off GOTOOLCHAIN=local GOPROXY=off GOFLAGS= CGO_ENABLED=0 GOGC=400 \
    usr/lib/go-1.24/bin/go build -gcflags=all=-dwarf=false -ldflags='-s -w' -o "$1" gvisor.dev/gvisor/shim
}

# The stand-in for Kata hands its pods to this one, which must overlook the Kata config that containerd names.
build_shim_for_stand_ins() {
  sed -i 's/path = o.ConfigPath/path = os.Getenv("GVISOR_CONFIG")/' "$1/pkg/shim/runsc/service.go"
  build_shim "$CACHE/gvisor-shim-for-stand-ins"
}

fetch_shim_sources() {
  local package
  # The shim is written for containerd 1.4's Go interface; bookworm's 1.6 is the nearest.
  step bookworm_lists
  mkdir -p libraries/partial
  suite_apt bookworm install --yes --download-only --no-install-recommends -o Dir::Cache::Archives="$PWD/libraries" \
    golang-github-{containerd-containerd,burntsushi-toml,cenkalti-backoff,mohae-deepcopy,google-btree}-dev \
    golang-golang-x-{time,exp}-dev
  for package in libraries/golang-*-dev_*.deb; do dpkg-deb --extract "$package" .; done
  # gVisor itself needs newer versions of two of them.
  rm -rf usr/share/gocode/src/{golang.org/x/sys,google.golang.org/protobuf}
  unpack trixie . runsc golang-1.24-{go,src} golang-{gvisor-gvisor,golang-x-sys,google-protobuf}-dev
  suite_apt trixie source --tar-only --download-only golang-gvisor-gvisor
  tar -C "$1" --strip-components=1 --skip-old-files -xf ./*.orig.tar.gz --wildcards '*/shim/*' '*/runsc/*'
}

port_shim() {
  local shim=$1/pkg/shim
  # Since containerd 1.5, CopyConsole takes the process's id.
  sed -i -E \
    -e 's/(CopyConsole\(ctx, console, )(r\.Stdin)/\1p.id, \2/' \
    -e 's/(CopyConsole\(ctx, console, )([ep])\.stdio/\1\2.id, \2.stdio/' \
    -e 's/(CopyConsole\(ctx context\.Context, console console\.Console, )stdin/\1id, stdin/' \
    "$shim"/{proc,runsc}/*.go
  # StartShim takes its arguments in a struct, and SetScore has a new name.
  sed -i -E \
    -e '/^func \(s \*service\) StartShim\(/ {
      s/id, containerdBinary, containerdAddress, containerdTTRPCAddress string/opts shim.StartOpts/
      a id, containerdBinary, containerdAddress := opts.ID, opts.ContainerdBinary, opts.Address
    }' \
    -e 's/shim\.SetScore/shim.AdjustOOMScore/' "$shim/service.go"
  # CRI-O sends no TypeUrl, and since release 20260525 the shim does without.
  sed -i 's/if o.TypeUrl != optionsType {/if false {/' "$shim/runsc/service.go"
  # Debian ships the vDSO empty. The shim never maps it, but looks this symbol up when it starts.
  gcc -x c -shared -nostdlib -o "$1/pkg/sentry/loader/vdsodata/vdso_amd64.so" - \
    <<<'void __kernel_rt_sigreturn(void) {}'
}
