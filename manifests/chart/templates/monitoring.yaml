{{- with .Values.monitoring.podMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: sandbar
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- merge (include "sandbar.labels" "monitoring" | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sandbar
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [agent, controller]}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .interval }}
      # The alerts and the dashboard rely on these two labels.
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: sandbar-$1
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
    {{- if $.Values.monitoring.runtimeMetrics }}
    - port: metrics
      path: /metrics/runtime
      interval: {{ .interval }}
      relabelings:
        - action: keep
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          regex: agent
        - action: replace
          targetLabel: job
          replacement: sandbar-runtimes
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
    {{- end }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.rules }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sandbar
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- merge (include "sandbar.labels" "monitoring" | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
spec:
  {{- $.Files.Get "monitoring/rules.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sandbar-dashboard
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- merge (include "sandbar.labels" "monitoring" | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
data:
  sandbar.json: {{ $.Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
{{- end }}
