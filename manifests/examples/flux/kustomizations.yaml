# sandbar under Flux. A Kustomization deletes all that it holds at once, and only a running agent can clean its node.
# So the pools have a Kustomization of their own. To uninstall, remove that one first and wait until it is gone.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: sandbar
  namespace: flux-system
spec:
  interval: 1h
  sourceRef: {kind: GitRepository, name: flux-system}
  # Yours: an overlay on sandbar's manifests/ that sets the image.
  path: ./sandbar/install
  prune: true
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: sandbar-pools
  namespace: flux-system
spec:
  interval: 1h
  dependsOn: [{name: sandbar}]
  sourceRef: {kind: GitRepository, name: flux-system}
  # Yours: pools, extensions and RuntimeClasses, such as ../gvisor.yaml.
  path: ./sandbar/pools
  prune: true
  wait: true
  # As long as a rollout, or the disabling of every node, may take.
  timeout: 30m
  deletionPolicy: WaitForTermination
