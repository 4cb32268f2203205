apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
configurations:
  - image-fields.yaml
# To install your own build, set newName and newTag, here or in an overlay.
images:
  - name: localhost/sandbar
    newName: localhost/sandbar
    newTag: dev
