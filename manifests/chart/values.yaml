# One image holds the agent and the controller. A released chart names the released image here.
image:
  repository: localhost/sandbar
  tag: dev
  # sha256:..., in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace, for pulling this image.
  pullSecrets: []

# Each entry makes a SandboxExtension and a SandboxPool of its name, and a RuntimeClass for each handler.
sandboxes: {}
#  gvisor:
#    extension: {}          # a SandboxExtension's spec
#    pool:                  # a SandboxPool's spec; `extensions` defaults to this entry. Leave it out for no pool
#      nodeSelector: {matchLabels: {sandbox: "true"}}
#    runtimeClasses:        # optional, by handler
#      runsc: {name: gvisor, overhead: {memory: 64Mi}, tolerations: [], labels: {}, annotations: {}, create: true}

# Each pod of Kata's SEV-SNP and TDX handlers takes one of its node's keys, which a NodeFeatureRule offers. Null looks for
# node-feature-discovery's API in the cluster. Set it to false if that does not run on those nodes, or no pod can.
keySlots: null

logs:
  # text or json
  format: text
  # error, warn, info, debug or trace
  level: info

agent:
  # Where payloads go on each node. It must allow programs to run.
  installDir: /var/lib/sandbar
  # Each node's container runtime is detected. Set these only where that fails; they hold for every node.
  runtime:
    socket: ""
    unit: ""
    config: ""
  # How long the container runtime may stay silent after a change before the guard restores the last good state.
  # At this default, k3s, RKE2 and k0s get five minutes.
  guardTimeout: 1m
  # For downloads only.
  proxy:
    http: ""
    https: ""
    noProxy: ""
  # More certificate authorities for downloads: PEM text, in a ConfigMap in the release's namespace.
  caBundle:
    configMap: ""
    key: ca.crt
  # Names of kubernetes.io/dockerconfigjson Secrets in the release's namespace, for `image` sources. The node's
  # own logins are used too.
  pullSecrets: []
  # A node that loses its agent keeps what it has. Take a node out of its pool before you take its agent away.
  nodeSelector:
    kubernetes.io/os: linux
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          # These nodes have no host to manage.
          - matchExpressions:
              - {key: type, operator: NotIn, values: [virtual-kubelet]}
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
  tolerations:
    - operator: Exists
  priorityClassName: system-node-critical
  # How many agents an upgrade replaces at once. Replacing one changes nothing on its host.
  maxUnavailable: 50%
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    # gVisor's gvisor.tar.zstd takes 128 MiB to unpack, for a few seconds. Below 192Mi it is refused.
    limits: {memory: 256Mi}
  podLabels: {}
  podAnnotations: {}
  extraEnv: []

controller:
  # One leads; the others stand by.
  replicas: 1
  nodeSelector:
    kubernetes.io/os: linux
  affinity: {}
  tolerations:
    # On a small cluster every node may have this taint, and it takes the controller to lift one.
    - {key: startup-taint.cluster-autoscaler.kubernetes.io/sandbar, operator: Exists}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
    - {key: CriticalAddonsOnly, operator: Exists}
  priorityClassName: system-cluster-critical
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}
  podLabels: {}
  podAnnotations: {}
  extraEnv: []

# The pods that prove a handler works, and those of a pool's checks.
probes:
  # The chart creates it. Agents may create pods there, so use it for nothing else.
  namespace: sandbar-probes
  # How long one probe pod may take.
  timeout: 2m
  # Names of Secrets that you keep in that namespace. If there are none, Helm copies those of image.pullSecrets there.
  pullSecrets: []
  # A probe's requests and limits. With none it fits on any node, but takes the defaults of a LimitRange.
  resources: {}

admissionPolicies:
  # Confines each agent's token to its own node, and lets a namespace demand a sandbox.
  enabled: true
  # Confines an agent's evictions too. The API server then looks at each pod of a namespace for every eviction there.
  evictions: true

hooks:
  # Where the cluster's CRDs differ from the chart's, replace them before the rest.
  upgradeCRDs: true
  # Before an uninstall, delete every SandboxPool and wait until the nodes are disabled, or stop and say why not.
  disableNodes: true
  # How long the uninstall waits for that. Keep it under helm's --timeout.
  uninstallTimeout: 4m

# Lets the pods use OpenShift's SecurityContextConstraints. Null looks for that API in the cluster.
openshift: null

monitoring:
  # Each sandboxed pod's and container's memory and CPU, which cAdvisor does not see. Any pod can read the agents' port.
  podMetrics: false
  # Kata's and runsc's own metrics of each sandbox, at /metrics/runtime of that port.
  runtimeMetrics: false
  # These two need the Prometheus Operator's CRDs.
  podMonitor:
    enabled: false
    interval: 30s
    labels: {}
  rules:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
