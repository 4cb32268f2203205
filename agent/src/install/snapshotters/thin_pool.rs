//! A thin pool on one block device, for the devmapper snapshotter. Later releases must go on reading format 1:
//!
//! ```text
//! first MiB   one line: sandbar-thin-pool 1 METADATA_SECTORS DATA_SECTORS
//! then        the pool's metadata, and its data
//! ```
//!
//! Only a blank device gets that line, and only a device with that line and zeros after it is ever mapped. The line
//! alone would not do: a partition table leaves it in place, as boot code.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use sandbar_api::{Reason, Snapshotter};

use super::unit::Service;
use crate::host::{Host, QUERY_TIMEOUT, Root};
use crate::model::{Error, Result};

const SCRIPT: &str = "pool.sh";
const MAGIC: &str = "sandbar-thin-pool 1 ";
const LONGEST_LINE: usize = 64;
/// As much as the script reads.
const HEAD: usize = 128 << 10;
const MIB: u64 = 1 << 20;
const LEAST_MIB: u64 = 256;
const SAMPLES: u64 = 64;

/// Fails unless the device is blank or ours.
pub fn check(root: &Root, device: &Path) -> Result<()> {
    open_if_blank(root, device, false).map(drop)
}

/// Makes a blank device ours.
pub fn claim(root: &Root, device: &Path) -> Result<()> {
    let Some((file, mib)) = open_if_blank(root, device, true)? else { return Ok(()) };
    // The kernel uses no more than 15.8 GiB of metadata.
    let metadata = (mib / 256).clamp(16, 15 << 10);
    let header = format!("{MAGIC}{} {}\n", metadata * 2048, (mib - 1 - metadata) * 2048);
    let written = file.write_all_at(header.as_bytes(), 0).and_then(|()| file.sync_all());
    written.map_err(|error| Error::io("write", device, &error))
}

/// With its size in MiB. `None` if it is ours.
fn open_if_blank(root: &Root, device: &Path, to_write: bool) -> Result<Option<(File, u64)>> {
    let refuse = |cause: &str| Error::new(Reason::DeviceInUse, format!("{} {cause}", device.display()));
    let unreadable = |error: io::Error| match error.raw_os_error().map(Errno::from_raw) {
        Some(Errno::EBUSY) => refuse("is mounted, or part of another device; name another"),
        _ => Error::new(Reason::DeviceMissing, format!("cannot read {}: {error}", device.display())),
    };
    let (real, mut head) = (root.locate(device).map_err(unreadable)?, vec![0; HEAD]);
    let is_read = File::open(&real).and_then(|file| file.read_exact_at(&mut head, 0)).is_ok();
    if is_read && head.starts_with(MAGIC.as_bytes()) && head[LONGEST_LINE..].iter().all(|byte| *byte == 0) {
        return Ok(None);
    }
    // The kernel refuses this for a device that is in use, and lets nobody mount it meanwhile.
    let exclusive = File::options().read(true).write(to_write).custom_flags(OFlag::O_EXCL.bits()).open(&real);
    let mut file = exclusive.map_err(unreadable)?;
    let size = file.seek(SeekFrom::End(0)).map_err(unreadable)?;
    if size < LEAST_MIB * MIB {
        return Err(refuse(&format!("is smaller than {LEAST_MIB} MiB; name another")));
    }
    match first_data(&file, size).map_err(unreadable)? {
        Some(offset) => Err(refuse(&format!("holds data near byte {offset}; name another, or fill it with zeros"))),
        None => Ok(Some((file, size / MIB))),
    }
}

/// Partition tables, file systems, volume managers and RAID all leave their marks at one end. The samples between
/// find what has lost its marks.
fn first_data(file: &File, size: u64) -> io::Result<Option<u64>> {
    let mut block = vec![0; 32 << 10];
    let (step, between) = (block.len(), (1..SAMPLES).map(|sample| size / MIB * sample / SAMPLES * MIB));
    for offset in (0..8 * MIB).step_by(step).chain((size - 2 * MIB..size).step_by(step)).chain(between) {
        file.read_exact_at(&mut block, offset)?;
        if block.iter().any(|byte| *byte != 0) {
            return Ok(Some(offset));
        }
    }
    Ok(None)
}

pub fn service(dir: &Path, pool: &str, snapshotter: &Snapshotter) -> Service {
    let (file, device) = (dir.join(SCRIPT), snapshotter.device.as_deref().unwrap_or_default().replace('\'', r"'\''"));
    let content = format!("pool={pool} device='{device}'\n{}", include_str!("thin_pool.sh")).into();
    let settings = format!("Type=oneshot\nRemainAfterExit=yes\nExecStart=/bin/sh {} map\n", file.display());
    Service { settings, file, content }
}

/// Not left to the unit, whose restart must not take the pool from a containerd that uses it.
pub fn unmap(host: Host, dir: &Path) {
    let script = dir.join(SCRIPT);
    if host.root.read(&script).is_ok_and(|it| it.is_some())
        && let Err(error) =
            host.run(Reason::SnapshotterFailed, &["sh", &script.to_string_lossy(), "unmap"], QUERY_TIMEOUT)
    {
        tracing::warn!(cause = error.message, "the thin pool stays mapped until the node reboots");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: u64 = 1024 * MIB;

    /// What `claim` says of a device with a byte at `offset`, and how the device begins afterwards.
    fn claimed(size: u64, offset: Option<u64>) -> (String, String) {
        let dir = tempfile::tempdir().unwrap();
        let (root, file) = (Root::new(dir.path()), File::create_new(dir.path().join("disk")).unwrap());
        file.set_len(size).unwrap();
        offset.inspect(|offset| file.write_all_at(b"x", *offset).unwrap());
        let said = [0, 1].map(|_| claim(&root, Path::new("/disk")).err().map(|it| it.message).unwrap_or_default());
        assert_eq!(said[0], said[1]);
        let mut head = [0; 64];
        file.read_exact_at(&mut head, 0).unwrap();
        (said[0].clone(), String::from_utf8_lossy(&head).trim_end_matches('\0').to_owned())
    }

    #[test]
    fn a_pool_that_someone_has_partitioned_since_is_ours_no_more() {
        let dir = tempfile::tempdir().unwrap();
        let (root, disk) = (Root::new(dir.path()), dir.path().join("disk"));
        let file = File::create_new(&disk).unwrap();
        file.set_len(SIZE).unwrap();
        claim(&root, Path::new("/disk")).unwrap();
        // The script's own test, with nothing that would wait for a device or map one.
        let script = include_str!("thin_pool.sh").replace("sleep 1", "break").replace("dmsetup", "true");
        let is_mapped = || {
            let mut shell = std::process::Command::new("sh");
            shell.args(["-c", &script, SCRIPT, "map"]).env("device", &disk).env("pool", "test");
            shell.output().unwrap().status.success()
        };
        assert!(is_mapped() && check(&root, Path::new("/disk")).is_ok());
        file.write_all_at(&[0x55, 0xaa], 510).unwrap();
        assert!(!is_mapped() && check(&root, Path::new("/disk")).is_err());
    }

    #[test]
    fn only_a_blank_device_is_written_to() {
        assert_eq!(claimed(SIZE, None), (String::new(), "sandbar-thin-pool 1 32768 2062336\n".to_owned()));
        assert!(claimed(MIB, None).0.contains("smaller than 256 MiB"));
        // Where MBR, ext4, btrfs, LUKS2's second header, a wiped file system and GPT's backup or RAID have bytes.
        for offset in [510, 1080, 0x10040, 4 * MIB, SIZE / 8, SIZE - 512] {
            let (said, head) = claimed(SIZE, Some(offset));
            assert!(said.contains("holds data") && head.is_empty(), "{offset}: {said}");
        }
    }
}
