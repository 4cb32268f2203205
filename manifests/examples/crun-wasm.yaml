# Wasm modules under a crun that the node has, built with an engine: `crun --version` shows +WASM:wasmedge, and the
# engine's library is installed. On Debian those are the packages crun and libwasmedge0.
#
# The probe is a Linux program and proves only crun. The check runs a module, so a node with no engine does not open.
apiVersion: sandbar.dev/v1alpha1
kind: SandboxExtension
metadata:
  name: crun-wasm
spec:
  runtime: Custom
  install:
    preinstalled: {}
  handlers:
    - name: crun-wasm
      ociRuntime: /usr/bin/crun
      podAnnotations: [module.wasm.image/variant]
      verify: Pod
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxPool
metadata:
  name: crun-wasm
spec:
  nodeSelector:
    matchLabels:
      sandbox: "true"
  extensions: [crun-wasm]
  verification:
    checks:
      - {name: module, podTemplate: wasm-check, handlers: [crun-wasm]}
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: wasm-check
  namespace: sandbar-probes
template:
  metadata:
    # Your pods need it too. With it, crun gives the engine each command that ends in .wasm.
    annotations: {module.wasm.image/variant: compat-smart}
  spec:
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      seccompProfile: {type: RuntimeDefault}
    containers:
      - name: check
        # Or any module of yours that exits with 0.
        image: ghcr.io/containerd/runwasi/wasi-demo-app:latest
        command: [/wasi-demo-app.wasm, echo, ran]
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: crun-wasm
  labels: {app.kubernetes.io/name: sandbar}
handler: crun-wasm
scheduling:
  nodeSelector:
    handler.sandbar.dev/crun-wasm: "true"
