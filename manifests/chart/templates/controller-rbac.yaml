apiVersion: v1
kind: ServiceAccount
metadata:
  name: sandbar-controller
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "sandbar.labels" "controller" | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandbar-controller
  labels:
    {{- include "sandbar.labels" "controller" | nindent 4 }}
rules:
  - apiGroups: [sandbar.dev]
    resources: [sandboxextensions, sandboxpools, sandboxnodes]
    verbs: [get, list, watch]
  - apiGroups: [sandbar.dev]
    resources: [sandboxnodes]
    verbs: [create, update, patch, delete]
  # For the finalizer.
  - apiGroups: [sandbar.dev]
    resources: [sandboxpools]
    verbs: [patch]
  - apiGroups: [sandbar.dev]
    resources: [sandboxextensions/status, sandboxpools/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
---
{{ include "sandbar.binding" (dict "name" "sandbar-controller" "account" "controller" "root" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandbar-controller
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "sandbar.labels" "controller" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  # The pools' history.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [create, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch]
---
{{ include "sandbar.binding" (dict "name" "sandbar-controller" "account" "controller" "namespace" .Release.Namespace "root" .) }}
