{{- /* Only agents can clean their hosts, so this must be over before Helm deletes them. */}}
{{- if .Values.hooks.disableNodes }}
{{ include "sandbar.hook" (dict "root" . "name" "disable-nodes" "events" "pre-delete"
  "args" (list "--timeout" .Values.hooks.uninstallTimeout "--probe-namespace" .Values.probes.namespace)
  "rules" (list
    (dict "apiGroups" (list "sandbar.dev") "resources" (list "sandboxpools") "verbs" (list "list" "delete"))
    (dict "apiGroups" (list "sandbar.dev") "resources" (list "sandboxnodes") "verbs" (list "list"))
    (dict "apiGroups" (list "") "resources" (list "nodes" "pods") "verbs" (list "list"))
    (dict "apiGroups" (list "policy") "resources" (list "poddisruptionbudgets") "verbs" (list "list"))
    (dict "apiGroups" (list "node.k8s.io") "resources" (list "runtimeclasses") "verbs" (list "list")))) }}
{{- end }}
