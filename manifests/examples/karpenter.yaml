# gVisor nodes that Karpenter starts on demand, also from zero.
#
# Karpenter starts a node for a sandboxed pod only if the template has the label that the RuntimeClass selects. The
# startup taint keeps pods off until a sandbox has really run there. While a new node has that taint it needs no slot,
# so any number can start at once.
#
# The startup taint is the one that sandbar itself closes a node with. Karpenter takes any other taint on a new node
# for a lasting one, and would start a spare node meanwhile.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: gvisor
spec:
  template:
    metadata:
      labels:
        handler.sandbar.dev/runsc: "true"
    spec:
      startupTaints:
        - {key: startup-taint.cluster-autoscaler.kubernetes.io/sandbar, effect: NoSchedule}
      # Yours. Its image must have systemd and a containerd that can be configured: AL2023, not Bottlerocket.
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: kubernetes.io/os, operator: In, values: [linux]}
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxExtension
metadata:
  name: gvisor
spec:
  runtime: GVisor
  version: "20260928.0"
  install:
    archive:
      sources:
        - arch: amd64
          url: https://storage.googleapis.com/gvisor/releases/release/20260928.0/x86_64/gvisor.tar.bz2
          digest: sha512:c8d3a9fd4d4c4f5b8ff213caa4517356be128d18659ec4cde37828fe797f61a9725a602a846c81a8ed19c057a996515d31c081eba343ed4613a89951ba32ed59
        - arch: arm64
          url: https://storage.googleapis.com/gvisor/releases/release/20260928.0/aarch64/gvisor.tar.bz2
          digest: sha512:926538a4f20056d44838f230297ecec9192db2562e2523a207295f706b76126725f2ff7b4e59d747147510c5714057eeec862a0f77d43bf625746592b5f51b00
  handlers:
    - name: runsc
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxPool
metadata:
  name: gvisor
spec:
  nodeSelector:
    matchLabels:
      karpenter.sh/nodepool: gvisor
  extensions: [gvisor]
  startupTaints: [startup-taint.cluster-autoscaler.kubernetes.io/sandbar]
  rollout:
    maxUnavailable: 10%
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: gvisor
  labels: {app.kubernetes.io/name: sandbar}
handler: runsc
scheduling:
  nodeSelector:
    handler.sandbar.dev/runsc: "true"
