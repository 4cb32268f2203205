# gVisor with no way to the internet. Locations are not part of a node's version, so moving a file changes no node.
#
# Copy sandbar's image to your registry, and tell the chart about it and about your certificate authority:
#
#   image: {repository: registry.internal.example/sandbar, tag: 0.1.0, pullSecrets: [registry]}
#   agent:
#     caBundle: {configMap: internal-ca}
#     pullSecrets: [registry]    # for `image` sources
#
# Nodes also use their own mirrors and logins. The shortest way to the files is to let the plugin copy them into your
# registry, and print the extension that uses them:
#
#   kubectl sandbar mirror gvisor registry.internal.example/sandboxes -f gvisor.yaml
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
          url: https://files.internal.example/gvisor/20260928.0/x86_64/gvisor.tar.zstd
          digest: sha512:4ce35ca83aef7f96b06cde668e0b23aa98b05aa1829508e974196c2a1e02786c95f5bf79315fd7ddcfd88fe7a00f083ed8053e25eff7673d28d5256440caae8b
        # or from a file in the node's image,
        - arch: arm64
          url: file:///usr/share/gvisor/gvisor.tar.zstd
          digest: sha512:31519c2c8476c6eb24f51aa1378e555b4e86883dc1c8d81fb82df1af1900f38b10149affaa05bcc2418e57989bd04a33603a10ac73fee92e0fe20aef44e402e3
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
overhead:
  podFixed: {memory: 32Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/runsc: "true"
