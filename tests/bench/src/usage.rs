//! What a process has used, from `/proc`.

use std::time::Duration;

use anyhow::{Context, Result};
use procfs::process::Process;

/// Memory is in KiB.
#[derive(Clone, Copy)]
pub struct Usage {
    pub rss: u32,
    /// The part of `rss` that is no page of a file.
    pub anonymous: u32,
    pub peak: u32,
    pub threads: u64,
    pub cpu: Duration,
}

impl Usage {
    pub fn of(pid: i32) -> Result<Self> {
        Self::read(&Process::new(pid).with_context(|| format!("process {pid} has ended"))?)
    }

    pub fn read(process: &Process) -> Result<Self> {
        let (status, stat) = (process.status()?, process.stat()?);
        let kib = |field: Option<u64>| anyhow::Ok(u32::try_from(field.context("the process has ended")?)?);
        Ok(Self {
            rss: kib(status.vmrss)?,
            anonymous: kib(status.rssanon)?,
            peak: kib(status.vmhwm)?,
            threads: status.threads,
            cpu: Duration::from_millis((stat.utime + stat.stime) * 1000 / procfs::ticks_per_second()),
        })
    }
}
