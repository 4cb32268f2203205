# Two Wasm shims that are built on runwasi: Wasmtime's and Spin's. Each runs a Linux program as a plain container, so the
# probe proves only the shim. The check proves Wasmtime's engine; for Spin's, add one with an app of yours that exits.
#
# Each digest below is a PLACEHOLDER. Put in what `curl -fsSL URL | sha256sum` prints.
apiVersion: sandbar.dev/v1alpha1
kind: SandboxExtension
metadata:
  name: wasm
spec:
  runtime: Custom
  install:
    archive:
      sources:
        - arch: amd64
          url: https://github.com/containerd/runwasi/releases/download/containerd-shim-wasmtime%2Fv0.6.0/containerd-shim-wasmtime-x86_64-linux-musl.tar.gz
          digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
        - arch: amd64
          url: https://github.com/spinframework/containerd-shim-spin/releases/download/v0.25.1/containerd-shim-spin-v2-linux-x86_64.tar.gz
          digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  # Each is told the node's cgroup driver. `options` can add to that.
  handlers:
    - name: wasmtime
      shim: containerd-shim-wasmtime-v1
      verify: Pod
    - name: spin
      shim: containerd-shim-spin-v2
      verify: Pod
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxPool
metadata:
  name: wasm
spec:
  nodeSelector:
    matchLabels:
      sandbox: "true"
      kubernetes.io/arch: amd64
  extensions: [wasm]
  verification:
    checks:
      - name: module
        image: ghcr.io/containerd/runwasi/wasi-demo-app:latest
        command: [/wasi-demo-app.wasm, echo, ran]
        handlers: [wasmtime]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: wasmtime
  labels: {app.kubernetes.io/name: sandbar}
handler: wasmtime
scheduling:
  nodeSelector:
    handler.sandbar.dev/wasmtime: "true"
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: wasmtime-spin-v2
  labels: {app.kubernetes.io/name: sandbar}
handler: spin
scheduling:
  nodeSelector:
    handler.sandbar.dev/spin: "true"
