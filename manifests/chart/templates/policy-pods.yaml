{{- if .Values.admissionPolicies.enabled }}
{{ include "sandbar.policy" (dict "name" "probes" "root" .) }}
    # Any tag will do, so that agents still verify their nodes while the DaemonSet is being upgraded.
    - name: repository
      expression: >-
        namespaceObject.metadata.annotations['sandbar.dev/probe-image'].find('^([^/@]+/)*[^/:@]+')
    # Every other pod is held to be a probe.
    - name: isCheck
      expression: object.metadata.?labels[?'app.kubernetes.io/component'].orValue('') == 'check'
    - name: probe
      expression: object.spec.containers[0]
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
    - name: volumes
      expression: object.spec.?volumes.orValue([])
    # A policy cannot ask whether any PodTemplate names an object, so the namespace lists what checks may use.
    - name: shared
      expression: >-
        namespaceObject.metadata.annotations[?'sandbar.dev/checks-may-use'].orValue('').findAll('[^,[:space:]]+')
    - name: unshared
      expression: >-
        (variables.volumes.filter(v, has(v.secret)).map(v, ['secret/' + v.secret.secretName]) +
        variables.volumes.filter(v, has(v.persistentVolumeClaim)).map(v, ['pvc/' + v.persistentVolumeClaim.claimName]) +
        variables.containers.map(c,
        c.?envFrom.orValue([]).filter(e, has(e.secretRef)).map(e, 'secret/' + e.secretRef.name) +
        c.?env.orValue([]).filter(e, e.?valueFrom.?secretKeyRef.hasValue()).map(e, 'secret/' + e.valueFrom.secretKeyRef.name))
        ).map(names, names.filter(name, !(name in variables.shared))).filter(names, size(names) > 0)
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  validations:
    - expression: >-
        request.namespace == '{{ .Values.probes.namespace }}' && object.spec.?nodeName.orValue('') == variables.node
      messageExpression: "'an agent may create pods only in {{ .Values.probes.namespace }} on its own node, and this token is for ' + variables.node"
      reason: Forbidden
    - expression: >-
        variables.isCheck || size(variables.containers) == 1 &&
        variables.probe.image.find('^([^/@]+/)*[^/:@]+') == variables.repository
      messageExpression: "'a probe pod must have one container, of the image ' + variables.repository"
      reason: Forbidden
    - expression: >-
        variables.isCheck ||
        variables.probe.?command.orValue([]) == ['/sandbar-agent', 'probe'] && !has(variables.probe.args) &&
        !has(variables.probe.lifecycle) && !has(variables.probe.startupProbe) &&
        !has(variables.probe.livenessProbe) && !has(variables.probe.readinessProbe)
      message: a probe pod must run `/sandbar-agent probe` and nothing else
      reason: Forbidden
    # A kubelet may read whatever a pod on its node refers to.
    - expression: >-
        variables.isCheck || size(variables.volumes) == 0 && !has(variables.probe.envFrom) &&
        variables.probe.?env.orValue([]).all(e, !has(e.valueFrom))
      message: a probe pod may have no volume, token, Secret or ConfigMap
      reason: Forbidden
    - expression: >-
        !object.spec.?automountServiceAccountToken.orValue(true) &&
        object.spec.?serviceAccountName.orValue('default') == 'default' && !has(object.spec.resourceClaims) &&
        !has(object.metadata.ownerReferences) && !has(object.metadata.finalizers)
      message: an agent's pod may have no token, service account, resource claim, owner or finalizer
      reason: Forbidden
    # The other kinds can mint a token, or bind to a volume that is someone else's.
    - expression: >-
        variables.volumes.all(v,
        has(v.emptyDir) || has(v.configMap) || has(v.downwardAPI) || has(v.secret) || has(v.persistentVolumeClaim))
      message: a check's volumes must be emptyDir, configMap, downwardAPI, secret or persistentVolumeClaim
      reason: Forbidden
    - expression: size(variables.unshared) == 0
      messageExpression: >-
        'to let checks on every node use ' + variables.unshared[0][0] +
        ', list it in the annotation sandbar.dev/checks-may-use of the namespace {{ .Values.probes.namespace }}'
      reason: Forbidden
    - expression: "!variables.isCheck || has(object.spec.runtimeClassName)"
      message: a check pod must name a RuntimeClass
      reason: Forbidden
    # The scheduler would keep other pods away from a whole zone for it.
    - expression: "!object.spec.?affinity.?podAntiAffinity.hasValue()"
      message: an agent's pod may have no anti-affinity
      reason: Forbidden
    # The namespace enforces the whole restricted profile. This holds where Pod Security is turned off.
    - expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) &&
        !object.spec.?hostIPC.orValue(false) && variables.containers.all(c,
        !c.?securityContext.?privileged.orValue(false) &&
        c.?securityContext.?capabilities.?add.orValue([]).all(added, added == 'NET_BIND_SERVICE'))
      message: an agent's pod may have no privileges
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
