//! sandbar on real nodes: systemd, kubelet, containerd and gVisor. One module a topic.
#![expect(clippy::unwrap_used, reason = "a helper fails its test by panicking")]

mod hosts;
mod lab;
mod main_job;
mod migration;
mod packaging;
mod plugin;
mod proof;
mod reliability;
mod rollout;
mod status;
mod support;
mod upgrade;
