# Kata Containers from its makers' release, on the x86-64 nodes labelled sandbox=true. A node needs KVM: bare metal, or
# a VM with nested virtualization. One without it is reported as Ineligible and left alone.
#
#   kubectl apply -f kata.yaml
#   kubectl label node NODE sandbox=true
#   kubectl wait --for=condition=Ready sandboxpool/kata --timeout=30m
#
# A node is in one pool at most. For gVisor too, list both extensions in this pool and delete the pool of gvisor.yaml.
#
# Pods then ask for `runtimeClassName: kata`. The download is about 1 GB, and several GB unpacked. For another release
# or architecture, `kubectl sandbar init kata --version V` prints these objects with its digests.
apiVersion: sandbar.dev/v1alpha1
kind: SandboxExtension
metadata:
  name: kata
spec:
  runtime: Kata
  # Releases before 4.3.0 let pods set too much through annotations.
  version: "4.3.1"
  install:
    archive:
      sources:
        - arch: amd64
          url: https://github.com/kata-containers/kata-containers/releases/download/4.3.1/kata-static-4.3.1-amd64.tar.zst
          digest: sha256:1463a2b86845f4d3d8e87f2f764ec59856fc0fee3520967a79ade32762be2e97
  handlers:
    # The name picks the shim and the shipped config. Others are kata-clh-runtime-rs and kata-dragonball.
    - name: kata-qemu-runtime-rs
      # Optional, and laid over the shipped config.
      config: |
        [hypervisor.qemu]
        default_memory = 2048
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
  name: kata
  labels: {app.kubernetes.io/name: sandbar}
handler: kata-qemu-runtime-rs
overhead:
  podFixed: {cpu: 250m, memory: 320Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/kata-qemu-runtime-rs: "true"
