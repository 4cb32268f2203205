# Kata with each container's files in a disk image, on nodes with containerd 1.7 or later and no disk to spare.
#
# containerd copies a whole image of `size` for each layer and each container. That is cheap only on a file system that
# shares blocks between copies, such as XFS or Btrfs.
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
        # This archive has the Go shim.
        - arch: amd64
          url: https://github.com/kata-containers/kata-containers/releases/download/4.3.1/kata-go-static-4.3.1-amd64.tar.zst
          digest: sha256:66b35b06f6b41b56f8606ddf3ed3e5660b0971d1e309d903457c4056a0b9eff0
  snapshotters:
    - name: blockfile
      type: Blockfile
      # Your largest image must fit, with what its container writes.
      size: 2Gi
  handlers:
    - name: kata-qemu
      snapshotter: blockfile
      config: |
        [hypervisor.qemu]
        disable_block_device_use = false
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
handler: kata-qemu
overhead:
  podFixed: {cpu: 250m, memory: 320Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/kata-qemu: "true"
