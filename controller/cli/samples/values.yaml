# Values for kata-deploy's chart, with its table of shims.
k8sDistribution: k3s
debug: true
nodeSelector:
  example.com/kata: "true"
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: example.com/spot, operator: DoesNotExist}
updateStrategy:
  type: RollingUpdate
  rollingUpdate: {maxUnavailable: 25%}
startupTaints: ["example.com/kata-pending:NoSchedule"]
snapshotter:
  setup: [nydus]
monitor:
  enabled: false
  port: 8090
shims:
  disableAll: true
  qemu-runtime-rs:
    enabled: true
    allowedHypervisorAnnotations: [default_memory, default_vcpus]
    dropIn: |
      # Small machines.
      [hypervisor.qemu]
      default_memory = 512
    agent:
      httpsProxy: http://proxy.example:3128
    runtimeClass:
      overhead: {memory: 200Mi}
  fc:
    enabled: true
  qemu-snp:
    enabled: true
  clh:
    enabled: ~
    containerd: {snapshotter: erofs}
runtimeClasses:
  createDefault: true
customRuntimes:
  enabled: true
  runtimes:
    large:
      baseConfig: qemu-runtime-rs
      dropIn: |
        [hypervisor.qemu]
        default_vcpus = 8
      runtimeClass: |
        apiVersion: node.k8s.io/v1
        kind: RuntimeClass
        metadata: {name: large}
        handler: kata-large
        scheduling:
          nodeSelector: {katacontainers.io/kata-runtime: "true", example.com/size: large}
someNewSetting: 3
