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
overhead:
  podFixed: {memory: 32Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/runsc: "true"
