# Makes kustomize's `images` reach the image of the probe pods, and the policy that admits them.
images:
  - kind: DaemonSet
    path: spec/template/metadata/annotations/sandbar.dev\/probe-image
  - kind: Namespace
    path: metadata/annotations/sandbar.dev\/probe-image
