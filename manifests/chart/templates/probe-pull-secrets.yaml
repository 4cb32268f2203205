{{- /* A probe runs the agent's image, but a pod can use only the Secrets of its own namespace. */}}
{{- if not .Values.probes.pullSecrets }}
{{- range $name := uniq .Values.image.pullSecrets }}
{{- with lookup "v1" "Secret" $.Release.Namespace $name }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $.Values.probes.namespace }}
  labels:
    {{- include "sandbar.labels" "probe" | nindent 4 }}
type: {{ quote .type }}
data: {{ toJson .data }}
{{- else }}
{{- $remedy := printf "set probes.pullSecrets={%s} and have that Secret made in the namespace %s too" $name $.Values.probes.namespace }}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
{{- fail (printf "image.pullSecrets: there is no Secret %s/%s to copy for the probe pods. Create it first, or %s" $.Release.Namespace $name $remedy) }}
{{- /* An older kubelet lets any pod reuse an image that is on its node. */}}
{{- else if semverCompare ">=1.35.0-0" $.Capabilities.KubeVersion.Version }}
{{- fail (printf "image.pullSecrets: probe pods need the Secret %s too, and a chart that is rendered with no cluster cannot copy it. To do so yourself, %s" $name $remedy) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
