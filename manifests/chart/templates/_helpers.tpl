{{/* Object names are fixed: the API is cluster-wide, so a cluster has one sandbar. */}}

{{/* Takes the component's name. */}}
{{- define "sandbar.labels" -}}
app.kubernetes.io/name: sandbar
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "sandbar.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag }}{{ end }}
{{- end }}
{{- end }}

{{/* Prints something only on OpenShift. */}}
{{- define "sandbar.openshift" -}}
{{- $detected := .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- if ternary .Values.openshift $detected (kindIs "bool" .Values.openshift) }}true{{ end }}
{{- end }}

{{/* Where a pod runs and how it gets its image. Takes the root and the component's values. */}}
{{- define "sandbar.placement" -}}
{{- $root := first . }}
{{- $fields := dict "enableServiceLinks" false }}
{{- range $name, $value := pick (last . | deepCopy) "nodeSelector" "affinity" "tolerations" "priorityClassName" }}
  {{- if $value }}{{ $_ := set $fields $name $value }}{{ end }}
{{- end }}
{{- toYaml $fields }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "sandbar.unprivileged" -}}
runAsNonRoot: true
{{- /* OpenShift assigns the user itself. */}}
{{- if not (include "sandbar.openshift" .) }}
runAsUser: 65532
runAsGroup: 65532
{{- end }}
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities:
  drop: [ALL]
seccompProfile:
  type: RuntimeDefault
{{- end }}

{{/* Readiness is asked often so that a new pod counts at once. Liveness is patient, for nodes under load. */}}
{{- define "sandbar.health" -}}
ports:
  - name: metrics
    containerPort: 8080
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 5
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 20
  timeoutSeconds: 10
  failureThreshold: 6
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* As JSON, or nothing. A quantity is a string there, also where the values have a number. */}}
{{- define "sandbar.probeResources" -}}
{{- $resources := dict }}
{{- range $kind, $quantities := .Values.probes.resources }}
  {{- range $name, $quantity := $quantities }}
    {{- $_ := set $resources $kind (set (dig $kind (dict) $resources) $name (toString $quantity)) }}
  {{- end }}
{{- end }}
{{- if $resources }}{{ toJson $resources }}{{ end }}
{{- end }}

{{/* Takes a map of settings. Flags go in the environment, so that `kubectl exec` sees them too. */}}
{{- define "sandbar.env" -}}
{{- range $name, $value := . }}
{{- if $value }}
- name: SANDBAR_{{ $name }}
  value: {{ quote $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Grants a role to a ServiceAccount. Takes name, account, root, and namespace unless it is a ClusterRole. */}}
{{- define "sandbar.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "sandbar.labels" .account | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ if not .namespace }}Cluster{{ end }}Role
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: sandbar-{{ .account }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}
