# gvisor.yaml with checks of your own. The probe shows only that a sandbox starts; these show that it is of use.
#
# Each runs as a restricted pod in a sandbox, on every node, before a new version serves there and again at each
# interval. A new version that fails one is rolled back. A check that fails later is reported, and closes no node.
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
  verification:
    interval: 1h
    checks:
      - name: dns
        image: busybox:1.37
        command: [nslookup, kubernetes.default.svc.cluster.local]
      - name: egress
        image: busybox:1.37
        # Put in an address that your sandboxes must reach.
        command: [wget, -T, "10", -O, /dev/null, "http://mirror.internal.example/"]
        timeout: 1m
      - name: volume
        podTemplate: volume-check
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: volume-check
  namespace: sandbar-probes
# A PersistentVolumeClaim here must be bound already, since a check skips the scheduler. Like a Secret, it must also be
# listed on the namespace: kubectl annotate namespace sandbar-probes sandbar.dev/checks-may-use=pvc/NAME
template:
  spec:
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      seccompProfile: {type: RuntimeDefault}
    containers:
      - name: check
        image: busybox:1.37
        command: [sh, -ec, "echo written >/data/file; sync; grep written /data/file"]
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts:
          - {name: data, mountPath: /data}
    volumes:
      - {name: data, emptyDir: {}}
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
