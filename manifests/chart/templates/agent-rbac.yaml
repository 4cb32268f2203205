apiVersion: v1
kind: ServiceAccount
metadata:
  name: sandbar-agent
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "sandbar.labels" "agent" | nindent 4 }}
---
# RBAC cannot say "its own node". The admission policies do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandbar-agent
  labels:
    {{- include "sandbar.labels" "agent" | nindent 4 }}
rules:
  - apiGroups: [sandbar.dev]
    resources: [sandboxnodes]
    verbs: [get, list, watch]
  - apiGroups: [sandbar.dev]
    resources: [sandboxnodes/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
{{ include "sandbar.binding" (dict "name" "sandbar-agent" "account" "agent" "root" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandbar-agent-probes
  namespace: {{ quote .Values.probes.namespace }}
  labels:
    {{- include "sandbar.labels" "agent" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete]
  # Only the kubelet's Events say why a sandbox does not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # A check may be described by a PodTemplate, and the end of its output goes into a failure.
  - apiGroups: [""]
    resources: [podtemplates, pods/log]
    verbs: [get]
---
{{ include "sandbar.binding" (dict "name" "sandbar-agent-probes" "account" "agent" "namespace" .Values.probes.namespace "root" .) }}
