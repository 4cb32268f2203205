# Values for kata-deploy's chart, for a cluster with confidential nodes, GPU nodes and peer pods.
nodeSelector: {pool: metal}
snapshotter:
  setup: [nydus, erofs]
  erofsSnapshotterMode: memory
  erofsDmverity: true
containerd:
  userDropIn: |
    [plugins."io.containerd.snapshotter.v1.erofs"]
    enable_fsverity = false # XFS has none.
shims:
  disableAll: true
  qemu-tdx-runtime-rs:
    enabled: true
    agent: {httpsProxy: "http://proxy.example:3128", noProxy: "10.0.0.0/8,.svc"}
  qemu-nvidia-gpu-runtime-rs:
    enabled: true
    containerd: {snapshotter: erofs}
  qemu-nvidia-gpu-snp:
    enabled: true
    containerd: {snapshotter: "", forceGuestPull: true}
    runtimeClass:
      nodeSelector: {amd.feature.node.kubernetes.io/snp: "true"}
  remote:
    enabled: true
customRuntimes:
  enabled: true
  runtimes:
    vault:
      baseConfig: qemu-snp
      containerd: {snapshotter: nydus}
      crio: {pullType: guest-pull}
      runtimeClass: |
        kind: RuntimeClass
        handler: kata-vault
        overhead: {podFixed: {memory: 3Gi}}
