# Made by `make generate` from controller/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: sandbar
  name: sandboxnodes.sandbar.dev
spec:
  group: sandbar.dev
  names:
    categories:
    - sandbar
    kind: SandboxNode
    plural: sandboxnodes
    shortNames:
    - sbn
    singular: sandboxnode
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pool
      name: Pool
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.desired.configVersion
      name: Desired
      type: string
    - jsonPath: .status.configVersion.current
      name: Current
      type: string
    - jsonPath: .status.conditions[?(@.type=="Updated")].status
      name: Updated
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].reason
      name: Progress
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.next.configVersion
      name: Next
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpdatePrepared")].status
      name: UpdatePrepared
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpdateExecuted")].status
      name: UpdateExecuted
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Cordoned")].status
      name: Cordoned
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drained")].status
      name: Drained
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="AppliedFilesAndOS")].status
      name: AppliedFilesAndOS
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="RebootedNode")].status
      name: RebootedNode
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpdatePostActionComplete")].status
      name: UpdatePostActionComplete
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Resumed")].status
      name: Resumed
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Uncordoned")].status
      name: Uncordoned
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpdateComplete")].status
      name: UpdateComplete
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One node's orders and its agent's report. sandbar creates these; do not edit
          them.
        properties:
          spec:
            description: >-
              One node's orders and its agent's report. sandbar creates these; do not edit
              them.
            properties:
              desired:
                description: >-
                  What the node must be now. Absent until it is first picked, and absent means
                  hands off.
                properties:
                  configVersion:
                    description: A hash of what shapes the host, or `none` when disabled.
                    maxLength: 128
                    type: string
                  extensions:
                    description: The extensions, with defaults resolved.
                    items:
                      description: A SandboxExtension with its defaults resolved.
                      properties:
                        handlers:
                          description: As in the SandboxExtension, with the defaults that do not depend on the node.
                          items:
                            description: A handler that a RuntimeClass can name.
                            properties:
                              baseConfig:
                                description: "A shipped config file to start from: a path inside the payload, or an absolute one."
                                maxLength: 1024
                                type: string
                              config:
                                description: >-
                                  TOML to lay over `baseConfig`. For Kata, a hypervisor's `extra_kernel_params`
                                  is added to its `kernel_params`.
                                maxLength: 65536
                                type: string
                              guestPull:
                                description: "For Kata: the guest pulls a container's image itself, with no snapshotter."
                                type: boolean
                              name:
                                description: The handler's identity, across versions and extensions.
                                maxLength: 63
                                type: string
                              ociRuntime:
                                description: "For `Custom`, in place of `shim`: a plain OCI runtime such as crun, inside the payload or absolute."
                                maxLength: 255
                                type: string
                              options:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                description: >-
                                  Further settings for the handler's entry in the container runtime's config,
                                  such as `SystemdCgroup` or `base_runtime_spec` for containerd, and `monitor_path`
                                  for CRI-O.
                                maxProperties: 64
                                type: object
                              podAnnotations:
                                description: >-
                                  Patterns of pod annotations to pass to the shim. For Kata it defaults to
                                  `sandbar.dev/enabled-in-config`, which stands for the `enable_annotations` of the
                                  handler's config.
                                items:
                                  maxLength: 317
                                  type: string
                                maxItems: 64
                                type: array
                              requires:
                                description: >-
                                  What a node needs for this handler, added to the extension's needs and to those
                                  that follow from its name.
                                properties:
                                  arch:
                                    description: Architectures, as in `kubernetes.io/arch`, of which the node must have one.
                                    items:
                                      maxLength: 63
                                      type: string
                                    maxItems: 8
                                    type: array
                                  cpuFlags:
                                    description: Flags in `/proc/cpuinfo`. `a|b` asks for either.
                                    items:
                                      maxLength: 128
                                      type: string
                                    maxItems: 64
                                    type: array
                                  defaults:
                                    description: >-
                                      Set to false to leave out the needs that follow from the runtime and from
                                      handlers' names and configs.
                                    type: boolean
                                  devices:
                                    description: Device files that must open, such as `/dev/kvm`.
                                    items:
                                      maxLength: 255
                                      type: string
                                    maxItems: 64
                                    type: array
                                  files:
                                    description: Files that must exist on the node.
                                    items:
                                      description: A file or a directory on the node.
                                      properties:
                                        contains:
                                          description: Text that its first 64 KiB must hold. `a|b` asks for either.
                                          maxLength: 255
                                          type: string
                                        path:
                                          description: An absolute path. With `*` or `?` in it, one match is enough.
                                          maxLength: 255
                                          type: string
                                      required:
                                      - path
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    maxItems: 16
                                    type: array
                                  kernelModules:
                                    description: Kernel modules, which are loaded now and at each boot.
                                    items:
                                      maxLength: 63
                                      type: string
                                    maxItems: 64
                                    type: array
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              shim:
                                description: "The containerd shim: a path inside the payload, or an absolute one. `Custom` needs this or `ociRuntime`. For Kata the agent finds it from the handler's name and the release's layout."
                                maxLength: 255
                                type: string
                              snapshotter:
                                description: >-
                                  One of the extension's `snapshotters`, or else one that containerd has on the
                                  node already.
                                maxLength: 63
                                type: string
                              type:
                                description: containerd's `runtime_type`. Defaults from the runtime, or from the shim's name.
                                maxLength: 512
                                type: string
                              verify:
                                description: "How it is proven before the node opens. `Sandbox`: a probe pod sees another kernel. `Pod`: it runs under this handler's program, on any kernel. `Handler`: the container runtime lists it. Defaults to `Sandbox`, but to `Handler` for `kata-remote`, where each pod is a machine to pay for."
                                enum:
                                - Handler
                                - Pod
                                - Sandbox
                                type: string
                              verifyPeriodically:
                                description: >-
                                  Whether it is also probed and checked at the pool's interval. Defaults to true,
                                  but to false for `kata-remote`.
                                type: boolean
                            required:
                            - name
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 32
                          type: array
                        install:
                          description: As in the SandboxExtension.
                          properties:
                            archive:
                              description: Unpack tar archives or OCI images into sandbar's own directory.
                              properties:
                                sources:
                                  description: All that match a node are layered in order. A node that none matches fails.
                                  items:
                                    description: One download. Set `url` and `digest`, or `image`.
                                    properties:
                                      arch:
                                        description: Only for nodes of this architecture, as in `kubernetes.io/arch`.
                                        maxLength: 63
                                        type: string
                                      digest:
                                        description: "`sha256:` or `sha512:` and the hex digest of what `url` serves."
                                        maxLength: 256
                                        type: string
                                      file:
                                        description: >-
                                          Store the download as one program of this name. Defaults to the end of `url`
                                          when it serves a program.
                                        maxLength: 255
                                        type: string
                                      image:
                                        description: An OCI image by digest, as `repository@sha256:...`.
                                        maxLength: 1024
                                        type: string
                                      osVersion:
                                        description: >-
                                          Only for nodes whose OS version (`OSTREE_VERSION` or `VERSION_ID` in
                                          os-release) starts with this.
                                        maxLength: 128
                                        type: string
                                      signature:
                                        description: Take it only if cosign signed it with this key.
                                        properties:
                                          publicKey:
                                            description: "The content of `cosign.pub`: an ECDSA P-256 key in PEM."
                                            maxLength: 1024
                                            type: string
                                          url:
                                            description: >-
                                              For a `url` source, the address of what `cosign sign-blob` wrote. An image's
                                              signature is in its registry.
                                            maxLength: 4096
                                            type: string
                                        required:
                                        - publicKey
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      url:
                                        description: >-
                                          An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip,
                                          zstd, xz or bzip2), a single program, or a sysext image. A `file` path is on the
                                          node.
                                        maxLength: 4096
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  maxItems: 32
                                  type: array
                              required:
                              - sources
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            preinstalled:
                              description: "The files are in the node's image already: only register and verify."
                              type: object
                            rpmOstree:
                              description: Layer packages with rpm-ostree. This takes a reboot.
                              properties:
                                nodeExtensionsImage:
                                  description: "On OpenShift, in place of `sources`: take the RPMs from the extensions image of each node's `MachineConfig`."
                                  type: boolean
                                packages:
                                  description: >-
                                    Package names. With `sources`, also list each dependency that the base image
                                    lacks.
                                  items:
                                    maxLength: 255
                                    type: string
                                  maxItems: 128
                                  type: array
                                sources:
                                  description: >-
                                    An extensions image or archive that holds the RPMs. Without it the host's
                                    repositories are used.
                                  items:
                                    description: One download. Set `url` and `digest`, or `image`.
                                    properties:
                                      arch:
                                        description: Only for nodes of this architecture, as in `kubernetes.io/arch`.
                                        maxLength: 63
                                        type: string
                                      digest:
                                        description: "`sha256:` or `sha512:` and the hex digest of what `url` serves."
                                        maxLength: 256
                                        type: string
                                      file:
                                        description: >-
                                          Store the download as one program of this name. Defaults to the end of `url`
                                          when it serves a program.
                                        maxLength: 255
                                        type: string
                                      image:
                                        description: An OCI image by digest, as `repository@sha256:...`.
                                        maxLength: 1024
                                        type: string
                                      osVersion:
                                        description: >-
                                          Only for nodes whose OS version (`OSTREE_VERSION` or `VERSION_ID` in
                                          os-release) starts with this.
                                        maxLength: 128
                                        type: string
                                      signature:
                                        description: Take it only if cosign signed it with this key.
                                        properties:
                                          publicKey:
                                            description: "The content of `cosign.pub`: an ECDSA P-256 key in PEM."
                                            maxLength: 1024
                                            type: string
                                          url:
                                            description: >-
                                              For a `url` source, the address of what `cosign sign-blob` wrote. An image's
                                              signature is in its registry.
                                            maxLength: 4096
                                            type: string
                                        required:
                                        - publicKey
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      url:
                                        description: >-
                                          An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip,
                                          zstd, xz or bzip2), a single program, or a sysext image. A `file` path is on the
                                          node.
                                        maxLength: 4096
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  maxItems: 32
                                  type: array
                              required:
                              - packages
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            sysext:
                              description: "Merge a system extension with systemd-sysext: one disk image, or archives of its tree."
                              properties:
                                sources:
                                  description: All that match a node are layered in order. A node that none matches fails.
                                  items:
                                    description: One download. Set `url` and `digest`, or `image`.
                                    properties:
                                      arch:
                                        description: Only for nodes of this architecture, as in `kubernetes.io/arch`.
                                        maxLength: 63
                                        type: string
                                      digest:
                                        description: "`sha256:` or `sha512:` and the hex digest of what `url` serves."
                                        maxLength: 256
                                        type: string
                                      file:
                                        description: >-
                                          Store the download as one program of this name. Defaults to the end of `url`
                                          when it serves a program.
                                        maxLength: 255
                                        type: string
                                      image:
                                        description: An OCI image by digest, as `repository@sha256:...`.
                                        maxLength: 1024
                                        type: string
                                      osVersion:
                                        description: >-
                                          Only for nodes whose OS version (`OSTREE_VERSION` or `VERSION_ID` in
                                          os-release) starts with this.
                                        maxLength: 128
                                        type: string
                                      signature:
                                        description: Take it only if cosign signed it with this key.
                                        properties:
                                          publicKey:
                                            description: "The content of `cosign.pub`: an ECDSA P-256 key in PEM."
                                            maxLength: 1024
                                            type: string
                                          url:
                                            description: >-
                                              For a `url` source, the address of what `cosign sign-blob` wrote. An image's
                                              signature is in its registry.
                                            maxLength: 4096
                                            type: string
                                        required:
                                        - publicKey
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      url:
                                        description: >-
                                          An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip,
                                          zstd, xz or bzip2), a single program, or a sysext image. A `file` path is on the
                                          node.
                                        maxLength: 4096
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  maxItems: 32
                                  type: array
                              required:
                              - sources
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: The SandboxExtension's name.
                          maxLength: 253
                          type: string
                        requires:
                          description: The extension's needs together with its runtime's.
                          properties:
                            arch:
                              description: Architectures, of which the node must have one.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 8
                              type: array
                            cpuFlags:
                              description: Flags in `/proc/cpuinfo`.
                              items:
                                maxLength: 128
                                type: string
                              maxItems: 64
                              type: array
                            devices:
                              description: Device files that must open.
                              items:
                                maxLength: 255
                                type: string
                              maxItems: 64
                              type: array
                            files:
                              description: Files that must exist.
                              items:
                                description: A file or a directory on the node.
                                properties:
                                  contains:
                                    description: Text that its first 64 KiB must hold. `a|b` asks for either.
                                    maxLength: 255
                                    type: string
                                  path:
                                    description: An absolute path. With `*` or `?` in it, one match is enough.
                                    maxLength: 255
                                    type: string
                                required:
                                - path
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 16
                              type: array
                            kernelModules:
                              description: Kernel modules to load.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 64
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        runtime:
                          description: As in the SandboxExtension.
                          enum:
                          - Kata
                          - GVisor
                          - Custom
                          type: string
                        snapshotters:
                          description: As in the SandboxExtension.
                          items:
                            description: >-
                              A containerd snapshotter, set up on the nodes that have a handler which names
                              it.
                            properties:
                              config:
                                description: "TOML to lay over its settings: Nydus's own file, or the plugin's table in containerd's config."
                                maxLength: 16384
                                type: string
                              device:
                                description: "For `Devmapper`: the block device that becomes the thin pool. It must be blank, or hold a pool of sandbar's."
                                maxLength: 255
                                type: string
                              name:
                                description: >-
                                  What a handler's `snapshotter` calls it. Nydus keeps its data in
                                  `/var/lib/NAME`.
                                maxLength: 48
                                type: string
                              program:
                                description: "For `Nydus`: a path inside the payload, or an absolute one. By default `containerd-nydus-grpc` is looked for in the payload, and then on the node."
                                maxLength: 255
                                type: string
                              size:
                                description: >-
                                  The size of each container's file system, in `Mi` or `Gi`. Defaults to `1Gi`
                                  for `Blockfile`, which copies that much for each layer and container, and to `10Gi`
                                  for `Devmapper`.
                                maxLength: 16
                                type: string
                              type:
                                description: "`Nydus` is for guest pull, and runs as a systemd unit. The others are built into containerd."
                                enum:
                                - Nydus
                                - Erofs
                                - Blockfile
                                - Devmapper
                                type: string
                            required:
                            - name
                            - type
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 8
                          type: array
                        version:
                          description: As in the SandboxExtension.
                          maxLength: 128
                          type: string
                      required:
                      - handlers
                      - install
                      - name
                      - runtime
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 16
                    type: array
                  grant:
                    description: The leave for one attempt.
                    properties:
                      allows:
                        description: The most that the agent may do. For a costlier step it asks again.
                        enum:
                        - None
                        - RuntimeRestart
                        - Drain
                        - Reboot
                        type: string
                      at:
                        description: When it was given. `nodeDeadline` counts from here.
                        format: date-time
                        maxLength: 64
                        type: string
                      exempt:
                        description: "The grant takes no slot: the host already matched, or it is new and behind a startup taint."
                        type: boolean
                      id:
                        description: Grows with each grant to this node.
                        format: int64
                        type: integer
                      proven:
                        description: >-
                          Other nodes have proven the version, so a node that is too full for a probe pod
                          may take it.
                        type: boolean
                      retry:
                        description: The last `spec.retry` that it answers.
                        maxLength: 1024
                        type: string
                    required:
                    - allows
                    - at
                    - id
                    type: object
                  state:
                    description: Whether anything is installed.
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                required:
                - configVersion
                - grant
                - state
                type: object
              disruption:
                default: {}
                description: The pool's `disruption`.
                properties:
                  barePods:
                    default: Wait
                    description: "What a drain, or an eviction of outdated sandboxes, does with pods that no controller would create again: `Wait` until they end, or `Evict` them."
                    enum:
                    - Wait
                    - Evict
                    type: string
                  drainTimeout:
                    default: 10m
                    description: >-
                      How long evictions may take. After that the node is uncordoned and fails. Pods
                      are never forced.
                    maxLength: 32
                    type: string
                  outdatedGrace:
                    default: 0s
                    description: >-
                      How long outdated sandboxes may run on after their node's upgrade before they
                      are evicted.
                    maxLength: 32
                    type: string
                  outdatedSandboxes:
                    default: Keep
                    description: "What happens to sandboxes that still run an older version after an upgrade: `Keep` or `Evict` them."
                    enum:
                    - Keep
                    - Evict
                    type: string
                  pendingRuntimeEdits:
                    default: Wait
                    description: "When someone else has edited the container runtime's config and not restarted it: `Wait` for them, or `Load` their edit with sandbar's restart."
                    enum:
                    - Wait
                    - Load
                    type: string
                  reboot:
                    default: Automatic
                    description: "`Automatic` drains and reboots a node. `Manual` stages the change and waits for anyone's reboot."
                    enum:
                    - Automatic
                    - Manual
                    type: string
                  runningSandboxes:
                    default: Wait
                    description: "What happens to pods on a handler that goes away: `Wait` until they end, or `Evict` them."
                    enum:
                    - Wait
                    - Evict
                    type: string
                type: object
              evictOutdated:
                description: It is the node's turn to evict its outdated sandboxes.
                type: boolean
              next:
                description: What the node is queued for, to prepare but not to apply.
                properties:
                  configVersion:
                    description: A hash of what shapes the host, or `none` when disabled.
                    maxLength: 128
                    type: string
                  extensions:
                    description: The extensions, with defaults resolved.
                    items:
                      description: A SandboxExtension with its defaults resolved.
                      properties:
                        handlers:
                          description: As in the SandboxExtension, with the defaults that do not depend on the node.
                          items:
                            description: A handler that a RuntimeClass can name.
                            properties:
                              baseConfig:
                                description: "A shipped config file to start from: a path inside the payload, or an absolute one."
                                maxLength: 1024
                                type: string
                              config:
                                description: >-
                                  TOML to lay over `baseConfig`. For Kata, a hypervisor's `extra_kernel_params`
                                  is added to its `kernel_params`.
                                maxLength: 65536
                                type: string
                              guestPull:
                                description: "For Kata: the guest pulls a container's image itself, with no snapshotter."
                                type: boolean
                              name:
                                description: The handler's identity, across versions and extensions.
                                maxLength: 63
                                type: string
                              ociRuntime:
                                description: "For `Custom`, in place of `shim`: a plain OCI runtime such as crun, inside the payload or absolute."
                                maxLength: 255
                                type: string
                              options:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                description: >-
                                  Further settings for the handler's entry in the container runtime's config,
                                  such as `SystemdCgroup` or `base_runtime_spec` for containerd, and `monitor_path`
                                  for CRI-O.
                                maxProperties: 64
                                type: object
                              podAnnotations:
                                description: >-
                                  Patterns of pod annotations to pass to the shim. For Kata it defaults to
                                  `sandbar.dev/enabled-in-config`, which stands for the `enable_annotations` of the
                                  handler's config.
                                items:
                                  maxLength: 317
                                  type: string
                                maxItems: 64
                                type: array
                              requires:
                                description: >-
                                  What a node needs for this handler, added to the extension's needs and to those
                                  that follow from its name.
                                properties:
                                  arch:
                                    description: Architectures, as in `kubernetes.io/arch`, of which the node must have one.
                                    items:
                                      maxLength: 63
                                      type: string
                                    maxItems: 8
                                    type: array
                                  cpuFlags:
                                    description: Flags in `/proc/cpuinfo`. `a|b` asks for either.
                                    items:
                                      maxLength: 128
                                      type: string
                                    maxItems: 64
                                    type: array
                                  defaults:
                                    description: >-
                                      Set to false to leave out the needs that follow from the runtime and from
                                      handlers' names and configs.
                                    type: boolean
                                  devices:
                                    description: Device files that must open, such as `/dev/kvm`.
                                    items:
                                      maxLength: 255
                                      type: string
                                    maxItems: 64
                                    type: array
                                  files:
                                    description: Files that must exist on the node.
                                    items:
                                      description: A file or a directory on the node.
                                      properties:
                                        contains:
                                          description: Text that its first 64 KiB must hold. `a|b` asks for either.
                                          maxLength: 255
                                          type: string
                                        path:
                                          description: An absolute path. With `*` or `?` in it, one match is enough.
                                          maxLength: 255
                                          type: string
                                      required:
                                      - path
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    maxItems: 16
                                    type: array
                                  kernelModules:
                                    description: Kernel modules, which are loaded now and at each boot.
                                    items:
                                      maxLength: 63
                                      type: string
                                    maxItems: 64
                                    type: array
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              shim:
                                description: "The containerd shim: a path inside the payload, or an absolute one. `Custom` needs this or `ociRuntime`. For Kata the agent finds it from the handler's name and the release's layout."
                                maxLength: 255
                                type: string
                              snapshotter:
                                description: >-
                                  One of the extension's `snapshotters`, or else one that containerd has on the
                                  node already.
                                maxLength: 63
                                type: string
                              type:
                                description: containerd's `runtime_type`. Defaults from the runtime, or from the shim's name.
                                maxLength: 512
                                type: string
                              verify:
                                description: "How it is proven before the node opens. `Sandbox`: a probe pod sees another kernel. `Pod`: it runs under this handler's program, on any kernel. `Handler`: the container runtime lists it. Defaults to `Sandbox`, but to `Handler` for `kata-remote`, where each pod is a machine to pay for."
                                enum:
                                - Handler
                                - Pod
                                - Sandbox
                                type: string
                              verifyPeriodically:
                                description: >-
                                  Whether it is also probed and checked at the pool's interval. Defaults to true,
                                  but to false for `kata-remote`.
                                type: boolean
                            required:
                            - name
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 32
                          type: array
                        install:
                          description: As in the SandboxExtension.
                          properties:
                            archive:
                              description: Unpack tar archives or OCI images into sandbar's own directory.
                              properties:
                                sources:
                                  description: All that match a node are layered in order. A node that none matches fails.
                                  items:
                                    description: One download. Set `url` and `digest`, or `image`.
                                    properties:
                                      arch:
                                        description: Only for nodes of this architecture, as in `kubernetes.io/arch`.
                                        maxLength: 63
                                        type: string
                                      digest:
                                        description: "`sha256:` or `sha512:` and the hex digest of what `url` serves."
                                        maxLength: 256
                                        type: string
                                      file:
                                        description: >-
                                          Store the download as one program of this name. Defaults to the end of `url`
                                          when it serves a program.
                                        maxLength: 255
                                        type: string
                                      image:
                                        description: An OCI image by digest, as `repository@sha256:...`.
                                        maxLength: 1024
                                        type: string
                                      osVersion:
                                        description: >-
                                          Only for nodes whose OS version (`OSTREE_VERSION` or `VERSION_ID` in
                                          os-release) starts with this.
                                        maxLength: 128
                                        type: string
                                      signature:
                                        description: Take it only if cosign signed it with this key.
                                        properties:
                                          publicKey:
                                            description: "The content of `cosign.pub`: an ECDSA P-256 key in PEM."
                                            maxLength: 1024
                                            type: string
                                          url:
                                            description: >-
                                              For a `url` source, the address of what `cosign sign-blob` wrote. An image's
                                              signature is in its registry.
                                            maxLength: 4096
                                            type: string
                                        required:
                                        - publicKey
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      url:
                                        description: >-
                                          An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip,
                                          zstd, xz or bzip2), a single program, or a sysext image. A `file` path is on the
                                          node.
                                        maxLength: 4096
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  maxItems: 32
                                  type: array
                              required:
                              - sources
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            preinstalled:
                              description: "The files are in the node's image already: only register and verify."
                              type: object
                            rpmOstree:
                              description: Layer packages with rpm-ostree. This takes a reboot.
                              properties:
                                nodeExtensionsImage:
                                  description: "On OpenShift, in place of `sources`: take the RPMs from the extensions image of each node's `MachineConfig`."
                                  type: boolean
                                packages:
                                  description: >-
                                    Package names. With `sources`, also list each dependency that the base image
                                    lacks.
                                  items:
                                    maxLength: 255
                                    type: string
                                  maxItems: 128
                                  type: array
                                sources:
                                  description: >-
                                    An extensions image or archive that holds the RPMs. Without it the host's
                                    repositories are used.
                                  items:
                                    description: One download. Set `url` and `digest`, or `image`.
                                    properties:
                                      arch:
                                        description: Only for nodes of this architecture, as in `kubernetes.io/arch`.
                                        maxLength: 63
                                        type: string
                                      digest:
                                        description: "`sha256:` or `sha512:` and the hex digest of what `url` serves."
                                        maxLength: 256
                                        type: string
                                      file:
                                        description: >-
                                          Store the download as one program of this name. Defaults to the end of `url`
                                          when it serves a program.
                                        maxLength: 255
                                        type: string
                                      image:
                                        description: An OCI image by digest, as `repository@sha256:...`.
                                        maxLength: 1024
                                        type: string
                                      osVersion:
                                        description: >-
                                          Only for nodes whose OS version (`OSTREE_VERSION` or `VERSION_ID` in
                                          os-release) starts with this.
                                        maxLength: 128
                                        type: string
                                      signature:
                                        description: Take it only if cosign signed it with this key.
                                        properties:
                                          publicKey:
                                            description: "The content of `cosign.pub`: an ECDSA P-256 key in PEM."
                                            maxLength: 1024
                                            type: string
                                          url:
                                            description: >-
                                              For a `url` source, the address of what `cosign sign-blob` wrote. An image's
                                              signature is in its registry.
                                            maxLength: 4096
                                            type: string
                                        required:
                                        - publicKey
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      url:
                                        description: >-
                                          An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip,
                                          zstd, xz or bzip2), a single program, or a sysext image. A `file` path is on the
                                          node.
                                        maxLength: 4096
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  maxItems: 32
                                  type: array
                              required:
                              - packages
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            sysext:
                              description: "Merge a system extension with systemd-sysext: one disk image, or archives of its tree."
                              properties:
                                sources:
                                  description: All that match a node are layered in order. A node that none matches fails.
                                  items:
                                    description: One download. Set `url` and `digest`, or `image`.
                                    properties:
                                      arch:
                                        description: Only for nodes of this architecture, as in `kubernetes.io/arch`.
                                        maxLength: 63
                                        type: string
                                      digest:
                                        description: "`sha256:` or `sha512:` and the hex digest of what `url` serves."
                                        maxLength: 256
                                        type: string
                                      file:
                                        description: >-
                                          Store the download as one program of this name. Defaults to the end of `url`
                                          when it serves a program.
                                        maxLength: 255
                                        type: string
                                      image:
                                        description: An OCI image by digest, as `repository@sha256:...`.
                                        maxLength: 1024
                                        type: string
                                      osVersion:
                                        description: >-
                                          Only for nodes whose OS version (`OSTREE_VERSION` or `VERSION_ID` in
                                          os-release) starts with this.
                                        maxLength: 128
                                        type: string
                                      signature:
                                        description: Take it only if cosign signed it with this key.
                                        properties:
                                          publicKey:
                                            description: "The content of `cosign.pub`: an ECDSA P-256 key in PEM."
                                            maxLength: 1024
                                            type: string
                                          url:
                                            description: >-
                                              For a `url` source, the address of what `cosign sign-blob` wrote. An image's
                                              signature is in its registry.
                                            maxLength: 4096
                                            type: string
                                        required:
                                        - publicKey
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      url:
                                        description: >-
                                          An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip,
                                          zstd, xz or bzip2), a single program, or a sysext image. A `file` path is on the
                                          node.
                                        maxLength: 4096
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  maxItems: 32
                                  type: array
                              required:
                              - sources
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: The SandboxExtension's name.
                          maxLength: 253
                          type: string
                        requires:
                          description: The extension's needs together with its runtime's.
                          properties:
                            arch:
                              description: Architectures, of which the node must have one.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 8
                              type: array
                            cpuFlags:
                              description: Flags in `/proc/cpuinfo`.
                              items:
                                maxLength: 128
                                type: string
                              maxItems: 64
                              type: array
                            devices:
                              description: Device files that must open.
                              items:
                                maxLength: 255
                                type: string
                              maxItems: 64
                              type: array
                            files:
                              description: Files that must exist.
                              items:
                                description: A file or a directory on the node.
                                properties:
                                  contains:
                                    description: Text that its first 64 KiB must hold. `a|b` asks for either.
                                    maxLength: 255
                                    type: string
                                  path:
                                    description: An absolute path. With `*` or `?` in it, one match is enough.
                                    maxLength: 255
                                    type: string
                                required:
                                - path
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 16
                              type: array
                            kernelModules:
                              description: Kernel modules to load.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 64
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        runtime:
                          description: As in the SandboxExtension.
                          enum:
                          - Kata
                          - GVisor
                          - Custom
                          type: string
                        snapshotters:
                          description: As in the SandboxExtension.
                          items:
                            description: >-
                              A containerd snapshotter, set up on the nodes that have a handler which names
                              it.
                            properties:
                              config:
                                description: "TOML to lay over its settings: Nydus's own file, or the plugin's table in containerd's config."
                                maxLength: 16384
                                type: string
                              device:
                                description: "For `Devmapper`: the block device that becomes the thin pool. It must be blank, or hold a pool of sandbar's."
                                maxLength: 255
                                type: string
                              name:
                                description: >-
                                  What a handler's `snapshotter` calls it. Nydus keeps its data in
                                  `/var/lib/NAME`.
                                maxLength: 48
                                type: string
                              program:
                                description: "For `Nydus`: a path inside the payload, or an absolute one. By default `containerd-nydus-grpc` is looked for in the payload, and then on the node."
                                maxLength: 255
                                type: string
                              size:
                                description: >-
                                  The size of each container's file system, in `Mi` or `Gi`. Defaults to `1Gi`
                                  for `Blockfile`, which copies that much for each layer and container, and to `10Gi`
                                  for `Devmapper`.
                                maxLength: 16
                                type: string
                              type:
                                description: "`Nydus` is for guest pull, and runs as a systemd unit. The others are built into containerd."
                                enum:
                                - Nydus
                                - Erofs
                                - Blockfile
                                - Devmapper
                                type: string
                            required:
                            - name
                            - type
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 8
                          type: array
                        version:
                          description: As in the SandboxExtension.
                          maxLength: 128
                          type: string
                      required:
                      - handlers
                      - install
                      - name
                      - runtime
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 16
                    type: array
                  state:
                    description: Whether anything is installed.
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                required:
                - configVersion
                - state
                type: object
              nodeMetadata:
                description: The pool's `nodeMetadata`.
                properties:
                  annotations:
                    additionalProperties:
                      maxLength: 2048
                      type: string
                    description: Annotations.
                    maxProperties: 64
                    type: object
                  labels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: Labels. The pool's own selector may not read them.
                    maxProperties: 64
                    type: object
                  taints:
                    description: Taints.
                    items:
                      description: A taint for Nodes.
                      properties:
                        effect:
                          description: "`NoSchedule` or `PreferNoSchedule`. `NoExecute` is refused, since it would evict pods outside any budget."
                          maxLength: 63
                          type: string
                        key:
                          description: The taint's key.
                          maxLength: 317
                          type: string
                        value:
                          description: The taint's value.
                          maxLength: 63
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    maxItems: 16
                    type: array
                type: object
              nodeUID:
                description: >-
                  The Node that this is for. An agent ignores a spec made for another Node of its
                  name.
                maxLength: 128
                type: string
              pool:
                description: The pool that the node belongs to or is leaving.
                maxLength: 253
                type: string
              retry:
                description: >-
                  Changes when a retry is asked for. The agent then forgets its backoff and its
                  count of repairs.
                maxLength: 1024
                type: string
              runtimeClasses:
                additionalProperties:
                  maxLength: 253
                  type: string
                description: For each handler, the RuntimeClass to probe it with.
                maxProperties: 1024
                type: object
              startupTaints:
                description: The pool's `startupTaints`.
                items:
                  maxLength: 317
                  type: string
                maxItems: 16
                type: array
              verification:
                description: The pool's `verification`.
                properties:
                  checks:
                    description: >-
                      Pods that must succeed after the probe before a node takes a version. One that
                      fails later is only reported.
                    items:
                      description: >-
                        A pod that runs in a sandbox, under the restricted Pod Security Standard, and
                        must exit with 0.
                      properties:
                        command:
                          description: The command to run in `image`. Defaults to the image's own.
                          items:
                            maxLength: 2048
                            type: string
                          maxItems: 32
                          type: array
                        handlers:
                          description: The handlers to run it under. All if left out.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 32
                          type: array
                        image:
                          description: The image to run. Set this or `podTemplate`.
                          maxLength: 1024
                          type: string
                        name:
                          description: The check's name, for messages and its pod.
                          maxLength: 32
                          type: string
                        podTemplate:
                          description: The name of a PodTemplate in the probes' namespace.
                          maxLength: 253
                          type: string
                        timeout:
                          description: How long it may run. Defaults to `2m`.
                          maxLength: 32
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 8
                    type: array
                  interval:
                    default: 6h
                    description: "How often each handler is probed and checked again: at least `1m`, or `0s` for never."
                    maxLength: 32
                    type: string
                type: object
              verify:
                description: Changes when someone asks for the handlers to be probed and checked again.
                maxLength: 1024
                type: string
              withdraw:
                description: >-
                  It is the node's turn to withdraw the ready labels of handlers that `next`
                  drops, and wait for their sandboxes.
                type: boolean
            required:
            - nodeUID
            type: object
          status:
            default:
              observedGeneration: -1
            description: The agent's report.
            properties:
              acceptedGrant:
                description: >-
                  The grant that the host last began a change under. The conditions of the steps
                  belong to it.
                properties:
                  allows:
                    description: The most that the agent may do. For a costlier step it asks again.
                    enum:
                    - None
                    - RuntimeRestart
                    - Drain
                    - Reboot
                    type: string
                  at:
                    description: When it was given. `nodeDeadline` counts from here.
                    format: date-time
                    maxLength: 64
                    type: string
                  exempt:
                    description: "The grant takes no slot: the host already matched, or it is new and behind a startup taint."
                    type: boolean
                  id:
                    description: Grows with each grant to this node.
                    format: int64
                    type: integer
                  proven:
                    description: >-
                      Other nodes have proven the version, so a node that is too full for a probe pod
                      may take it.
                    type: boolean
                  retry:
                    description: The last `spec.retry` that it answers.
                    maxLength: 1024
                    type: string
                required:
                - allows
                - at
                - id
                type: object
              blockingBudgets:
                description: >-
                  PodDisruptionBudgets that refuse an eviction now, as `namespace/name`, at most
                  10.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 32
                type: array
              conditions:
                description: "`Available`, `Progressing`, `Degraded`, `MetadataApplied`, `Updated`, and one for each step of a change."
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      maxLength: 64
                      type: string
                    message:
                      description: The details, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word.
                      maxLength: 1024
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Its name.
                      maxLength: 317
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              configVersion:
                description: The version that the node has, and the one that it is moving to.
                properties:
                  current:
                    description: >-
                      The last version that was verified. It moves last. Absent if the agent cannot
                      tell.
                    maxLength: 128
                    type: string
                  desired:
                    description: >-
                      The version that the agent accepted. It moves together with
                      `UpdatePrepared=True`.
                    maxLength: 128
                    type: string
                type: object
              diskSavedBytes:
                description: >-
                  The size of the files in the installed archives that no handler on this node
                  needs, and that were not unpacked.
                format: int64
                type: integer
              finished:
                description: The last grant that was carried out in full.
                properties:
                  at:
                    description: When. `soak` counts from here.
                    format: date-time
                    maxLength: 64
                    type: string
                  grant:
                    description: The grant's id.
                    format: int64
                    type: integer
                required:
                - at
                - grant
                type: object
              handlers:
                description: The handlers that work on this node.
                items:
                  description: A handler that works.
                  properties:
                    guestKernel:
                      description: The kernel release that the probe pod saw.
                      maxLength: 4096
                      type: string
                    limitsIgnored:
                      description: >-
                        The probe's memory limit did not reach its sandbox, so other pods' limits do
                        not either. Tried for gVisor.
                      type: boolean
                    message:
                      description: Why no probe pod has run yet.
                      maxLength: 4096
                      type: string
                    name:
                      description: The handler's name.
                      maxLength: 63
                      type: string
                    verified:
                      description: "`Sandbox` if a probe pod saw another kernel; `Pod` if it ran on the node's; `Handler` if the container runtime only lists it."
                      enum:
                      - Handler
                      - Pod
                      - Sandbox
                      type: string
                  required:
                  - name
                  - verified
                  type: object
                maxItems: 512
                type: array
              host:
                description: Facts about the host.
                properties:
                  architecture:
                    default: ""
                    description: As in `kubernetes.io/arch`.
                    maxLength: 1024
                    type: string
                  containerRuntime:
                    description: The kubelet's container runtime and its version.
                    maxLength: 1024
                    type: string
                  kernel:
                    default: ""
                    description: The kernel's release.
                    maxLength: 1024
                    type: string
                  kvm:
                    default: false
                    description: Whether `/dev/kvm` opens.
                    type: boolean
                  os:
                    default: ""
                    description: The operating system's name.
                    maxLength: 1024
                    type: string
                  osVersion:
                    default: ""
                    description: What a source's `osVersion` is matched against.
                    maxLength: 1024
                    type: string
                  runtimeConfig:
                    description: The container runtime's config file.
                    maxLength: 4096
                    type: string
                type: object
              installedHandlers:
                description: The handlers that sandbar has registered, whether or not they work.
                items:
                  maxLength: 63
                  type: string
                maxItems: 1024
                type: array
              lastFailure:
                description: The last change that failed. It stays after the rollback.
                properties:
                  at:
                    description: When.
                    format: date-time
                    maxLength: 64
                    type: string
                  configVersion:
                    description: The version that failed.
                    maxLength: 128
                    type: string
                  grant:
                    description: The grant that the change ran under.
                    format: int64
                    type: integer
                  logTail:
                    description: The end of the container runtime's or the shim's journal, with secrets masked.
                    maxLength: 16384
                    type: string
                  message:
                    description: The cause, for people.
                    maxLength: 4096
                    type: string
                  reason:
                    description: The cause, in one word.
                    maxLength: 1024
                    type: string
                  step:
                    description: The step that failed.
                    maxLength: 128
                    type: string
                required:
                - at
                - configVersion
                - grant
                - message
                - reason
                - step
                type: object
              next:
                description: "Present whenever the agent needs a grant: for `spec.next`, a costlier step or a repair."
                properties:
                  alreadyApplied:
                    description: The host matches already, so it is adopted with no slot.
                    type: boolean
                  blockedBy:
                    description: Pods in the way, as `namespace/name`, at most 10.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 32
                    type: array
                  configVersion:
                    description: The version that the request is for.
                    maxLength: 128
                    type: string
                  disruption:
                    default: None
                    description: What applying it will cost.
                    enum:
                    - None
                    - RuntimeRestart
                    - Drain
                    - Reboot
                    type: string
                  message:
                    description: Why, for people.
                    maxLength: 4096
                    type: string
                  reason:
                    description: Why, in one word.
                    maxLength: 1024
                    type: string
                  state:
                    description: Only `Prepared` nodes are picked.
                    enum:
                    - Preparing
                    - Prepared
                    - Blocked
                    - Ineligible
                    - Failed
                    type: string
                required:
                - configVersion
                - message
                - reason
                - state
                type: object
              nodeWideSettings:
                description: >-
                  The settings of the container runtime that a snapshotter has changed for every
                  pod. They go back with it.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 64
                type: array
              observedGeneration:
                default: -1
                description: The generation that this report answers.
                format: int64
                type: integer
              omittedHandlers:
                description: >-
                  The handlers of `spec.next`, or else of `spec.desired`, that this node cannot
                  run and so goes without.
                items:
                  description: A handler that a node goes without.
                  properties:
                    message:
                      description: What the node lacks, for people.
                      maxLength: 4096
                      type: string
                    name:
                      description: The handler's name.
                      maxLength: 63
                      type: string
                    reason:
                      description: What the node lacks, in one word.
                      maxLength: 1024
                      type: string
                  required:
                  - message
                  - name
                  - reason
                  type: object
                maxItems: 512
                type: array
              outdatedSandboxes:
                description: >-
                  Sandboxes that began on another version than `configVersion.current`. Absent if
                  the agent cannot tell.
                properties:
                  count:
                    default: 0
                    description: How many there are.
                    format: int32
                    type: integer
                  evictable:
                    default: 0
                    description: How many of them the pool's `disruption.barePods` lets the agent evict.
                    format: int32
                    type: integer
                  versions:
                    description: Their versions, at most 16.
                    items:
                      description: An older version that sandboxes still run.
                      properties:
                        byStartTime:
                          description: >-
                            The install method hides the version, so it is told from when the sandboxes
                            started.
                          type: boolean
                        configVersion:
                          description: The version that they began on.
                          maxLength: 128
                          type: string
                        pods:
                          description: The pods, as `namespace/name`, at most 256.
                          items:
                            maxLength: 1024
                            type: string
                          maxItems: 256
                          type: array
                        release:
                          description: Its release, if the agent knows it.
                          maxLength: 2048
                          type: string
                      required:
                      - configVersion
                      type: object
                    maxItems: 16
                    type: array
                type: object
              phase:
                description: >-
                  The report in one word. Absent until the agent first reports. Today one of
                  `Disabled`, `Enabling`, `Enabled`, `Disabling`, `Ineligible`, `Failed`.
                maxLength: 128
                type: string
              releasedGrant:
                description: >-
                  A grant whose slot the agent gave back, to wait for a reboot, for room or for
                  sandboxes to end. It disrupts nothing under it.
                format: int64
                type: integer
              repair:
                description: >-
                  Present while the agent needs a grant to repair the installed version, whether
                  or not `spec.next` is set.
                properties:
                  alreadyApplied:
                    description: The host matches already, so it is adopted with no slot.
                    type: boolean
                  blockedBy:
                    description: Pods in the way, as `namespace/name`, at most 10.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 32
                    type: array
                  configVersion:
                    description: The version that the request is for.
                    maxLength: 128
                    type: string
                  disruption:
                    default: None
                    description: What applying it will cost.
                    enum:
                    - None
                    - RuntimeRestart
                    - Drain
                    - Reboot
                    type: string
                  message:
                    description: Why, for people.
                    maxLength: 4096
                    type: string
                  reason:
                    description: Why, in one word.
                    maxLength: 1024
                    type: string
                  state:
                    description: Only `Prepared` nodes are picked.
                    enum:
                    - Preparing
                    - Prepared
                    - Blocked
                    - Ineligible
                    - Failed
                    type: string
                required:
                - configVersion
                - message
                - reason
                - state
                type: object
              serving:
                description: Whether new sandboxes can be scheduled to the node now.
                type: boolean
              unproven:
                description: >-
                  The node was too full for a probe pod, and took a version that other nodes had
                  proven.
                type: boolean
              verifiedRequest:
                description: The last `spec.verify` that was carried out. The conditions show its outcome.
                maxLength: 1024
                type: string
            type: object
        required:
        - spec
        title: SandboxNode
        type: object
    served: true
    storage: true
    subresources:
      status: {}
