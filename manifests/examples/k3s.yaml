# gVisor on a k3s or RKE2 cluster. The agent finds their containerd by itself, so the chart needs no setting.
#
# Registering a handler restarts k3s on that node. Pods keep running, but on a server the API server restarts too. So
# the servers have a pool of their own, which waits for a quiet hour. On a one-node cluster, remove `windows`.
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
  name: agents
spec:
  nodeSelector:
    matchExpressions:
      - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}
  extensions: [gvisor]
  rollout:
    maxUnavailable: 25%
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxPool
metadata:
  name: servers
spec:
  nodeSelector:
    matchExpressions:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  extensions: [gvisor]
  rollout:
    # Time for etcd to settle before the next server goes.
    soak: 2m
    windows:
      - {start: "02:00", duration: 2h, timeZone: UTC}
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
