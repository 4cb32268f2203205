# shellcheck shell=sh disable=SC2154
# Managed by sandbar. Maps $device as the thin pool $pool, or unmaps it. Neither changes what the pool holds.
set -eu

if [ "$1" = unmap ]; then
  # containerd removes snapshots lazily, and maps those that are left again when it next has this pool. udev could not
  # answer the agent, which has an IPC namespace of its own.
  for name in $(dmsetup ls | grep -o "^$pool-snap-[0-9]*") "$pool" "$pool-data" "$pool-meta"; do
    ! dmsetup info "$name" >/dev/null 2>&1 || dmsetup remove --noudevsync --retry "$name"
  done
  exit
fi

# At boot a disk may come late.
for _ in $(seq 50); do [ -b "$device" ] || sleep 1; done
# A name such as /dev/sdb may belong to another disk after a boot.
header=$(head -c 131072 "$device" | tr -d '\000')
read -r _ _ metadata data <<END
$header
END
if [ "$header" != "sandbar-thin-pool 1 $metadata $data" ]; then
  echo "error: $device holds no thin pool of sandbar's, and is left alone" >&2
  exit 1
fi

map() { dmsetup info "$1" >/dev/null 2>&1 || dmsetup create "$1" --table "$2"; }
map "$pool-meta" "0 $metadata linear $device 2048"
map "$pool-data" "0 $data linear $device $((2048 + metadata))"
# Blocks of 64 KiB. A full pool fails writes, where by default it would hang them.
map "$pool" "0 $data thin-pool /dev/mapper/$pool-meta /dev/mapper/$pool-data 128 0 1 error_if_no_space"
dmsetup mknodes "$pool"
