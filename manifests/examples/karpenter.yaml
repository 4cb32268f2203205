# gVisor nodes that Karpenter starts on demand, also from zero.
#
# Karpenter starts a node for a sandboxed pod only if the template has the label that the RuntimeClass selects. The
# startup taint keeps pods off until a sandbox has really run there. While a new node has that taint it needs no slot,
# so any number can start at once.
#
# The startup taint is the one that sandbar itself keeps pods off a node with. Karpenter takes any other taint on a new node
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
          url: https://storage.googleapis.com/gvisor/releases/release/20260928.0/x86_64/gvisor.tar.zstd
          digest: sha512:4ce35ca83aef7f96b06cde668e0b23aa98b05aa1829508e974196c2a1e02786c95f5bf79315fd7ddcfd88fe7a00f083ed8053e25eff7673d28d5256440caae8b
        - arch: arm64
          url: https://storage.googleapis.com/gvisor/releases/release/20260928.0/aarch64/gvisor.tar.zstd
          digest: sha512:31519c2c8476c6eb24f51aa1378e555b4e86883dc1c8d81fb82df1af1900f38b10149affaa05bcc2418e57989bd04a33603a10ac73fee92e0fe20aef44e402e3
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
overhead:
  podFixed: {memory: 32Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/runsc: "true"
