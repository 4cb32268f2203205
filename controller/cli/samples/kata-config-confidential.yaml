# As `oc get kataconfig,runtimeclass -o yaml` prints it, on a cluster with SEV-SNP nodes.
apiVersion: v1
kind: List
items:
- apiVersion: kataconfiguration.openshift.io/v1
  kind: KataConfig
  metadata: {name: cluster-kata}
  spec: {enablePeerPods: false, logLevel: info}
  status:
    runtimeClasses: [kata, kata-cc, kata-cc-nvidia-gpu, kata-novel]
- apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  metadata: {name: kata-cc}
  handler: kata-snp
  overhead:
    podFixed: {cpu: 250m, memory: 350Mi, sev-snp.amd.com/esids: "1"}
  scheduling:
    nodeSelector: {node-role.kubernetes.io/kata-oc: "", amd.feature.node.kubernetes.io/snp: "true"}
- apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  metadata: {name: kata-cc-nvidia-gpu}
  handler: kata-snp-nvidia-gpu
  overhead:
    podFixed: {cpu: "1", memory: 4Gi}
  scheduling:
    nodeSelector: {node-role.kubernetes.io/kata-oc: "", nvidia.com/cc.ready.state: "true"}
- apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  metadata: {name: kata-novel}
  handler: kata-novel
- apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  metadata: {name: performance}
  handler: high-performance
