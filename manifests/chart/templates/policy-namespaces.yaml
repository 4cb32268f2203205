{{- /* A namespace with the label sandbar.dev/runtime-class gets that class for every new pod, or no pod. */}}
{{- define "sandbar.demandingNamespaces" -}}
matchConstraints:
  namespaceSelector:
    matchExpressions:
      - {key: sandbar.dev/runtime-class, operator: Exists}
      # The agent must not need the sandbox that it installs, and its probes try every class.
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: [{{ quote .Release.Namespace }}, {{ quote .Values.probes.namespace }}]
  # A pod's class cannot change later.
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
variables:
  - name: class
    expression: namespaceObject.metadata.labels['sandbar.dev/runtime-class']
{{- end }}

{{- if .Values.admissionPolicies.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sandbar-runtime-class
  labels:
    {{- include "sandbar.labels" "namespaces" | nindent 4 }}
spec:
  failurePolicy: Fail
  {{- include "sandbar.demandingNamespaces" . | nindent 2 }}
  validations:
    - expression: variables.class != ''
      messageExpression: >-
        'the label sandbar.dev/runtime-class of the namespace ' + request.namespace +
        ' is empty; give it the name of a RuntimeClass, or remove it'
      reason: Forbidden
    - expression: object.spec.?runtimeClassName.orValue('') == variables.class
      messageExpression: >-
        'the namespace ' + request.namespace + ' demands a sandbox; set spec.runtimeClassName to ' + variables.class
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sandbar-runtime-class
  labels:
    {{- include "sandbar.labels" "namespaces" | nindent 4 }}
spec:
  policyName: sandbar-runtime-class
  validationActions: [Deny]

{{- $served := "" }}
{{- range list "v1alpha1" "v1beta1" "v1" }}
  {{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}
    {{- $served = . }}
  {{- end }}
{{- end }}
{{- if $served }}
---
apiVersion: admissionregistration.k8s.io/{{ $served }}
kind: MutatingAdmissionPolicy
metadata:
  name: sandbar-runtime-class
  labels:
    {{- include "sandbar.labels" "namespaces" | nindent 4 }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  {{- include "sandbar.demandingNamespaces" . | nindent 2 }}
  # A pod that names another class has that one's overhead by now, so it is refused and not changed.
  matchConditions:
    - name: names-no-class
      expression: "!has(object.spec.runtimeClassName)"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.class == '' ? [] : [JSONPatch{op: 'add', path: '/spec/runtimeClassName', value: variables.class}]
---
apiVersion: admissionregistration.k8s.io/{{ $served }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: sandbar-runtime-class
  labels:
    {{- include "sandbar.labels" "namespaces" | nindent 4 }}
spec:
  policyName: sandbar-runtime-class
{{- end }}
{{- end }}
