# As `oc get kataconfig -o yaml` prints it.
apiVersion: v1
kind: List
items:
- apiVersion: kataconfiguration.openshift.io/v1
  kind: KataConfig
  metadata:
    name: cluster-kata
    finalizers: [kataconfiguration.openshift.io/finalizer]
  spec:
    checkNodeEligibility: true
    enablePeerPods: true
    logLevel: debug
    kataConfigPoolSelector:
      matchLabels:
        example.com/metal: "true"
      matchExpressions:
      - {key: topology.kubernetes.io/zone, operator: In, values: [a, b]}
  status:
    runtimeClasses: [kata, kata-remote]
