# Kata with an NVIDIA GPU passed through. NVIDIA's GPU operator binds the GPU to vfio-pci and offers it, and a pod asks for
# `runtimeClassName: kata-gpu` and the resource `nvidia.com/pgpu`. A node with no such GPU gets only the plain handler.
#
# The GPU's guest shares no file system with its node, so its images come as erofs disks. That takes containerd 2.2, the
# kernel's erofs module and erofs-utils 1.8.2 on the GPU nodes.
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
  snapshotters:
    - name: erofs
      type: Erofs
      # With a size, the writable layer is a disk too.
      config: |
        default_size = "10G"
  handlers:
    - name: kata-qemu-runtime-rs
    - name: kata-qemu-nvidia-gpu-runtime-rs
      snapshotter: erofs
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
  name: kata-gpu
  labels: {app.kubernetes.io/name: sandbar}
handler: kata-qemu-nvidia-gpu-runtime-rs
overhead:
  podFixed: {cpu: "1", memory: 10240Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/kata-qemu-nvidia-gpu-runtime-rs: "true"
    # The operator sets this where the GPU is not in confidential mode.
    nvidia.com/cc.ready.state: "false"
