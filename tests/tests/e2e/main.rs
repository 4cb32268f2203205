//! sandbar on real nodes: systemd, kubelet, containerd and gVisor. One module a topic.

mod lab;
mod plugin;
