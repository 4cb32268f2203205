{{- if .Values.admissionPolicies.enabled }}
{{ include "sandbar.policy" (dict "name" "probes" "root" .) }}
    # Any tag will do, so that agents still verify their nodes while the DaemonSet is being upgraded.
    - name: repository
      expression: >-
        namespaceObject.metadata.annotations['sandbar.dev/probe-image'].find('^([^/@]+/)*[^/:@]+')
    - name: probe
      expression: object.spec.containers[0]
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  validations:
    - expression: >-
        request.namespace == '{{ .Values.probes.namespace }}' && object.spec.?nodeName.orValue('') == variables.node
      messageExpression: "'an agent may create pods only in {{ .Values.probes.namespace }} on its own node, and this token is for ' + variables.node"
      reason: Forbidden
    - expression: >-
        size(object.spec.containers) == 1 && !has(object.spec.initContainers) &&
        variables.probe.image.find('^([^/@]+/)*[^/:@]+') == variables.repository
      messageExpression: "'a probe pod must have one container, of the image ' + variables.repository"
      reason: Forbidden
    - expression: >-
        variables.probe.?command.orValue([]) == ['/sandbar-agent', 'probe'] && !has(variables.probe.args) &&
        !has(variables.probe.lifecycle) && !has(variables.probe.startupProbe) &&
        !has(variables.probe.livenessProbe) && !has(variables.probe.readinessProbe)
      message: a probe pod must run `/sandbar-agent probe` and nothing else
      reason: Forbidden
    # A kubelet may read whatever a pod on its node refers to.
    - expression: >-
        !has(object.spec.volumes) && !has(object.spec.resourceClaims) && !has(variables.probe.envFrom) &&
        variables.probe.?env.orValue([]).all(e, !has(e.valueFrom)) &&
        !object.spec.?automountServiceAccountToken.orValue(true) &&
        !has(object.metadata.ownerReferences) && !has(object.metadata.finalizers)
      message: a probe pod may have no volume, token, Secret, ConfigMap, owner or finalizer
      reason: Forbidden
    # The scheduler would keep other pods away from a whole zone for it.
    - expression: "!object.spec.?affinity.?podAntiAffinity.hasValue()"
      message: a probe pod may have no anti-affinity
      reason: Forbidden
    # The namespace enforces the whole restricted profile. This holds where Pod Security is turned off.
    - expression: >-
        has(object.spec.runtimeClassName) && !object.spec.?hostNetwork.orValue(false) &&
        !object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false) &&
        !variables.probe.?securityContext.?privileged.orValue(false) &&
        !variables.probe.?securityContext.?capabilities.?add.hasValue()
      message: a probe pod must name a RuntimeClass and have no privileges
      reason: Forbidden
---
{{ include "sandbar.policy" (dict "name" "deletions" "root" .) }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
  validations:
    - expression: oldObject.spec.?nodeName.orValue('') == variables.node
      messageExpression: "'an agent may delete only the probe pods of its own node, and this token is for ' + variables.node"
      reason: Forbidden
{{- if .Values.admissionPolicies.evictions }}
---
{{- /* An Eviction names no node, so the policy takes each pod of the namespace as a parameter and picks the one meant. */}}
{{ include "sandbar.policy" (dict "name" "evictions" "root" .
  "paramRef" (dict "selector" dict "parameterNotFoundAction" "Allow")
  "match" (dict "name" "the-evicted-pod" "expression" "params.metadata.name == request.name")) }}
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  validations:
    - expression: params.spec.?nodeName.orValue('') == variables.node
      messageExpression: "'an agent may evict only the pods of its own node, and this token is for ' + variables.node"
      reason: Forbidden
{{- end }}
{{- end }}
