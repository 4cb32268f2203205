# Kata with Firecracker, which takes a container's files only as a block device. sandbar makes a thin pool for containerd's
# devmapper snapshotter on a spare disk of each node. A disk that holds data is left alone, and its node is Ineligible.
#
# With no disk to spare, see kata-blockfile.yaml.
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
    - name: devmapper
      type: Devmapper
      # Put in your blank disk, by a name that is the same on each node and after each boot.
      device: /dev/disk/by-partlabel/sandboxes
      # Of each container's file system.
      size: 10Gi
  handlers:
    - name: kata-fc
      snapshotter: devmapper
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
  name: kata-fc
  labels: {app.kubernetes.io/name: sandbar}
handler: kata-fc
overhead:
  podFixed: {cpu: 250m, memory: 130Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/kata-fc: "true"
