apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: /etc/kubernetes/ca.crt}}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: @CGROUP_DRIVER@
resolvConf: ""
# Nothing answers there, but without an address every pod draws a warning.
clusterDNS: [10.96.0.10]
makeIPTablesUtilChains: false

# The kernel is not this node's own: take it as it is.
failSwapOn: false
failCgroupV1: false
protectKernelDefaults: true
oomScoreAdj: 0
maxOpenFiles: @OPEN_FILES@

# Nor is the disk, and an image that was collected could not be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
localStorageCapacityIsolation: false

# Tests kill containers again and again, and should not wait minutes for them.
featureGates: {KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 2s}
