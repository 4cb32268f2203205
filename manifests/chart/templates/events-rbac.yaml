{{- range list "agent" "controller" }}
---
# Events about cluster-scoped objects belong in the default namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandbar-{{ . }}-events
  namespace: default
  labels:
    {{- include "sandbar.labels" . | nindent 4 }}
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
{{ include "sandbar.binding" (dict "name" (printf "sandbar-%s-events" .) "account" . "namespace" "default" "root" $) }}
{{- end }}
