# gVisor, with a second handler that passes calls on to the node's NVIDIA driver. A pod asks for
# `runtimeClassName: gvisor-gpu` and gets its GPU from your device plugin, as any other pod.
#
# runsc knows only some versions of that driver: `runsc nvproxy list-supported-drivers`. A node with another, or with
# none, gets only the plain handler, and `kubectl sandbar why NODE` names the cause.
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
  handlers:
    - name: runsc
    - name: runsc-gpu
      config: |
        [runsc_config]
        nvproxy = "true"
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxPool
metadata:
  name: gvisor
spec:
  nodeSelector:
    matchLabels:
      sandbox: "true"
      kubernetes.io/arch: amd64
  extensions: [gvisor]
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
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: gvisor-gpu
  labels: {app.kubernetes.io/name: sandbar}
handler: runsc-gpu
overhead:
  podFixed: {memory: 32Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/runsc-gpu: "true"
