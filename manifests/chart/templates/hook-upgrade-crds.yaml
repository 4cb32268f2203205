{{- /* Helm never upgrades what is in crds/. This does, when the cluster's differ from the chart's. */}}
{{- if .Values.hooks.upgradeCRDs }}
{{- $crds := list }}
{{- $names := list }}
{{- $stale := false }}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
  {{- $crd := $.Files.Get $path | fromYaml }}
  {{- $crds = append $crds $crd }}
  {{- $names = append $names $crd.metadata.name }}
  {{- with lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
    {{- /* The API server fills in listKind. */}}
    {{- $live := list .spec.versions (omit .spec.names "listKind") }}
    {{- $stale = or $stale (ne (toJson $live) (toJson (list $crd.spec.versions $crd.spec.names))) }}
  {{- else }}
    {{- $stale = or $stale $.Release.IsUpgrade }}
  {{- end }}
{{- end }}

{{- if $stale }}
{{- $hook := dict "root" . "name" "upgrade-crds" "events" "pre-install,pre-upgrade" "configMap" "sandbar-upgrade-crds"
  "args" (list "/etc/sandbar/hook/crds.json")
  "rules" (list (dict "apiGroups" (list "apiextensions.k8s.io") "resources" (list "customresourcedefinitions")
    "resourceNames" $names "verbs" (list "get" "create" "patch"))) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $hook.configMap }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "sandbar.hookMetadata" $hook | nindent 2 }}
data:
  crds.json: {{ toJson $crds | quote }}
---
{{ include "sandbar.hook" $hook }}
{{- end }}
{{- end }}
