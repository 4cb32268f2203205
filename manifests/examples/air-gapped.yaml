# gVisor with no way to the internet. Locations are not part of a node's version, so moving a file changes no node.
#
# Copy sandbar's image to your registry, and tell the chart about it and about your certificate authority:
#
#   image: {repository: registry.internal.example/sandbar, tag: 0.1.0, pullSecrets: [registry]}
#   agent:
#     caBundle: {configMap: internal-ca}
#     pullSecrets: [registry]    # for `image` sources
#
# The digests are those of gVisor's own release. `kubectl sandbar init gvisor --version V`, run where there is
# internet, prints those of another.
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
        # From a web server of yours,
        - arch: amd64
          url: https://files.internal.example/gvisor/20260928.0/x86_64/gvisor.tar.bz2
          digest: sha512:c8d3a9fd4d4c4f5b8ff213caa4517356be128d18659ec4cde37828fe797f61a9725a602a846c81a8ed19c057a996515d31c081eba343ed4613a89951ba32ed59
        # or from a file in the node's image,
        - arch: arm64
          url: file:///usr/share/gvisor/gvisor.tar.bz2
          digest: sha512:926538a4f20056d44838f230297ecec9192db2562e2523a207295f706b76126725f2ff7b4e59d747147510c5714057eeec862a0f77d43bf625746592b5f51b00
        # or from an image that holds the unpacked files:
        # - image: registry.internal.example/gvisor@sha256:DIGEST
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
  name: gvisor
  labels: {app.kubernetes.io/name: sandbar}
handler: runsc
scheduling:
  nodeSelector:
    handler.sandbar.dev/runsc: "true"
