{{/*
The start of a policy on agents' writes: its binding, its name, and the `node` of the request's token.
The caller goes on with more variables, then the rest of the spec. Takes name, root, and optionally paramRef and match.
*/}}
{{- define "sandbar.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sandbar-agent-{{ .name }}
  labels:
    {{- include "sandbar.labels" "agent" | nindent 4 }}
spec:
  policyName: sandbar-agent-{{ .name }}
  validationActions: [Deny]
  {{- with .paramRef }}
  paramRef:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sandbar-agent-{{ .name }}
  labels:
    {{- include "sandbar.labels" "agent" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .root.Release.Namespace }}:sandbar-agent'
    {{- with .match }}
    - {{ toYaml . | indent 6 | trim }}
    {{- end }}
  variables:
    # No object has this stand-in's name, so a token that is bound to no node can write nothing.
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
{{- end }}
