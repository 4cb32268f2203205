# gVisor from its makers' release, on the nodes labelled sandbox=true. It needs no KVM.
#
#   kubectl apply -f gvisor.yaml
#   kubectl label node NODE sandbox=true
#   kubectl wait --for=condition=Ready sandboxpool/gvisor --timeout=10m
#
# Pods then ask for `runtimeClassName: gvisor`. For another release, `kubectl sandbar init gvisor --version V` prints
# these objects with its digests.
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
      sandbox: "true"
  extensions: [gvisor]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  # GKE Sandbox has a class of this name. There, take another, such as sandbar-gvisor.
  name: gvisor
  labels: {app.kubernetes.io/name: sandbar}
handler: runsc
scheduling:
  nodeSelector:
    handler.sandbar.dev/runsc: "true"
