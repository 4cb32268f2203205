# crun beside runc, for pods that ask for `runtimeClassName: crun`. It is no sandbox: its pods share the node's kernel.
apiVersion: sandbar.dev/v1alpha1
kind: SandboxExtension
metadata:
  name: crun
spec:
  runtime: Custom
  version: "1.21"
  install:
    archive:
      sources:
        - arch: amd64
          url: https://github.com/containers/crun/releases/download/1.21/crun-1.21-linux-amd64
          digest: sha256:322c6c94b33a749ccd9f6f5ad48b0dd976eef559bbcfe15afd507a289dcdbe91
          file: crun
  handlers:
    - name: crun
      ociRuntime: crun
      # The probe must run under this program, and need not see another kernel.
      verify: Pod
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxPool
metadata:
  name: crun
spec:
  nodeSelector:
    matchLabels:
      sandbox: "true"
      kubernetes.io/arch: amd64
  extensions: [crun]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: crun
  labels: {app.kubernetes.io/name: sandbar}
handler: crun
scheduling:
  nodeSelector:
    handler.sandbar.dev/crun: "true"
