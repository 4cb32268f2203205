# Kata on a pool of mixed x86-64 nodes. Each gets the plain handler, and the one for SEV-SNP or TDX if its kernel has that
# turned on. `kubectl sandbar status` says which nodes go without which, and why.
#
# A confidential guest pulls its images itself, the probe's too, so it must reach the registry. nydus keeps containerd from
# pulling them, and changes settings for every pod on the node: `kubectl sandbar plan` names them.
#
# The nydus digest is a PLACEHOLDER. This prints such objects with every digest, and with --key-slots has the scheduler
# count each node's keys:
#   kubectl sandbar init kata --version 4.3.1 --handler kata-qemu-runtime-rs,kata-qemu-snp-runtime-rs,kata-qemu-tdx-runtime-rs
apiVersion: sandbar.dev/v1alpha1
kind: SandboxExtension
metadata:
  name: kata
spec:
  runtime: Kata
  version: "4.3.1"
  install:
    archive:
      sources:
        - arch: amd64
          url: https://github.com/kata-containers/kata-containers/releases/download/4.3.1/kata-static-4.3.1-amd64.tar.zst
          digest: sha256:1463a2b86845f4d3d8e87f2f764ec59856fc0fee3520967a79ade32762be2e97
        # Kata's archives lack the snapshotter.
        - arch: amd64
          url: https://github.com/containerd/nydus-snapshotter/releases/download/v0.15.15/nydus-snapshotter-v0.15.15-linux-static.tar.gz
          digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  snapshotters:
    - {name: nydus, type: Nydus, program: bin/containerd-nydus-grpc}
  handlers:
    - name: kata-qemu-runtime-rs
    - name: kata-qemu-snp-runtime-rs
      snapshotter: nydus
      # For a guest behind a proxy:
      # config: |
      #   [hypervisor.qemu]
      #   extra_kernel_params = "agent.https_proxy=http://proxy.internal.example:3128"
    - name: kata-qemu-tdx-runtime-rs
      snapshotter: nydus
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxPool
metadata:
  name: kata
spec:
  nodeSelector:
    matchLabels:
      sandbox: "true"
      kubernetes.io/arch: amd64
  extensions: [kata]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: kata
  labels: {app.kubernetes.io/name: sandbar}
handler: kata-qemu-runtime-rs
overhead:
  podFixed: {cpu: 250m, memory: 320Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/kata-qemu-runtime-rs: "true"
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: kata-snp
  labels: {app.kubernetes.io/name: sandbar}
handler: kata-qemu-snp-runtime-rs
overhead:
  # Add `sev-snp.amd.com/esids: "1"` only if nodes offer it, or no pod is scheduled.
  podFixed: {cpu: "1", memory: 2048Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/kata-qemu-snp-runtime-rs: "true"
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: kata-tdx
  labels: {app.kubernetes.io/name: sandbar}
handler: kata-qemu-tdx-runtime-rs
overhead:
  # Add `tdx.intel.com/keys: "1"` only if nodes offer it, or no pod is scheduled.
  podFixed: {cpu: "1", memory: 2048Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/kata-qemu-tdx-runtime-rs: "true"
