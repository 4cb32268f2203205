{{- if include "sandbar.openshift" . }}
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: sandbar-agent
  labels:
    {{- include "sandbar.labels" "agent" | nindent 4 }}
allowPrivilegedContainer: true
allowPrivilegeEscalation: true
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
readOnlyRootFilesystem: true
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
# For the probe pods, which are admitted under their creator's constraints.
seccompProfiles: [runtime/default]
volumes: [configMap, downwardAPI, emptyDir, hostPath, persistentVolumeClaim, projected, secret]
users:
  - system:serviceaccount:{{ .Release.Namespace }}:sandbar-agent
{{- end }}
---
# GKE admits the system priority classes only in a namespace that has a quota for them. It does no harm elsewhere, and
# neither install.yaml nor Argo CD's rendering can tell that a cluster is GKE.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: sandbar-critical-pods
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "sandbar.labels" "agent" | nindent 4 }}
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
