# Kata Containers on Flatcar nodes labelled sandbox=true, as a system extension from Flatcar's sysext bakery.
# Merging it makes /opt read-only, and takes every other extension's files away for a moment. If that does not suit
# your nodes, kata.yaml and gvisor.yaml need only /var; gVisor also needs containerd's enable_selinux off.
# That config is read-only on stock Flatcar, so the agent points containerd's unit at a copy below /etc/sandbar.
#
# The digest below is a PLACEHOLDER. Put in what this prints:
#   curl -fsSL https://extensions.flatcar.org/extensions/kata-containers-3.21.0-x86-64.raw | sha256sum
apiVersion: sandbar.dev/v1alpha1
kind: SandboxExtension
metadata:
  name: kata
spec:
  runtime: Kata
  # This release lacks the fixes to pod annotations that came with 4.0 (CVE-2026-50540) and 4.3.0. Take a later image
  # if the bakery has one, and do not widen `podAnnotations`.
  version: "3.21.0"
  install:
    sysext:
      sources:
        - arch: amd64
          url: https://extensions.flatcar.org/extensions/kata-containers-3.21.0-x86-64.raw
          digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  handlers:
    - name: kata-qemu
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
handler: kata-qemu
overhead:
  podFixed: {cpu: 250m, memory: 320Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/kata-qemu: "true"
