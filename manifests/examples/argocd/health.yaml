# Makes Argo CD wait for a rollout, and show why one has failed. Merge it into Argo CD's settings:
#
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file health.yaml
#
# Keep an extension and its RuntimeClasses in one sync wave: it is not healthy without them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.sandbar.dev_SandboxPool: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for sandbar's controller"}
    end
    local holds, message = {}, {}
    for _, condition in ipairs(status.conditions or {}) do
      holds[condition.type] = condition.status == "True"
      message[condition.type] = condition.message
    end
    if holds.Ready then
      return {status = "Healthy", message = message.Ready}
    elseif holds.Degraded then
      return {status = "Degraded", message = message.Degraded}
    elseif holds.Stalled then
      return {status = "Degraded", message = message.Stalled}
    elseif obj.spec.rollout ~= nil and obj.spec.rollout.paused then
      return {status = "Suspended", message = message.Ready}
    end
    return {status = "Progressing", message = message.Ready}
  resource.customizations.health.sandbar.dev_SandboxExtension: |
    local status = obj.status or {}
    if status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(status.conditions or {}) do
        if condition.type == "Ready" then
          if condition.status == "True" then
            return {status = "Healthy", message = condition.message}
          elseif condition.reason == "RuntimeClassNotFound" then
            -- The same sync may be about to create it.
            return {status = "Progressing", message = condition.message}
          end
          return {status = "Degraded", message = condition.message}
        end
      end
    end
    return {status = "Progressing", message = "Waiting for sandbar's controller"}
