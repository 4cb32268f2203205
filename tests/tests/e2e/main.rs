//! sandbar on real nodes: systemd, kubelet, containerd and gVisor. One module a topic.

mod hosts;
mod lab;
mod migration;
mod packaging;
mod plugin;
mod main_job;
mod reliability;
mod rollout;
mod status;
mod support;
