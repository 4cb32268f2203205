# sandbar's chart under Argo CD, with health.yaml beside it.
#
# Only a running agent can clean its node, and Argo CD runs the chart's pre-delete hook only from 3.3 on, and never for
# a prune. It deletes the last sync wave first, so the chart puts its pools in wave 1. Give pools of your own the same:
#
#   metadata: {annotations: {argocd.argoproj.io/sync-wave: "1"}}
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: sandbar
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io]
  annotations:
    # The API server fills in defaults inside lists. A diff that does not ask it stays OutOfSync for ever.
    argocd.argoproj.io/compare-options: ServerSideDiff=true
spec:
  project: default
  source:
    repoURL: https://git.example/sandbar.git
    targetRevision: main
    path: manifests/chart
    helm:
      valueFiles: [../examples/helm/gvisor-values.yaml]
      valuesObject:
        image: {repository: registry.example/sandbar, tag: 0.1.0}
  destination:
    server: https://kubernetes.default.svc
    namespace: sandbar-system
  syncPolicy:
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
