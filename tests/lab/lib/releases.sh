# shellcheck shell=bash
# Archives for the benchmark: the lab's gVisor, filled up with other Go programs to the size of upstream's release.

setup_releases() {
  local name copy
  install_packages lbzip2:lbzip2 pigz:pigz
  for name in gvisor kubernetes helm etcd servers; do step "$name"; done
  mkdir -p tree/more releases
  cp "$CACHE"/gvisor/* tree/
  for name in "${KUBERNETES_PROGRAMS[@]}" helm etcd prometheus promtool docker-registry; do
    cp "$BIN/$name" tree/more/
  done
  tar -C tree --sort=name --owner=0 --group=0 --mtime=@0 -cf tar .

  # The levels are low, to save minutes. What shapes the decoding is as upstream has it: the size of a block or window,
  # and xz in one block.
  lbzip2 -9 <tar >releases/gvisor.tar.bz2
  zstd -q -T0 -3 --long=27 <tar >releases/gvisor.tar.zstd
  pigz -3 <tar >releases/kata.tar.gz
  xz -T1 --lzma2=preset=0,dict=8MiB <tar >releases/kata.tar.xz
  zstd -q -T0 -1 --zstd=wlog=22 <tar >releases/kata.tar.zst
  for copy in {1..9}; do cp -al tree "copy$copy"; done
  mv copy? tree/
  tar -C tree --hard-dereference -c . | zstd -q -T0 -1 --zstd=wlog=22 >releases/kata-tenfold.tar.zst

  # gVisor publishes SHA-512, and GitHub SHA-256.
  for name in releases/gvisor*; do echo "sha512:$(openssl dgst -sha512 -r <"$name" | cut -d' ' -f1)" >"$name.digest"; done
  for name in releases/kata*; do digest_of "$name" >"$name.digest"; done
  rm -rf "$CACHE/releases"
  mv releases "$CACHE/"
}
