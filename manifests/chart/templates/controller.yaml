{{- $controller := .Values.controller }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sandbar-controller
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "sandbar.labels" "controller" | nindent 4 }}
spec:
  replicas: {{ $controller.replicas }}
  selector:
    matchLabels:
      {{- include "sandbar.labels" "controller" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "sandbar.labels" "controller" | fromYaml) $controller.podLabels | toYaml | nindent 8 }}
      {{- with $controller.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: sandbar-controller
      {{- include "sandbar.placement" (list . $controller) | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "sandbar.labels" "controller" | nindent 14 }}
      containers:
        - name: controller
          image: {{ include "sandbar.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/sandbar-controller]
          env:
            - name: SANDBAR_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: SANDBAR_IDENTITY
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- include "sandbar.env" (dict "LOG_FORMAT" .Values.logs.format "LOG_LEVEL" .Values.logs.level) | trim | nindent 12 }}
            {{- with $controller.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- include "sandbar.health" . | nindent 10 }}
          resources:
            {{- toYaml $controller.resources | nindent 12 }}
          securityContext:
            {{- include "sandbar.unprivileged" . | nindent 12 }}
{{- if gt (int $controller.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sandbar-controller
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "sandbar.labels" "controller" | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sandbar.labels" "controller" | nindent 6 }}
{{- end }}
