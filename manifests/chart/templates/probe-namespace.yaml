{{- if has .Values.probes.namespace (list .Release.Namespace "default" "kube-system") }}
{{- fail "probes.namespace must be a namespace of its own, since agents may create and delete pods there" }}
{{- end }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote .Values.probes.namespace }}
  labels:
    {{- include "sandbar.labels" "probe" | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    # The admission policy lets agents run this image's repository here, and no other.
    sandbar.dev/probe-image: {{ include "sandbar.image" . | quote }}
    {{- if include "sandbar.openshift" . }}
    openshift.io/node-selector: ""
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sandbar-probes
  namespace: {{ quote .Values.probes.namespace }}
  labels:
    {{- include "sandbar.labels" "probe" | nindent 4 }}
spec:
  # A probe needs no network. A check may be there to try it.
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sandbar-checks
  namespace: {{ quote .Values.probes.namespace }}
  labels:
    {{- include "sandbar.labels" "probe" | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: check
  policyTypes: [Egress]
  egress: [{}]
