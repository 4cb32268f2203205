# Kata Containers on OpenShift workers labelled sandbox=true, layered with rpm-ostree from the cluster's own extensions
# image. Each node is drained and rebooted once. Do not use it beside the sandboxed containers operator.
#
# Before a cluster upgrade, delete the pool and wait until it is gone. The layered packages keep their versions, and one
# that needs a library of the old base image stops the upgrade on a drained node. Afterwards, apply this file again.
apiVersion: sandbar.dev/v1alpha1
kind: SandboxExtension
metadata:
  name: kata
spec:
  runtime: Kata
  install:
    rpmOstree:
      # As local RPMs, which the Machine Config Operator leaves in place. They bring no dependency along, so all that
      # the base image lacks is listed. This list is for x86-64.
      packages:
        - kata-containers
        - capstone
        - daxctl-libs
        - edk2-ovmf
        - ipxe-roms-qemu
        - libfdt
        - libpmem
        - libpng
        - librdmacm
        - ndctl-libs
        - pixman
        - qemu-img
        - qemu-kvm-common
        - qemu-kvm-core
        - seabios-bin
        - seavgabios-bin
        - virtiofsd
      # Each node pulls the image that its MachineConfig names, with the cluster's pull secret and mirrors.
      nodeExtensionsImage: true
  handlers:
    - name: kata
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxPool
metadata:
  name: kata
spec:
  nodeSelector:
    matchLabels:
      node-role.kubernetes.io/worker: ""
      sandbox: "true"
  extensions: [kata]
  rollout:
    # A drain and the reboot of a physical machine take their time.
    nodeDeadline: 1h
  disruption:
    drainTimeout: 30m
    # As the Machine Config Operator does. Control-plane nodes run guard pods with no owner.
    barePods: Evict
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: kata
  labels: {app.kubernetes.io/name: sandbar}
handler: kata
overhead:
  podFixed: {cpu: 250m, memory: 320Mi}
scheduling:
  nodeSelector:
    handler.sandbar.dev/kata: "true"
---
# The last two objects are for an install with kustomize. The chart sees OpenShift and needs neither.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: sandbar-agent
allowPrivilegedContainer: true
allowPrivilegeEscalation: true
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
readOnlyRootFilesystem: true
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [configMap, downwardAPI, emptyDir, hostPath, persistentVolumeClaim, projected, secret]
users:
  - system:serviceaccount:sandbar-system:sandbar-agent
---
# install.yaml gives the controller a fixed user, which the default constraints refuse.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandbar-controller-nonroot
  namespace: sandbar-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:openshift:scc:nonroot-v2"}
subjects:
  - {kind: ServiceAccount, name: sandbar-controller, namespace: sandbar-system}
