# Values for kata-deploy's chart from when its settings were environment variables.
image:
  reference: quay.io/kata-containers/kata-deploy
  tag: 3.19.1
tolerations:
- operator: Exists
nodeSelector: {pool: metal}
env:
  debug: "false"
  shims: "qemu clh qemu-tdx"
  createRuntimeClasses: "true"
  allowedHypervisorAnnotations: "clh:kernel_params"
  snapshotterHandlerMapping: "clh:nydus,qemu-tdx:nydus"
  installationPrefix: /srv
  multiInstallSuffix: ci
