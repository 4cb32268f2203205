{{- /* By name, since entries may share a handler, as a canary pool and a stable one do. */}}
{{- $classes := dict }}
{{- /* By handler: its pods must tolerate the taints of every pool that has it. */}}
{{- $tolerations := dict }}
{{- $hasNFD := .Capabilities.APIVersions.Has "nfd.k8s-sigs.io/v1alpha1/NodeFeatureRule" }}
{{- $hasKeySlots := ternary .Values.keySlots $hasNFD (kindIs "bool" .Values.keySlots) }}

{{- range $name, $sandbox := .Values.sandboxes }}
{{- if $sandbox }}
  {{- $pool := $sandbox.pool | default dict }}
  {{- range $extension := dig "extensions" (list $name) $pool }}
    {{- range $handler := dig "extension" "handlers" list (get $.Values.sandboxes $extension | default dict) }}
      {{- range dig "nodeMetadata" "taints" list $pool }}
        {{- $toleration := dict "key" .key "operator" "Exists" "effect" .effect }}
        {{- $_ := set $tolerations $handler.name (append (dig $handler.name list $tolerations) $toleration) }}
      {{- end }}
    {{- end }}
  {{- end }}

  {{- $settings := $sandbox.runtimeClasses | default dict }}
  {{- $handlers := list }}
  {{- range $sandbox.extension.handlers }}
    {{- $handlers = append $handlers .name }}
    {{- $own := get $settings .name | default dict }}
    {{- if dig "create" true $own }}
      {{- $class := dict "name" (ternary "gvisor" .name (eq .name "runsc")) "handler" .name }}
      {{- if eq $sandbox.extension.runtime "Kata" }}
        {{- $_ := set $class "overhead" (include "sandbar.kataOverhead" (list . $hasKeySlots) | fromYaml) }}
      {{- else if eq $sandbox.extension.runtime "GVisor" }}
        {{- /* What an idle sandbox takes, as measured in docs/performance.md. */}}
        {{- $_ := set $class "overhead" (dict "memory" "32Mi") }}
      {{- end }}
      {{- range $key, $value := omit $own "create" }}{{ $_ := set $class $key $value }}{{ end }}
      {{- if not (deepEqual $class (dig $class.name $class $classes)) }}
        {{- fail (printf "sandboxes.%s.runtimeClasses.%s: another handler makes a different RuntimeClass named %s; give this one another name, or set create: false" $name .name $class.name) }}
      {{- end }}
      {{- $_ := set $classes $class.name $class }}
    {{- end }}
  {{- end }}
  {{- range $handler, $_ := $settings }}
    {{- if not (has $handler $handlers) }}
      {{- fail (printf "sandboxes.%s.runtimeClasses.%s names no handler; use one of: %s" $name $handler (join ", " $handlers)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{- range $classes }}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: {{ quote .name }}
  labels:
    {{- merge (include "sandbar.labels" "sandbox" | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
handler: {{ quote .handler }}
{{- with .overhead }}
overhead:
  podFixed:
    {{- toYaml . | nindent 4 }}
{{- end }}
scheduling:
  nodeSelector:
    {{ printf "handler.sandbar.dev/%s" .handler | quote }}: "true"
  {{- with concat (dig .handler list $tolerations) (.tolerations | default list) | uniq }}
  tolerations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- if and $hasKeySlots (regexMatch `sev-snp\.amd\.com/esids|tdx\.intel\.com/keys` (toJson $classes)) }}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: sandbar-key-slots
  labels:
    {{- include "sandbar.labels" "sandbox" | nindent 4 }}
spec:
  rules:
    - name: sev-snp.amd.com/esids
      matchFeatures: [{feature: cpu.security, matchExpressions: {sev.snp.enabled: {op: Exists}}}]
      extendedResources: {sev-snp.amd.com/esids: "@cpu.security.sev.encrypted_state_ids"}
    - name: tdx.intel.com/keys
      matchFeatures: [{feature: cpu.security, matchExpressions: {tdx.enabled: {op: Exists}}}]
      extendedResources: {tdx.intel.com/keys: "@cpu.security.tdx.total_keys"}
{{- end }}
