{{- if .Values.admissionPolicies.enabled }}
{{ include "sandbar.policy" (dict "name" "node" "root" .) }}
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: oldLabels
      expression: oldObject.metadata.?labels.orValue({})
    - name: protectedChanges
      expression: >-
        (variables.labels.filter(k, !(k in variables.oldLabels) || variables.oldLabels[k] != variables.labels[k]) +
        variables.oldLabels.filter(k, !(k in variables.labels))).filter(k,
        k.matches(r'^(.*\.)?(kubernetes|k8s)\.io/') && !k.matches(r'^(node-role|(.*\.)?node)\.kubernetes\.io/') ||
        k.matches(r'^node-role\.kubernetes\.io/(control-plane|master|etcd)$'))
    - name: taints
      expression: object.spec.?taints.orValue([]).map(t, t.key + '=' + t.?value.orValue('') + ':' + t.effect)
    - name: oldTaints
      expression: oldObject.spec.?taints.orValue([]).map(t, t.key + '=' + t.?value.orValue('') + ':' + t.effect)
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  validations:
    - expression: request.name == variables.node
      messageExpression: "'an agent may change only its own Node, and this token is for ' + variables.node"
      reason: Forbidden
    - expression: >-
        {{- range list "spec.?podCIDR" "spec.?podCIDRs" "spec.?providerID" "spec.?externalID" "spec.?configSource" "metadata.?ownerReferences" }}
        object.{{ . }} == oldObject.{{ . }} &&
        {{- end }}
        object.metadata.?finalizers == oldObject.metadata.?finalizers
      message: an agent may change only its Node's labels, annotations, taints and cordon
      reason: Forbidden
    - expression: size(variables.protectedChanges) == 0
      messageExpression: "'an agent may not change the protected label ' + variables.protectedChanges[0]"
      reason: Forbidden
    - expression: variables.taints.all(t, t in variables.oldTaints || !t.endsWith(':NoExecute'))
      message: an agent may not add a NoExecute taint
      reason: Forbidden
    - expression: >-
        variables.oldTaints.all(t, t in variables.taints || !t.matches(
        r'^(node-role\.kubernetes\.io/(control-plane|master|etcd)=|(node|node\.cloudprovider|(.*\.)?node-restriction)\.kubernetes\.io/)'))
      message: an agent may not remove a taint that Kubernetes manages
      reason: Forbidden
---
{{ include "sandbar.policy" (dict "name" "status" "root" .) }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [sandbar.dev], apiVersions: ["*"], resources: [sandboxnodes, sandboxnodes/status], operations: ["*"]}
  validations:
    - expression: request.name == variables.node && request.?subResource.orValue('') == 'status'
      messageExpression: "'an agent may write only the status of its own SandboxNode, and this token is for ' + variables.node"
      reason: Forbidden
---
{{ include "sandbar.policy" (dict "name" "events" "root" .) }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [events.k8s.io], apiVersions: [v1], resources: [events], operations: [CREATE, UPDATE]}
  validations:
    - expression: >-
        object.regarding.kind in ['Node', 'SandboxNode'] && object.regarding.name == variables.node
      messageExpression: "'an agent may write Events only about its own node, and this token is for ' + variables.node"
      reason: Forbidden
{{- end }}
