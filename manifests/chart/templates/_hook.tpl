{{/*
A hook's Job, with an account that lasts only as long as it runs.
Takes root, name, events, rules, args, and optionally the name of a configMap to mount at /etc/sandbar/hook.
*/}}
{{- define "sandbar.hook" -}}
{{- $name := printf "sandbar-%s" .name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .root.Release.Namespace }}
  {{- include "sandbar.hookMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  {{- include "sandbar.hookMetadata" . | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  {{- include "sandbar.hookMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .root.Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ quote .root.Release.Namespace }}
  {{- include "sandbar.hookMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-output-log-policy: hook-failed
spec:
  # A failed Job stays this long, for its log.
  ttlSecondsAfterFinished: 3600
  backoffLimit: 3
  podFailurePolicy:
    rules:
      # Disabling a node may drain the very one that this runs on.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      - action: FailJob
        onExitCodes: {operator: In, values: [1, 2]}
  template:
    metadata:
      labels:
        {{- merge (include "sandbar.labels" "hook" | fromYaml) .root.Values.controller.podLabels | toYaml | nindent 8 }}
      {{- with .root.Values.controller.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- /* On GKE a system priority class needs a quota, which a first install has not made yet. */}}
      {{- include "sandbar.placement" (list .root (omit .root.Values.controller "priorityClassName")) | nindent 6 }}
      containers:
        - name: hook
          image: {{ include "sandbar.image" .root | quote }}
          imagePullPolicy: {{ .root.Values.image.pullPolicy }}
          command: [/sandbar-controller, hook, {{ .name }}]
          args: {{ toJson .args }}
          {{- with .root.Values.controller.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .root.Values.controller.resources | nindent 12 }}
          securityContext:
            {{- include "sandbar.unprivileged" .root | nindent 12 }}
          {{- with .configMap }}
          volumeMounts:
            - {name: input, mountPath: /etc/sandbar/hook, readOnly: true}
      volumes:
        - name: input
          configMap: {name: {{ . }}}
          {{- end }}
{{- end }}

{{/* Ends with the annotations, so that the caller can add more. Takes events. */}}
{{- define "sandbar.hookMetadata" -}}
labels:
  {{- include "sandbar.labels" "hook" | nindent 2 }}
annotations:
  helm.sh/hook: {{ .events }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
