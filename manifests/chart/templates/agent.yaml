{{- $agent := .Values.agent }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: sandbar-agent
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "sandbar.labels" "agent" | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "sandbar.labels" "agent" | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ $agent.maxUnavailable }}
  template:
    metadata:
      labels:
        {{- merge (include "sandbar.labels" "agent" | fromYaml) $agent.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* An annotation, because kustomize can rewrite an image there and not in an environment variable. */}}
        {{- merge (dict "sandbar.dev/probe-image" (include "sandbar.image" .)) $agent.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: sandbar-agent
      {{- include "sandbar.placement" (list . $agent) | nindent 6 }}
      containers:
        - name: agent
          image: {{ include "sandbar.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/sandbar-agent]
          env:
            - name: SANDBAR_NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: SANDBAR_PROBE_IMAGE
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['sandbar.dev/probe-image']"}
            # Or glibc keeps the buffers of the last download for as long as the agent runs. Its heap shrinks only from
            # the end, so buffers stay out of it, and no cache may hold a freed piece there.
            {{- $malloc := list "arena_max=1" "trim_threshold=65536" "top_pad=0" "mmap_threshold=32768" "tcache_count=0" "mxfast=0" }}
            - name: GLIBC_TUNABLES
              value: {{ range $malloc }}glibc.malloc.{{ . }}:{{ end }}glibc.pthread.stack_cache_size=0
            {{- include "sandbar.env" (dict
              "LOG_FORMAT" .Values.logs.format
              "LOG_LEVEL" .Values.logs.level
              "PROBE_NAMESPACE" .Values.probes.namespace
              "PROBE_TIMEOUT" .Values.probes.timeout
              "PROBE_PULL_SECRETS" (join "," (.Values.probes.pullSecrets | default .Values.image.pullSecrets))
              "PROBE_RESOURCES" (include "sandbar.probeResources" .)
              "POD_METRICS" .Values.monitoring.podMetrics
              "RUNTIME_METRICS" .Values.monitoring.runtimeMetrics
              "GUARD_TIMEOUT" $agent.guardTimeout
              "INSTALL_DIR" $agent.installDir
              "RUNTIME_SOCKET" $agent.runtime.socket
              "RUNTIME_UNIT" $agent.runtime.unit
              "RUNTIME_CONFIG" $agent.runtime.config
              "HTTP_PROXY" $agent.proxy.http
              "HTTPS_PROXY" $agent.proxy.https
              "NO_PROXY" $agent.proxy.noProxy
              "CA_BUNDLE" (and $agent.caBundle.configMap "/etc/sandbar/ca-bundle/ca.crt")
              "PULL_SECRETS" (and $agent.pullSecrets "/etc/sandbar/pull-secrets")
            ) | trim | nindent 12 }}
            {{- with $agent.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- include "sandbar.health" . | nindent 10 }}
          resources:
            {{- toYaml $agent.resources | nindent 12 }}
          securityContext:
            # It opens /dev/kvm and loop devices, and enters the host's mount namespace.
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: host
              mountPath: /host
              mountPropagation: HostToContainer
            {{- if $agent.caBundle.configMap }}
            - name: ca-bundle
              mountPath: /etc/sandbar/ca-bundle
              readOnly: true
            {{- end }}
            {{- range $index, $_ := $agent.pullSecrets }}
            - name: pull-secret-{{ $index }}
              mountPath: /etc/sandbar/pull-secrets/{{ $index }}
              readOnly: true
            {{- end }}
      volumes:
        - name: host
          hostPath: {path: /, type: Directory}
        {{- /* Optional, so that a missing one fails a download instead of stopping every agent. */}}
        {{- with $agent.caBundle.configMap }}
        - name: ca-bundle
          configMap:
            name: {{ quote . }}
            optional: true
            items:
              - {key: {{ quote $agent.caBundle.key }}, path: ca.crt}
        {{- end }}
        {{- range $index, $name := $agent.pullSecrets }}
        - name: pull-secret-{{ $index }}
          secret:
            secretName: {{ quote $name }}
            optional: true
        {{- end }}
