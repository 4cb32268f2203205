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
  annotations:
    # Argo CD deletes the last wave first, so the agents are still there to clean their nodes.
    argocd.argoproj.io/sync-wave: "1"
spec:
  {{- if not (hasKey . "extensions") }}
  extensions: [{{ quote $name }}]
  {{- end }}
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
