{{- range $name, $sandbox := .Values.sandboxes }}
{{- if $sandbox }}
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxExtension
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "sandbar.labels" "sandbox" | nindent 4 }}
spec:
  {{- toYaml $sandbox.extension | nindent 2 }}
{{- with $sandbox.pool }}
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxPool
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "sandbar.labels" "sandbox" | nindent 4 }}
spec:
  {{- if not (hasKey . "extensions") }}
  extensions: [{{ quote $name }}]
  {{- end }}
  {{- toYaml . | nindent 2 }}
{{- end }}

{{- /* Sandboxed pods must tolerate the taints of every pool that has this extension. */}}
{{- $tolerations := list }}
{{- range $poolName, $other := $.Values.sandboxes }}
  {{- $pool := (default dict $other).pool | default dict }}
  {{- if has $name (dig "extensions" (list $poolName) $pool) }}
    {{- range dig "nodeMetadata" "taints" list $pool }}
      {{- $tolerations = append $tolerations (dict "key" .key "operator" "Exists" "effect" .effect) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $classes := $sandbox.runtimeClasses | default dict }}
{{- $handlers := list }}
{{- range $sandbox.extension.handlers }}
{{- $handlers = append $handlers .name }}
{{- $class := get $classes .name | default dict }}
{{- if dig "create" true $class }}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: {{ $class.name | default (ternary "gvisor" .name (eq .name "runsc")) | quote }}
  labels:
    {{- merge (include "sandbar.labels" "sandbox" | fromYaml) ($class.labels | default dict) | toYaml | nindent 4 }}
  {{- with $class.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
handler: {{ quote .name }}
{{- /* What Kata's own RuntimeClasses reserve for the virtual machine. */}}
{{- $kata := dict "cpu" "250m" "memory" (ternary "130Mi" "320Mi" (regexMatch "clh|cloud-hypervisor|dragonball|-fc" .name)) }}
{{- with dig "overhead" (ternary $kata dict (eq $sandbox.extension.runtime "Kata")) $class }}
overhead:
  podFixed:
    {{- toYaml . | nindent 4 }}
{{- end }}
scheduling:
  nodeSelector:
    handler.sandbar.dev/{{ .name }}: "true"
  {{- with concat $tolerations ($class.tolerations | default list) | uniq }}
  tolerations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}

{{- range $handler, $_ := $classes }}
  {{- if not (has $handler $handlers) }}
    {{- fail (printf "sandboxes.%s.runtimeClasses.%s names no handler; use one of: %s" $name $handler (join ", " $handlers)) }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
