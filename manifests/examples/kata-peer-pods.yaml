# Peer pods: each pod runs in a virtual machine of its own in your cloud, so the nodes need no KVM.
#
# cloud-api-adaptor makes those machines. Install it from its own chart with `kata-deploy.enabled=false`; it runs on nodes
# labelled node.kubernetes.io/worker. Until it answers on a node, the pool shows WaitingForDependency.
#
# The nydus digest is a PLACEHOLDER. This prints such objects with every digest:
#   kubectl sandbar init kata --version 4.3.1 --handler kata-remote --runtime-class kata-remote
apiVersion: sandbar.dev/v1alpha1
kind: SandboxExtension
metadata:
  name: peer-pods
spec:
  runtime: Kata
  version: "4.3.1"
  install:
    archive:
      sources:
        # This archive has the Go shim.
        - arch: amd64
          url: https://github.com/kata-containers/kata-containers/releases/download/4.3.1/kata-go-static-4.3.1-amd64.tar.zst
          digest: sha256:66b35b06f6b41b56f8606ddf3ed3e5660b0971d1e309d903457c4056a0b9eff0
        # Kata's archives lack the snapshotter.
        - arch: amd64
          url: https://github.com/containerd/nydus-snapshotter/releases/download/v0.15.15/nydus-snapshotter-v0.15.15-linux-static.tar.gz
          digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  snapshotters:
    - {name: nydus, type: Nydus, program: bin/containerd-nydus-grpc}
  handlers:
    - name: kata-remote
      snapshotter: nydus
      # These two are this handler's defaults, and with them sandbar starts no machine. `verify: Sandbox` pays for one on
      # each node at each change, and then needs the chart's probes.timeout at about 10m. Each of the pool's checks pays
      # for one too, unless its `handlers` leave this one out.
      verify: Handler
      verifyPeriodically: false
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxPool
metadata:
  name: peer-pods
spec:
  nodeSelector:
    matchLabels:
      sandbox: "true"
      kubernetes.io/arch: amd64
  extensions: [peer-pods]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: kata-remote
  labels: {app.kubernetes.io/name: sandbar}
handler: kata-remote
overhead:
  # The adaptor's webhook adds kata.peerpods.io/vm to each pod of a class of this name.
  podFixed: {cpu: 250m, memory: 120Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/kata-remote: "true"
