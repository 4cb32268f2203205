# Made by `make generate` from the chart.
apiVersion: v1
kind: Namespace
metadata:
  name: sandbar-system
  labels:
    app.kubernetes.io/name: sandbar
    # For the agent.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: sandbar
  name: sandboxextensions.sandbar.dev
spec:
  group: sandbar.dev
  names:
    categories:
    - sandbar
    kind: SandboxExtension
    plural: sandboxextensions
    shortNames:
    - sbe
    singular: sandboxextension
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.runtime
      name: Runtime
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "A sandbox runtime: where its files come from and which handlers it offers."
        properties:
          spec:
            description: "A sandbox runtime: where its files come from and which handlers it offers."
            properties:
              handlers:
                description: The handlers to register with the container runtime.
                items:
                  description: A handler that a RuntimeClass can name.
                  properties:
                    baseConfig:
                      description: "A shipped config file to start from: a path inside the payload, or an absolute one."
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: give a file's path, inside the payload or absolute, on one line and without `..`
                        rule: >-
                          self.matches(r'^([^\x00-\x1f\x7f]+)$') && !self.endsWith('/') &&
                          !self.matches(r'(^|/)\.\.(/|$)')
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
                      x-kubernetes-validations:
                      - message: >-
                          use lower-case letters, digits and inner dashes, as a RuntimeClass's handler
                          must
                        rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$')
                      - message: runc runs the node's ordinary pods; choose another name
                        rule: self != 'runc'
                    ociRuntime:
                      description: "For `Custom`, in place of `shim`: a plain OCI runtime such as crun, inside the payload or absolute."
                      maxLength: 255
                      type: string
                      x-kubernetes-validations:
                      - message: give a file's path, inside the payload or absolute, on one line and without `..`
                        rule: >-
                          self.matches(r'^([^\x00-\x1f\x7f]+)$') && !self.endsWith('/') &&
                          !self.matches(r'(^|/)\.\.(/|$)')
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
                        x-kubernetes-validations:
                        - message: give an annotation's key or a pattern, such as io.katacontainers.*
                          rule: self.matches(r'^([A-Za-z0-9*?._/\[\]^-]+)$')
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
                            x-kubernetes-validations:
                            - message: "use Kubernetes' name for the architecture: amd64 (not x86_64), arm64 (not aarch64), s390x or ppc64le"
                              rule: self.matches(r'^(amd64|arm64|s390x|ppc64le|riscv64|loong64|arm|386)$')
                          maxItems: 8
                          type: array
                        cpuFlags:
                          description: Flags in `/proc/cpuinfo`. `a|b` asks for either.
                          items:
                            maxLength: 128
                            type: string
                            x-kubernetes-validations:
                            - message: give one flag as /proc/cpuinfo writes it, or alternatives such as vmx|svm
                              rule: self.matches(r'^([a-z0-9_]+(\|[a-z0-9_]+)*)$')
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
                            x-kubernetes-validations:
                            - message: give a path under /dev, such as /dev/kvm, without `..`
                              rule: >-
                                self.matches(r'^(/dev(/[A-Za-z0-9_.:+-]+)+)$') &&
                                !self.matches(r'(^|/)\.\.(/|$)')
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
                                x-kubernetes-validations:
                                - message: give some text, or alternatives such as Y|1, or leave it out
                                  rule: self.matches(r'^([^|]+(\|[^|]+)*)$')
                              path:
                                description: An absolute path. With `*` or `?` in it, one match is enough.
                                maxLength: 255
                                type: string
                                x-kubernetes-validations:
                                - message: give an absolute path on the node, on one line and without `..`
                                  rule: self.matches(r'^(/[^\x00-\x1f\x7f]+)$') && !self.matches(r'(^|/)\.\.(/|$)')
                            required:
                            - path
                            type: object
                          maxItems: 16
                          type: array
                        kernelModules:
                          description: Kernel modules, which are loaded now and at each boot.
                          items:
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: give one module's name, such as vhost_vsock, with no option or path
                              rule: self.matches(r'^([A-Za-z0-9_][A-Za-z0-9_-]*)$')
                          maxItems: 64
                          type: array
                      type: object
                    shim:
                      description: "The containerd shim: a path inside the payload, or an absolute one. `Custom` needs this or `ociRuntime`. For Kata the agent finds it from the handler's name and the release's layout."
                      maxLength: 255
                      type: string
                      x-kubernetes-validations:
                      - message: give a file's path, inside the payload or absolute, on one line and without `..`
                        rule: >-
                          self.matches(r'^([^\x00-\x1f\x7f]+)$') && !self.endsWith('/') &&
                          !self.matches(r'(^|/)\.\.(/|$)')
                    snapshotter:
                      description: >-
                        One of the extension's `snapshotters`, or else one that containerd has on the
                        node already.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: give a snapshotter's name, such as devmapper, or leave it out
                        rule: self.matches(r'^([A-Za-z0-9][A-Za-z0-9._-]*)$')
                    type:
                      description: containerd's `runtime_type`. Defaults from the runtime, or from the shim's name.
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: give a containerd runtime_type, such as io.containerd.kata.v2, or leave it out
                        rule: self.matches(r'^([A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)+)$')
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
                  x-kubernetes-validations:
                  - message: >-
                      an OCI runtime has no shim, type, baseConfig or config; remove them, and use
                      options
                    rule: "!has(self.ociRuntime) || !(has(self.shim) || has(self.type) || has(self.baseConfig) || has(self.config))"
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: "add a handler, such as `- name: runsc` or `- name: kata-qemu-runtime-rs`"
                  rule: size(self) > 0
                - message: two handlers have the same name; rename or remove one
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
              install:
                description: How the files get to a node. Set exactly one method.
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
                              x-kubernetes-validations:
                              - message: "use Kubernetes' name for the architecture: amd64 (not x86_64), arm64 (not aarch64), s390x or ppc64le"
                                rule: self.matches(r'^(amd64|arm64|s390x|ppc64le|riscv64|loong64|arm|386)$')
                            digest:
                              description: "`sha256:` or `sha512:` and the hex digest of what `url` serves."
                              maxLength: 256
                              type: string
                              x-kubernetes-validations:
                              - message: "write sha256: and 64 hex digits, or sha512: and 128"
                                rule: self.matches(r'^(sha256:[0-9a-fA-F]{64}|sha512:[0-9a-fA-F]{128})$')
                            file:
                              description: >-
                                Store the download as one program of this name. Defaults to the end of `url`
                                when it serves a program.
                              maxLength: 255
                              type: string
                              x-kubernetes-validations:
                              - message: give a plain file name, such as runsc, with no directory
                                rule: self.matches(r'^([A-Za-z0-9_][A-Za-z0-9._+-]*)$')
                            image:
                              description: An OCI image by digest, as `repository@sha256:...`.
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: "pin the image by digest, as registry/repository@sha256: and 64 hex digits, with no scheme or password"
                                rule: >-
                                  self.matches(r'^([A-Za-z0-9\[][A-Za-z0-9._:\[\]-]*(/[A-Za-z0-9._:-]+)*@sha256:[0-9a-f]{64})$')
                              - message: write the image without `..`
                                rule: "!self.matches(r'(^|/)\\.\\.(/|$)')"
                            osVersion:
                              description: >-
                                Only for nodes whose OS version (`OSTREE_VERSION` or `VERSION_ID` in
                                os-release) starts with this.
                              maxLength: 128
                              type: string
                              x-kubernetes-validations:
                              - message: give the start of an OS version, such as "9.6", or leave it out
                                rule: self.matches(r'^([^\x00-\x1f\x7f]+)$')
                            signature:
                              description: Take it only if cosign signed it with this key.
                              properties:
                                publicKey:
                                  description: "The content of `cosign.pub`: an ECDSA P-256 key in PEM."
                                  maxLength: 1024
                                  type: string
                                  x-kubernetes-validations:
                                  - message: >-
                                      paste cosign.pub, which starts with -----BEGIN PUBLIC KEY-----, and never the
                                      private key
                                    rule: self.contains('-----BEGIN PUBLIC KEY-----') && !self.contains('PRIVATE KEY')
                                url:
                                  description: >-
                                    For a `url` source, the address of what `cosign sign-blob` wrote. An image's
                                    signature is in its registry.
                                  maxLength: 4096
                                  type: string
                                  x-kubernetes-validations:
                                  - message: start the url with https://, http:// or file:/// and write a space as %20
                                    rule: >-
                                      self.matches(r'^((https?://[^/?#\x00-\x20]|file:///[^\x00-\x20])[^\x00-\x20\x7f]*)$')
                                  - message: >-
                                      remove the user name and password, which every node could read; for a private
                                      source use an image and the chart's agent.pullSecrets
                                    rule: "!self.matches('^[a-z]+://[^/]*@')"
                                  - message: write the url without `..`
                                    rule: "!self.matches(r'(?i)(/|%2f)(\\.|%2e){2}(/|%2f|$)')"
                              required:
                              - publicKey
                              type: object
                            url:
                              description: >-
                                An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip,
                                zstd, xz or bzip2), a single program, or a sysext image. A `file` path is on the
                                node.
                              maxLength: 4096
                              type: string
                              x-kubernetes-validations:
                              - message: start the url with https://, http:// or file:/// and write a space as %20
                                rule: >-
                                  self.matches(r'^((https?://[^/?#\x00-\x20]|file:///[^\x00-\x20])[^\x00-\x20\x7f]*)$')
                              - message: >-
                                  remove the user name and password, which every node could read; for a private
                                  source use an image and the chart's agent.pullSecrets
                                rule: "!self.matches('^[a-z]+://[^/]*@')"
                              - message: write the url without `..`
                                rule: "!self.matches(r'(?i)(/|%2f)(\\.|%2e){2}(/|%2f|$)')"
                          type: object
                          x-kubernetes-validations:
                          - message: set either url or image
                            rule: has(self.url) != has(self.image)
                          - message: "a url needs a digest: add `digest: sha256:` and what sha256sum prints for the file"
                            rule: "!has(self.url) || has(self.digest)"
                          - message: >-
                              digest and file go with url only; remove them, and pin the image as
                              repository@sha256:...
                            rule: "!has(self.image) || !(has(self.digest) || has(self.file))"
                          - message: >-
                              give signature.url for a url source, and none for an image, whose signature is
                              in its registry
                            rule: "!has(self.signature) || has(self.signature.url) == has(self.url)"
                        maxItems: 32
                        type: array
                        x-kubernetes-validations:
                        - message: "add a source: a url with its digest, or an image"
                          rule: size(self) > 0
                    required:
                    - sources
                    type: object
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
                          x-kubernetes-validations:
                          - message: give one package's name, such as kata-containers, with no option, path or space
                            rule: self.matches(r'^([A-Za-z0-9_][A-Za-z0-9._+:~^-]*)$')
                        maxItems: 128
                        type: array
                        x-kubernetes-validations:
                        - message: name a package, such as kata-containers
                          rule: size(self) > 0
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
                              x-kubernetes-validations:
                              - message: "use Kubernetes' name for the architecture: amd64 (not x86_64), arm64 (not aarch64), s390x or ppc64le"
                                rule: self.matches(r'^(amd64|arm64|s390x|ppc64le|riscv64|loong64|arm|386)$')
                            digest:
                              description: "`sha256:` or `sha512:` and the hex digest of what `url` serves."
                              maxLength: 256
                              type: string
                              x-kubernetes-validations:
                              - message: "write sha256: and 64 hex digits, or sha512: and 128"
                                rule: self.matches(r'^(sha256:[0-9a-fA-F]{64}|sha512:[0-9a-fA-F]{128})$')
                            file:
                              description: >-
                                Store the download as one program of this name. Defaults to the end of `url`
                                when it serves a program.
                              maxLength: 255
                              type: string
                              x-kubernetes-validations:
                              - message: give a plain file name, such as runsc, with no directory
                                rule: self.matches(r'^([A-Za-z0-9_][A-Za-z0-9._+-]*)$')
                            image:
                              description: An OCI image by digest, as `repository@sha256:...`.
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: "pin the image by digest, as registry/repository@sha256: and 64 hex digits, with no scheme or password"
                                rule: >-
                                  self.matches(r'^([A-Za-z0-9\[][A-Za-z0-9._:\[\]-]*(/[A-Za-z0-9._:-]+)*@sha256:[0-9a-f]{64})$')
                              - message: write the image without `..`
                                rule: "!self.matches(r'(^|/)\\.\\.(/|$)')"
                            osVersion:
                              description: >-
                                Only for nodes whose OS version (`OSTREE_VERSION` or `VERSION_ID` in
                                os-release) starts with this.
                              maxLength: 128
                              type: string
                              x-kubernetes-validations:
                              - message: give the start of an OS version, such as "9.6", or leave it out
                                rule: self.matches(r'^([^\x00-\x1f\x7f]+)$')
                            signature:
                              description: Take it only if cosign signed it with this key.
                              properties:
                                publicKey:
                                  description: "The content of `cosign.pub`: an ECDSA P-256 key in PEM."
                                  maxLength: 1024
                                  type: string
                                  x-kubernetes-validations:
                                  - message: >-
                                      paste cosign.pub, which starts with -----BEGIN PUBLIC KEY-----, and never the
                                      private key
                                    rule: self.contains('-----BEGIN PUBLIC KEY-----') && !self.contains('PRIVATE KEY')
                                url:
                                  description: >-
                                    For a `url` source, the address of what `cosign sign-blob` wrote. An image's
                                    signature is in its registry.
                                  maxLength: 4096
                                  type: string
                                  x-kubernetes-validations:
                                  - message: start the url with https://, http:// or file:/// and write a space as %20
                                    rule: >-
                                      self.matches(r'^((https?://[^/?#\x00-\x20]|file:///[^\x00-\x20])[^\x00-\x20\x7f]*)$')
                                  - message: >-
                                      remove the user name and password, which every node could read; for a private
                                      source use an image and the chart's agent.pullSecrets
                                    rule: "!self.matches('^[a-z]+://[^/]*@')"
                                  - message: write the url without `..`
                                    rule: "!self.matches(r'(?i)(/|%2f)(\\.|%2e){2}(/|%2f|$)')"
                              required:
                              - publicKey
                              type: object
                            url:
                              description: >-
                                An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip,
                                zstd, xz or bzip2), a single program, or a sysext image. A `file` path is on the
                                node.
                              maxLength: 4096
                              type: string
                              x-kubernetes-validations:
                              - message: start the url with https://, http:// or file:/// and write a space as %20
                                rule: >-
                                  self.matches(r'^((https?://[^/?#\x00-\x20]|file:///[^\x00-\x20])[^\x00-\x20\x7f]*)$')
                              - message: >-
                                  remove the user name and password, which every node could read; for a private
                                  source use an image and the chart's agent.pullSecrets
                                rule: "!self.matches('^[a-z]+://[^/]*@')"
                              - message: write the url without `..`
                                rule: "!self.matches(r'(?i)(/|%2f)(\\.|%2e){2}(/|%2f|$)')"
                          type: object
                          x-kubernetes-validations:
                          - message: set either url or image
                            rule: has(self.url) != has(self.image)
                          - message: "a url needs a digest: add `digest: sha256:` and what sha256sum prints for the file"
                            rule: "!has(self.url) || has(self.digest)"
                          - message: >-
                              digest and file go with url only; remove them, and pin the image as
                              repository@sha256:...
                            rule: "!has(self.image) || !(has(self.digest) || has(self.file))"
                          - message: >-
                              give signature.url for a url source, and none for an image, whose signature is
                              in its registry
                            rule: "!has(self.signature) || has(self.signature.url) == has(self.url)"
                        maxItems: 32
                        type: array
                    required:
                    - packages
                    type: object
                    x-kubernetes-validations:
                    - message: set either sources or nodeExtensionsImage
                      rule: "!(has(self.nodeExtensionsImage) && self.nodeExtensionsImage && has(self.sources) && size(self.sources) > 0)"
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
                              x-kubernetes-validations:
                              - message: "use Kubernetes' name for the architecture: amd64 (not x86_64), arm64 (not aarch64), s390x or ppc64le"
                                rule: self.matches(r'^(amd64|arm64|s390x|ppc64le|riscv64|loong64|arm|386)$')
                            digest:
                              description: "`sha256:` or `sha512:` and the hex digest of what `url` serves."
                              maxLength: 256
                              type: string
                              x-kubernetes-validations:
                              - message: "write sha256: and 64 hex digits, or sha512: and 128"
                                rule: self.matches(r'^(sha256:[0-9a-fA-F]{64}|sha512:[0-9a-fA-F]{128})$')
                            file:
                              description: >-
                                Store the download as one program of this name. Defaults to the end of `url`
                                when it serves a program.
                              maxLength: 255
                              type: string
                              x-kubernetes-validations:
                              - message: give a plain file name, such as runsc, with no directory
                                rule: self.matches(r'^([A-Za-z0-9_][A-Za-z0-9._+-]*)$')
                            image:
                              description: An OCI image by digest, as `repository@sha256:...`.
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: "pin the image by digest, as registry/repository@sha256: and 64 hex digits, with no scheme or password"
                                rule: >-
                                  self.matches(r'^([A-Za-z0-9\[][A-Za-z0-9._:\[\]-]*(/[A-Za-z0-9._:-]+)*@sha256:[0-9a-f]{64})$')
                              - message: write the image without `..`
                                rule: "!self.matches(r'(^|/)\\.\\.(/|$)')"
                            osVersion:
                              description: >-
                                Only for nodes whose OS version (`OSTREE_VERSION` or `VERSION_ID` in
                                os-release) starts with this.
                              maxLength: 128
                              type: string
                              x-kubernetes-validations:
                              - message: give the start of an OS version, such as "9.6", or leave it out
                                rule: self.matches(r'^([^\x00-\x1f\x7f]+)$')
                            signature:
                              description: Take it only if cosign signed it with this key.
                              properties:
                                publicKey:
                                  description: "The content of `cosign.pub`: an ECDSA P-256 key in PEM."
                                  maxLength: 1024
                                  type: string
                                  x-kubernetes-validations:
                                  - message: >-
                                      paste cosign.pub, which starts with -----BEGIN PUBLIC KEY-----, and never the
                                      private key
                                    rule: self.contains('-----BEGIN PUBLIC KEY-----') && !self.contains('PRIVATE KEY')
                                url:
                                  description: >-
                                    For a `url` source, the address of what `cosign sign-blob` wrote. An image's
                                    signature is in its registry.
                                  maxLength: 4096
                                  type: string
                                  x-kubernetes-validations:
                                  - message: start the url with https://, http:// or file:/// and write a space as %20
                                    rule: >-
                                      self.matches(r'^((https?://[^/?#\x00-\x20]|file:///[^\x00-\x20])[^\x00-\x20\x7f]*)$')
                                  - message: >-
                                      remove the user name and password, which every node could read; for a private
                                      source use an image and the chart's agent.pullSecrets
                                    rule: "!self.matches('^[a-z]+://[^/]*@')"
                                  - message: write the url without `..`
                                    rule: "!self.matches(r'(?i)(/|%2f)(\\.|%2e){2}(/|%2f|$)')"
                              required:
                              - publicKey
                              type: object
                            url:
                              description: >-
                                An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip,
                                zstd, xz or bzip2), a single program, or a sysext image. A `file` path is on the
                                node.
                              maxLength: 4096
                              type: string
                              x-kubernetes-validations:
                              - message: start the url with https://, http:// or file:/// and write a space as %20
                                rule: >-
                                  self.matches(r'^((https?://[^/?#\x00-\x20]|file:///[^\x00-\x20])[^\x00-\x20\x7f]*)$')
                              - message: >-
                                  remove the user name and password, which every node could read; for a private
                                  source use an image and the chart's agent.pullSecrets
                                rule: "!self.matches('^[a-z]+://[^/]*@')"
                              - message: write the url without `..`
                                rule: "!self.matches(r'(?i)(/|%2f)(\\.|%2e){2}(/|%2f|$)')"
                          type: object
                          x-kubernetes-validations:
                          - message: set either url or image
                            rule: has(self.url) != has(self.image)
                          - message: "a url needs a digest: add `digest: sha256:` and what sha256sum prints for the file"
                            rule: "!has(self.url) || has(self.digest)"
                          - message: >-
                              digest and file go with url only; remove them, and pin the image as
                              repository@sha256:...
                            rule: "!has(self.image) || !(has(self.digest) || has(self.file))"
                          - message: >-
                              give signature.url for a url source, and none for an image, whose signature is
                              in its registry
                            rule: "!has(self.signature) || has(self.signature.url) == has(self.url)"
                        maxItems: 32
                        type: array
                        x-kubernetes-validations:
                        - message: "add a source: a url with its digest, or an image"
                          rule: size(self) > 0
                    required:
                    - sources
                    type: object
                type: object
                x-kubernetes-validations:
                - message: "set exactly one of archive, sysext, rpmOstree and preinstalled (written `preinstalled: {}`)"
                  rule: "[has(self.archive), has(self.sysext), has(self.rpmOstree), has(self.preinstalled)].exists_one(set, set)"
              requires:
                description: What a node needs for any of the handlers, added to the runtime's own needs.
                properties:
                  arch:
                    description: Architectures, as in `kubernetes.io/arch`, of which the node must have one.
                    items:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: "use Kubernetes' name for the architecture: amd64 (not x86_64), arm64 (not aarch64), s390x or ppc64le"
                        rule: self.matches(r'^(amd64|arm64|s390x|ppc64le|riscv64|loong64|arm|386)$')
                    maxItems: 8
                    type: array
                  cpuFlags:
                    description: Flags in `/proc/cpuinfo`. `a|b` asks for either.
                    items:
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: give one flag as /proc/cpuinfo writes it, or alternatives such as vmx|svm
                        rule: self.matches(r'^([a-z0-9_]+(\|[a-z0-9_]+)*)$')
                    maxItems: 32
                    type: array
                  defaults:
                    default: true
                    description: >-
                      Set to false to leave out the needs that follow from the runtime and from
                      handlers' names and configs.
                    type: boolean
                  devices:
                    description: Device files that must open, such as `/dev/kvm`.
                    items:
                      maxLength: 255
                      type: string
                      x-kubernetes-validations:
                      - message: give a path under /dev, such as /dev/kvm, without `..`
                        rule: >-
                          self.matches(r'^(/dev(/[A-Za-z0-9_.:+-]+)+)$') &&
                          !self.matches(r'(^|/)\.\.(/|$)')
                    maxItems: 32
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
                          x-kubernetes-validations:
                          - message: give some text, or alternatives such as Y|1, or leave it out
                            rule: self.matches(r'^([^|]+(\|[^|]+)*)$')
                        path:
                          description: An absolute path. With `*` or `?` in it, one match is enough.
                          maxLength: 255
                          type: string
                          x-kubernetes-validations:
                          - message: give an absolute path on the node, on one line and without `..`
                            rule: self.matches(r'^(/[^\x00-\x1f\x7f]+)$') && !self.matches(r'(^|/)\.\.(/|$)')
                      required:
                      - path
                      type: object
                    maxItems: 16
                    type: array
                  kernelModules:
                    description: Kernel modules, which are loaded now and at each boot.
                    items:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: give one module's name, such as vhost_vsock, with no option or path
                        rule: self.matches(r'^([A-Za-z0-9_][A-Za-z0-9_-]*)$')
                    maxItems: 32
                    type: array
                type: object
              runtime:
                description: Gives the defaults, the host checks and the config format.
                enum:
                - Kata
                - GVisor
                - Custom
                type: string
              snapshotters:
                description: The containerd snapshotters to set up for handlers that name them.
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
                      x-kubernetes-validations:
                      - message: give a path under /dev, such as /dev/disk/by-id/NAME, without `..`
                        rule: >-
                          self.matches(r'^(/dev(/[A-Za-z0-9_.:+-]+)+)$') &&
                          !self.matches(r'(^|/)\.\.(/|$)')
                    name:
                      description: >-
                        What a handler's `snapshotter` calls it. Nydus keeps its data in
                        `/var/lib/NAME`.
                      maxLength: 48
                      type: string
                      x-kubernetes-validations:
                      - message: use lower-case letters, digits and inner dashes
                        rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$')
                    program:
                      description: "For `Nydus`: a path inside the payload, or an absolute one. By default `containerd-nydus-grpc` is looked for in the payload, and then on the node."
                      maxLength: 255
                      type: string
                      x-kubernetes-validations:
                      - message: give a file's path, inside the payload or absolute, on one line and without `..`
                        rule: >-
                          self.matches(r'^([^\x00-\x1f\x7f]+)$') && !self.endsWith('/') &&
                          !self.matches(r'(^|/)\.\.(/|$)')
                    size:
                      description: >-
                        The size of each container's file system, in `Mi` or `Gi`. Defaults to `1Gi`
                        for `Blockfile`, which copies that much for each layer and container, and to `10Gi`
                        for `Devmapper`.
                      maxLength: 16
                      type: string
                      x-kubernetes-validations:
                      - message: write the size in Mi or Gi, such as 512Mi or 10Gi
                        rule: self.matches(r'^([1-9][0-9]{0,5}[MG]i)$')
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
                  x-kubernetes-validations:
                  - message: the node has a snapshotter or a directory of this name; call it nydus
                    rule: >-
                      self.type != 'Nydus' || !(self.name in ['blockfile', 'btrfs', 'containerd',
                      'devmapper', 'erofs', 'kubelet', 'native', 'overlayfs', 'sandbar', 'zfs'])
                  - message: set device for Devmapper, and for no other type
                    rule: has(self.device) == (self.type == 'Devmapper')
                  - message: only Nydus has a program; remove it
                    rule: "!has(self.program) || self.type == 'Nydus'"
                  - message: only Blockfile and Devmapper have a size; remove it
                    rule: "!has(self.size) || self.type in ['Blockfile', 'Devmapper']"
                maxItems: 8
                type: array
                x-kubernetes-validations:
                - message: >-
                    two snapshotters have the same name, or a type that containerd has only once;
                    remove one
                  rule: >-
                    self.all(a, self.exists_one(b, a.name == b.name || a.type == b.type && a.type
                    != 'Nydus'))
              version:
                description: The release's name, for people. Changing it alone changes no node.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: write the version on one line, or leave it out
                  rule: self.matches(r'^([^\x00-\x1f\x7f]+)$')
            required:
            - handlers
            - install
            - runtime
            type: object
            x-kubernetes-validations:
            - fieldPath: .handlers
              message: a Custom runtime has no default shim; set shim on each handler, or ociRuntime
              rule: >-
                self.runtime != 'Custom' || self.handlers.all(it, has(it.shim) ||
                has(it.ociRuntime))
            - fieldPath: .handlers
              message: "ociRuntime goes with `runtime: Custom` only"
              rule: self.runtime == 'Custom' || self.handlers.all(it, !has(it.ociRuntime))
            - fieldPath: .handlers
              message: "guestPull goes with `runtime: Kata` only"
              rule: >-
                self.runtime == 'Kata' || self.handlers.all(it, !(has(it.guestPull) &&
                it.guestPull))
          status:
            default:
              observedGeneration: -1
            description: Whether the extension can be used.
            properties:
              conditions:
                description: "`Ready`."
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
              observedGeneration:
                default: -1
                description: >-
                  The generation that this status, and that of every pool with this extension,
                  describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: SandboxExtension
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: sandbar
  name: sandboxpools.sandbar.dev
spec:
  group: sandbar.dev
  names:
    categories:
    - sandbar
    kind: SandboxPool
    plural: sandboxpools
    shortNames:
    - sbp
    singular: sandboxpool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.nodes.selected
      name: Selected
      type: integer
    - jsonPath: .status.nodes.enabled
      name: Enabled
      type: integer
    - jsonPath: .status.nodes.enabling
      name: Enabling
      type: integer
    - jsonPath: .status.nodes.waitingToEnable
      name: Waiting
      type: integer
    - jsonPath: .status.nodes.failedToEnable
      name: Failed
      type: integer
    - jsonPath: .status.nodes.disabling
      name: Disabling
      type: integer
    - jsonPath: .status.nodes.serving
      name: Serving
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.release
      name: Release
      priority: 1
      type: string
    - jsonPath: .status.outdatedSandboxes
      name: Outdated
      priority: 1
      type: integer
    - jsonPath: .status.nodes.unproven
      name: Unproven
      priority: 1
      type: integer
    - jsonPath: .status.nodes.waitingToDisable
      name: WaitingToDisable
      priority: 1
      type: integer
    - jsonPath: .status.nodes.failedToDisable
      name: FailedToDisable
      priority: 1
      type: integer
    - jsonPath: .status.nodes.ineligible
      name: Ineligible
      priority: 1
      type: integer
    - jsonPath: .status.nodes.held
      name: Held
      priority: 1
      type: integer
    - jsonPath: .status.nodes.conflicted
      name: Conflicted
      priority: 1
      type: integer
    - jsonPath: .status.nodes.unknown
      name: Unknown
      priority: 1
      type: integer
    - jsonPath: .status.configVersion
      name: Config
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A set of nodes, the extensions they get, and the pace of changes.
        properties:
          spec:
            description: A set of nodes, the extensions they get, and the pace of changes.
            properties:
              disruption:
                default: {}
                description: What a change may do to running pods.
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
                    x-kubernetes-validations:
                    - message: give a duration from 1s to 720h in h, m and s, such as 90s or 1h30m
                      rule: >-
                        self.matches(r'^(0|([0-9]{1,5}(\.[0-9]+)?h|[0-9]{1,7}(\.[0-9]+)?(m|s|ms|us|µs|ns))+)$') && duration(self) >= duration('1s') && duration(self) <= duration('720h')
                  outdatedGrace:
                    default: 0s
                    description: >-
                      How long outdated sandboxes may run on after their node's upgrade before they
                      are evicted.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration from 0s to 720h in h, m and s, such as 90s or 1h30m
                      rule: >-
                        self.matches(r'^(0|([0-9]{1,5}(\.[0-9]+)?h|[0-9]{1,7}(\.[0-9]+)?(m|s|ms|us|µs|ns))+)$') && duration(self) >= duration('0s') && duration(self) <= duration('720h')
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
              extensions:
                description: Names of SandboxExtensions. An empty list means that nothing is installed.
                items:
                  maxLength: 253
                  type: string
                  x-kubernetes-validations:
                  - message: give the name of a SandboxExtension, in lower case
                    rule: >-
                      self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$')
                maxItems: 16
                type: array
                x-kubernetes-validations:
                - message: an extension is listed twice; remove one
                  rule: self.all(a, self.exists_one(b, a == b))
              nodeMetadata:
                description: Labels, annotations and taints for the pool's nodes. Changes apply at once.
                properties:
                  annotations:
                    additionalProperties:
                      maxLength: 2048
                      type: string
                    description: Annotations.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        write a key as name or example.com/name, with a name of up to 63 letters,
                        digits, -, _ and .
                      messageExpression: "'%s: write a key as name or example.com/name, with a name of up to 63 letters, digits, -, _ and .'.format([self.filter(key, !(key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$') && !key.matches(r'^([^/]{254,}/.*)$')))[0]])"
                      rule: "!self.exists(key, !(key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$') && !key.matches(r'^([^/]{254,}/.*)$')))"
                    - message: this key belongs to sandbar; use a prefix of your own
                      messageExpression: "'%s: this key belongs to sandbar; use a prefix of your own'.format([self.filter(key, key.matches(r'^((.*\\.)?sandbar\\.dev/.*|startup-taint\\.cluster-autoscaler\\.kubernetes\\.io/sandbar)$'))[0]])"
                      rule: "!self.exists(key, key.matches(r'^((.*\\.)?sandbar\\.dev/.*|startup-taint\\.cluster-autoscaler\\.kubernetes\\.io/sandbar)$'))"
                    - message: Kubernetes protects this key, so a node may not set it; use a prefix of your own
                      messageExpression: "'%s: Kubernetes protects this key, so a node may not set it; use a prefix of your own'.format([self.filter(key, key.matches(r'^((.*\\.)?node-restriction\\.kubernetes\\.io/.*)$'))[0]])"
                      rule: "!self.exists(key, key.matches(r'^((.*\\.)?node-restriction\\.kubernetes\\.io/.*)$'))"
                  labels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          use letters, digits, -, _ and . in a value, and start and end with a letter or
                          digit
                        rule: self.matches(r'^(([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?)$')
                    description: Labels. The pool's own selector may not read them.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        write a key as name or example.com/name, with a name of up to 63 letters,
                        digits, -, _ and .
                      messageExpression: "'%s: write a key as name or example.com/name, with a name of up to 63 letters, digits, -, _ and .'.format([self.filter(key, !(key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$') && !key.matches(r'^([^/]{254,}/.*)$')))[0]])"
                      rule: "!self.exists(key, !(key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$') && !key.matches(r'^([^/]{254,}/.*)$')))"
                    - message: this key belongs to sandbar; use a prefix of your own
                      messageExpression: "'%s: this key belongs to sandbar; use a prefix of your own'.format([self.filter(key, key.matches(r'^((.*\\.)?sandbar\\.dev/.*|startup-taint\\.cluster-autoscaler\\.kubernetes\\.io/sandbar)$'))[0]])"
                      rule: "!self.exists(key, key.matches(r'^((.*\\.)?sandbar\\.dev/.*|startup-taint\\.cluster-autoscaler\\.kubernetes\\.io/sandbar)$'))"
                    - message: Kubernetes protects this key, so a node may not set it; use a prefix of your own
                      messageExpression: "'%s: Kubernetes protects this key, so a node may not set it; use a prefix of your own'.format([self.filter(key, key.matches(r'^((.*\\.)?(kubernetes|k8s)\\.io/.*)$') && !key.matches(r'^((node-role|(.*\\.)?node)\\.kubernetes\\.io/.*)$') || key.matches(r'^(node-role\\.kubernetes\\.io/(control-plane|master|etcd))$'))[0]])"
                      rule: "!self.exists(key, key.matches(r'^((.*\\.)?(kubernetes|k8s)\\.io/.*)$') && !key.matches(r'^((node-role|(.*\\.)?node)\\.kubernetes\\.io/.*)$') || key.matches(r'^(node-role\\.kubernetes\\.io/(control-plane|master|etcd))$'))"
                  taints:
                    description: Taints.
                    items:
                      description: A taint for Nodes.
                      properties:
                        effect:
                          description: "`NoSchedule` or `PreferNoSchedule`. `NoExecute` is refused, since it would evict pods outside any budget."
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              use NoSchedule or PreferNoSchedule; NoExecute would evict pods from all nodes
                              at once
                            rule: self.matches(r'^(NoSchedule|PreferNoSchedule)$')
                        key:
                          description: The taint's key.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: "give only the taint's key: write a key as name or example.com/name, with a name of up to 63 letters, digits, -, _ and ."
                            rule: >-
                              self.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$') && !self.matches(r'^([^/]{254,}/.*)$')
                          - message: Kubernetes manages this taint; use a prefix of your own
                            rule: "!self.matches(r'^((.*\\.)?node-restriction\\.kubernetes\\.io/.*|node-role\\.kubernetes\\.io/(control-plane|master|etcd)|node\\.(cloudprovider\\.)?kubernetes\\.io/.*)$')"
                          - message: this key belongs to sandbar; use a prefix of your own
                            rule: "!self.matches(r'^((.*\\.)?sandbar\\.dev/.*|startup-taint\\.cluster-autoscaler\\.kubernetes\\.io/sandbar)$')"
                        value:
                          description: The taint's value.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              use letters, digits, -, _ and . in a value, and start and end with a letter or
                              digit
                            rule: self.matches(r'^(([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?)$')
                      required:
                      - effect
                      - key
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-validations:
                    - message: two taints have the same key and effect; remove one
                      rule: self.all(a, self.exists_one(b, a.key == b.key && a.effect == b.effect))
                type: object
              nodeSelector:
                description: Which nodes belong to the pool. `{}` selects every node.
                properties:
                  matchExpressions:
                    description: Requirements, all of which must be met.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              write a key as name or example.com/name, with a name of up to 63 letters,
                              digits, -, _ and .
                            rule: >-
                              self.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$') && !self.matches(r'^([^/]{254,}/.*)$')
                          - message: sandbar sets that label itself; select on a label of your own
                            rule: "!self.startsWith('handler.sandbar.dev/')"
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`."
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: use In, NotIn, Exists or DoesNotExist
                            rule: self.matches(r'^(In|NotIn|Exists|DoesNotExist)$')
                        values:
                          description: For `In` and `NotIn`.
                          items:
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: >-
                                use letters, digits, -, _ and . in a value, and start and end with a letter or
                                digit
                              rule: self.matches(r'^(([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?)$')
                          maxItems: 512
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: give values with In and NotIn, and none with Exists and DoesNotExist
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          use letters, digits, -, _ and . in a value, and start and end with a letter or
                          digit
                        rule: self.matches(r'^(([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?)$')
                    description: Labels, all of which must be there with these values.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        write a key as name or example.com/name, with a name of up to 63 letters,
                        digits, -, _ and .
                      messageExpression: "'%s: write a key as name or example.com/name, with a name of up to 63 letters, digits, -, _ and .'.format([self.filter(key, !(key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$') && !key.matches(r'^([^/]{254,}/.*)$')))[0]])"
                      rule: "!self.exists(key, !(key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$') && !key.matches(r'^([^/]{254,}/.*)$')))"
                    - message: sandbar sets that label itself; select on a label of your own
                      messageExpression: "'%s: sandbar sets that label itself; select on a label of your own'.format([self.filter(key, key.startsWith('handler.sandbar.dev/'))[0]])"
                      rule: "!self.exists(key, key.startsWith('handler.sandbar.dev/'))"
                type: object
                x-kubernetes-map-type: atomic
              rollout:
                default: {}
                description: The pace of changes.
                properties:
                  canary:
                    default: 1
                    description: How many nodes must verify and soak a new version before it reaches others.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: give a number of nodes, or 0 for no canary
                      rule: self >= 0 && self <= 100000
                  maxPreparing:
                    default: 100
                    description: >-
                      How many nodes may download at once. In a larger pool the canaries download
                      first. A new node behind a startup taint never waits.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: give a number of nodes from 1 to 100000
                      rule: self >= 1 && self <= 100000
                  maxUnavailable:
                    default: 1
                    description: "How many nodes may be changing, failed or soaking at once: a number, or a percentage of the pool such as `10%`, rounded down but never below 1."
                    maxLength: 16
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: >-
                        give a number from 1 to 100000 without quotes, or a percentage from 1% to 100%;
                        to stop a rollout set paused
                      rule: "type(self) == int ? self >= 1 && self <= 100000 : self.matches('^([1-9][0-9]?|100)%$')"
                  nodeDeadline:
                    default: 15m
                    description: How long a node may take, or stay silent, before it counts as failed.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration from 1s to 720h in h, m and s, such as 90s or 1h30m
                      rule: >-
                        self.matches(r'^(0|([0-9]{1,5}(\.[0-9]+)?h|[0-9]{1,7}(\.[0-9]+)?(m|s|ms|us|µs|ns))+)$') && duration(self) >= duration('1s') && duration(self) <= duration('720h')
                  paused:
                    default: false
                    description: Starts no new change. Changes under way finish.
                    type: boolean
                  soak:
                    default: 0s
                    description: How long a finished node keeps its slot.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration from 0s to 720h in h, m and s, such as 90s or 1h30m
                      rule: >-
                        self.matches(r'^(0|([0-9]{1,5}(\.[0-9]+)?h|[0-9]{1,7}(\.[0-9]+)?(m|s|ms|us|µs|ns))+)$') && duration(self) >= duration('0s') && duration(self) <= duration('720h')
                  windows:
                    description: When restarts, drains and reboots may start. With no window, at any time.
                    items:
                      description: A weekly maintenance window.
                      properties:
                        days:
                          description: The days on which it opens. Every day if left out.
                          items:
                            description: A day of the week.
                            enum:
                            - Mon
                            - Tue
                            - Wed
                            - Thu
                            - Fri
                            - Sat
                            - Sun
                            type: string
                          maxItems: 7
                          type: array
                        duration:
                          description: How long it stays open, in elapsed time. It may cross midnight.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: give a duration from 1s to 168h in h, m and s, such as 90s or 1h30m
                            rule: >-
                              self.matches(r'^(0|([0-9]{1,5}(\.[0-9]+)?h|[0-9]{1,7}(\.[0-9]+)?(m|s|ms|us|µs|ns))+)$') && duration(self) >= duration('1s') && duration(self) <= duration('168h')
                        start:
                          description: When it opens, as `HH:MM`.
                          maxLength: 16
                          type: string
                          x-kubernetes-validations:
                          - message: write the time as "HH:MM" on a 24-hour clock, such as "02:30"
                            rule: self.matches(r'^(([01][0-9]|2[0-3]):[0-5][0-9])$')
                        timeZone:
                          description: An IANA time zone, such as `Europe/Berlin`. Defaults to `UTC`.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: give an IANA time zone, such as UTC or Europe/Berlin
                            rule: self.matches(r'^([A-Za-z][A-Za-z0-9_+-]*(/[A-Za-z0-9_+-]+)*)$')
                      required:
                      - duration
                      - start
                      type: object
                    maxItems: 32
                    type: array
                type: object
              startupTaints:
                description: >-
                  Taint keys to remove once a node is verified. While a new node has one, it
                  needs no slot or window.
                items:
                  maxLength: 317
                  type: string
                  x-kubernetes-validations:
                  - message: "give only the taint's key: write a key as name or example.com/name, with a name of up to 63 letters, digits, -, _ and ."
                    rule: >-
                      self.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$') && !self.matches(r'^([^/]{254,}/.*)$')
                  - message: Kubernetes manages this taint; use a prefix of your own
                    rule: "!self.matches(r'^((.*\\.)?node-restriction\\.kubernetes\\.io/.*|node-role\\.kubernetes\\.io/(control-plane|master|etcd)|node\\.(cloudprovider\\.)?kubernetes\\.io/.*)$')"
                maxItems: 16
                type: array
              verification:
                description: How often handlers are proven again, and your own checks.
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
                            x-kubernetes-validations:
                            - message: give a handler's name, such as runsc
                              rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$')
                          maxItems: 32
                          type: array
                        image:
                          description: The image to run. Set this or `podTemplate`.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: give an image, such as busybox:1.37, with no space
                            rule: self.matches(r'^([!-~]+)$')
                        name:
                          description: The check's name, for messages and its pod.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: use lower-case letters, digits and inner dashes
                            rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$')
                        podTemplate:
                          description: The name of a PodTemplate in the probes' namespace.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: give the name of a PodTemplate in the probes' namespace
                            rule: >-
                              self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$')
                        timeout:
                          description: How long it may run. Defaults to `2m`.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: give a duration from 1s to 1h in h, m and s, such as 90s or 1h30m
                            rule: >-
                              self.matches(r'^(0|([0-9]{1,5}(\.[0-9]+)?h|[0-9]{1,7}(\.[0-9]+)?(m|s|ms|us|µs|ns))+)$') && duration(self) >= duration('1s') && duration(self) <= duration('1h')
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set either image or podTemplate
                        rule: has(self.image) != has(self.podTemplate)
                      - message: command goes with image only; write it in the PodTemplate
                        rule: "!has(self.podTemplate) || !has(self.command)"
                    maxItems: 8
                    type: array
                    x-kubernetes-validations:
                    - message: two checks have the same name; rename or remove one
                      rule: self.all(a, self.exists_one(b, a.name == b.name))
                  interval:
                    default: 6h
                    description: "How often each handler is probed and checked again: at least `1m`, or `0s` for never."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration from 0s to 720h in h, m and s, such as 90s or 1h30m
                      rule: >-
                        self.matches(r'^(0|([0-9]{1,5}(\.[0-9]+)?h|[0-9]{1,7}(\.[0-9]+)?(m|s|ms|us|µs|ns))+)$') && duration(self) >= duration('0s') && duration(self) <= duration('720h')
                    - message: give at least 1m, or 0s for never
                      rule: "!self.matches(r'^(0|([0-9]{1,5}(\\.[0-9]+)?h|[0-9]{1,7}(\\.[0-9]+)?(m|s|ms|us|µs|ns))+)$') || duration(self) == duration('0s') || duration(self) >= duration('1m')"
                type: object
            required:
            - extensions
            - nodeSelector
            type: object
            x-kubernetes-validations:
            - fieldPath: .nodeMetadata.labels
              message: >-
                the pool's own nodeSelector reads one of these labels, so a node could never
                leave; use another key
              rule: "!has(self.nodeMetadata) || !has(self.nodeMetadata.labels) || !self.nodeMetadata.labels.exists(key, has(self.nodeSelector.matchLabels) && key in self.nodeSelector.matchLabels || has(self.nodeSelector.matchExpressions) && self.nodeSelector.matchExpressions.exists(e, e.key == key))"
            - fieldPath: .startupTaints
              message: >-
                nodeMetadata.taints would put back a taint that startupTaints removes; keep the
                key in only one of them
              rule: "!has(self.startupTaints) || !has(self.nodeMetadata) || !has(self.nodeMetadata.taints) || !self.nodeMetadata.taints.exists(taint, taint.key in self.startupTaints)"
          status:
            default:
              observedGeneration: -1
            description: Where the pool's nodes stand.
            properties:
              attention:
                description: Nodes that are not settled, worst first, at most 20.
                items:
                  description: A node that is not settled.
                  properties:
                    message:
                      description: Why, for people.
                      maxLength: 4096
                      type: string
                    node:
                      description: The node's name.
                      maxLength: 253
                      type: string
                    reason:
                      description: Why, in one word.
                      maxLength: 1024
                      type: string
                    state:
                      description: The count that the node is in, capitalised, such as `WaitingToEnable`.
                      maxLength: 128
                      type: string
                  required:
                  - message
                  - node
                  - reason
                  - state
                  type: object
                maxItems: 20
                type: array
              conditions:
                description: "`Available`, `Progressing`, `Degraded`, `Ready`, `Stalled`, `ExtensionsReady`, `AgentsReady` and `SandboxesCurrent`."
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
                description: The version that the pool's nodes should have.
                maxLength: 128
                type: string
              history:
                description: The last 10 versions, newest first.
                items:
                  description: One version that a pool was given.
                  properties:
                    at:
                      description: When the controller first saw it.
                      format: date-time
                      maxLength: 64
                      type: string
                    author:
                      description: >-
                        The field manager of the edit, such as `helm`. Only the cluster's audit log has
                        the user.
                      maxLength: 1024
                      type: string
                    changeCause:
                      description: >-
                        The annotation `kubernetes.io/change-cause` of the edited object, if the author
                        set it.
                      maxLength: 1024
                      type: string
                    configVersion:
                      description: The hash of what shapes the hosts.
                      maxLength: 128
                      type: string
                    controllerRevision:
                      description: The ControllerRevision in sandbar's namespace that holds the extensions' specs.
                      maxLength: 253
                      type: string
                    digests:
                      description: The digests of the first 8 sources.
                      items:
                        maxLength: 256
                        type: string
                      maxItems: 8
                      type: array
                    outcome:
                      description: "`Completed` once every node that could take it had it. `Superseded` if another version came first."
                      enum:
                      - RollingOut
                      - Completed
                      - Failed
                      - Superseded
                      type: string
                    proven:
                      description: >-
                        Canaries verified and soaked it, or it was completed. Going back to it waits
                        for no canary or soak.
                      type: boolean
                    release:
                      description: The extensions' names, each with its `version`.
                      maxLength: 2048
                      type: string
                    revision:
                      description: Counts from 1. Going back to a version makes a new revision.
                      format: int64
                      type: integer
                  required:
                  - at
                  - configVersion
                  - outcome
                  - release
                  - revision
                  type: object
                maxItems: 10
                type: array
              lastVerified:
                description: >-
                  The latest version that a node verified. New nodes get it while the current one
                  cannot be trusted.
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
                                    default: true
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
                                      url:
                                        description: >-
                                          An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip,
                                          zstd, xz or bzip2), a single program, or a sysext image. A `file` path is on the
                                          node.
                                        maxLength: 4096
                                        type: string
                                    type: object
                                  maxItems: 32
                                  type: array
                              required:
                              - sources
                              type: object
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
                                      url:
                                        description: >-
                                          An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip,
                                          zstd, xz or bzip2), a single program, or a sysext image. A `file` path is on the
                                          node.
                                        maxLength: 4096
                                        type: string
                                    type: object
                                  maxItems: 32
                                  type: array
                              required:
                              - packages
                              type: object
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
                                      url:
                                        description: >-
                                          An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip,
                                          zstd, xz or bzip2), a single program, or a sysext image. A `file` path is on the
                                          node.
                                        maxLength: 4096
                                        type: string
                                    type: object
                                  maxItems: 32
                                  type: array
                              required:
                              - sources
                              type: object
                          type: object
                        name:
                          description: The SandboxExtension's name.
                          maxLength: 253
                          type: string
                        requires:
                          default: {}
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
              nodes:
                default:
                  conflicted: 0
                  disabling: 0
                  enabled: 0
                  enabling: 0
                  failedToDisable: 0
                  failedToEnable: 0
                  held: 0
                  ineligible: 0
                  selected: 0
                  serving: 0
                  unknown: 0
                  unproven: 0
                  waitingToDisable: 0
                  waitingToEnable: 0
                description: How many nodes are in each state.
                properties:
                  conflicted:
                    default: 0
                    description: Owned by another pool.
                    format: int32
                    type: integer
                  disabling:
                    default: 0
                    description: Leaving, and changing now.
                    format: int32
                    type: integer
                  enabled:
                    default: 0
                    description: Verified at the pool's version.
                    format: int32
                    type: integer
                  enabling:
                    default: 0
                    description: Changing now, also between versions.
                    format: int32
                    type: integer
                  failedToDisable:
                    default: 0
                    description: Leaving, and failed.
                    format: int32
                    type: integer
                  failedToEnable:
                    default: 0
                    description: Failed to prepare or apply, or past the deadline.
                    format: int32
                    type: integer
                  held:
                    default: 0
                    description: Annotated with `sandbar.dev/hold`.
                    format: int32
                    type: integer
                  ineligible:
                    default: 0
                    description: Lacking something that the extensions require.
                    format: int32
                    type: integer
                  selected:
                    default: 0
                    description: Nodes that the selector matches.
                    format: int32
                    type: integer
                  serving:
                    default: 0
                    description: >-
                      Of `selected`, those that new sandboxes can be scheduled to now, at whichever
                      version.
                    format: int32
                    type: integer
                  unknown:
                    default: 0
                    description: With no report, no running agent or no Ready Node.
                    format: int32
                    type: integer
                  unproven:
                    default: 0
                    description: >-
                      Of `enabled`, those that were too full for a probe pod and took the version on
                      other nodes' proof.
                    format: int32
                    type: integer
                  waitingToDisable:
                    default: 0
                    description: Leaving, and waiting for sandboxes to end or for a slot.
                    format: int32
                    type: integer
                  waitingToEnable:
                    default: 0
                    description: Preparing, blocked, or waiting for a slot or a window.
                    format: int32
                    type: integer
                type: object
              observedGeneration:
                default: -1
                description: The generation that this status describes.
                format: int64
                type: integer
              outdatedSandboxes:
                default: 0
                description: How many sandboxes run an older version than their node serves.
                format: int32
                type: integer
              release:
                description: That version's extensions, each with its `version`.
                maxLength: 2048
                type: string
            type: object
        required:
        - spec
        title: SandboxPool
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: Namespace
metadata:
  name: "sandbar-probes"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: probe
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    # The admission policy lets agents run this image's repository here, and no other.
    sandbar.dev/probe-image: "localhost/sandbar:dev"
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sandbar-probes
  namespace: "sandbar-probes"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: probe
spec:
  # A probe needs no network. A check may be there to try it.
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sandbar-checks
  namespace: "sandbar-probes"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: probe
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: check
  policyTypes: [Egress]
  egress: [{}]
---
# GKE admits the system priority classes only in a namespace that has a quota for them. It does no harm elsewhere, and
# neither install.yaml nor Argo CD's rendering can tell that a cluster is GKE.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: sandbar-critical-pods
  namespace: "sandbar-system"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sandbar-agent
  namespace: "sandbar-system"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sandbar-controller
  namespace: "sandbar-system"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: controller
---
# RBAC cannot say "its own node". The admission policies do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandbar-agent
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
rules:
  - apiGroups: [sandbar.dev]
    resources: [sandboxnodes]
    verbs: [get, list, watch]
  - apiGroups: [sandbar.dev]
    resources: [sandboxnodes/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandbar-controller
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: controller
rules:
  - apiGroups: [sandbar.dev]
    resources: [sandboxextensions, sandboxpools, sandboxnodes]
    verbs: [get, list, watch]
  - apiGroups: [sandbar.dev]
    resources: [sandboxnodes]
    verbs: [create, update, patch, delete]
  # For the finalizer.
  - apiGroups: [sandbar.dev]
    resources: [sandboxpools]
    verbs: [patch]
  - apiGroups: [sandbar.dev]
    resources: [sandboxextensions/status, sandboxpools/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sandbar-agent
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sandbar-agent
subjects:
  - kind: ServiceAccount
    name: sandbar-agent
    namespace: "sandbar-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sandbar-controller
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sandbar-controller
subjects:
  - kind: ServiceAccount
    name: sandbar-controller
    namespace: "sandbar-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandbar-agent-probes
  namespace: "sandbar-probes"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete]
  # Only the kubelet's Events say why a sandbox does not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # A check may be described by a PodTemplate, and the end of its output goes into a failure.
  - apiGroups: [""]
    resources: [podtemplates, pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandbar-controller
  namespace: "sandbar-system"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: controller
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  # The pools' history.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [create, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch]
---
# Events about cluster-scoped objects belong in the default namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandbar-agent-events
  namespace: default
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
# Events about cluster-scoped objects belong in the default namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandbar-controller-events
  namespace: default
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: controller
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandbar-agent-probes
  namespace: "sandbar-probes"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sandbar-agent-probes
subjects:
  - kind: ServiceAccount
    name: sandbar-agent
    namespace: "sandbar-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandbar-controller
  namespace: "sandbar-system"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sandbar-controller
subjects:
  - kind: ServiceAccount
    name: sandbar-controller
    namespace: "sandbar-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandbar-agent-events
  namespace: "default"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sandbar-agent-events
subjects:
  - kind: ServiceAccount
    name: sandbar-agent
    namespace: "sandbar-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandbar-controller-events
  namespace: "default"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sandbar-controller-events
subjects:
  - kind: ServiceAccount
    name: sandbar-controller
    namespace: "sandbar-system"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: sandbar-agent
  namespace: "sandbar-system"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sandbar
      app.kubernetes.io/component: agent
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 50%
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/name: sandbar
      annotations:
        sandbar.dev/probe-image: localhost/sandbar:dev
    spec:
      serviceAccountName: sandbar-agent
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      containers:
        - name: agent
          image: "localhost/sandbar:dev"
          imagePullPolicy: IfNotPresent
          command: [/sandbar-agent]
          env:
            - name: SANDBAR_NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: SANDBAR_PROBE_IMAGE
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['sandbar.dev/probe-image']"}
            # Or glibc keeps the buffers of the last download for as long as the agent runs. Its heap shrinks only from
            # the end, so buffers stay out of it, and no cache may hold a freed piece there.
            - name: GLIBC_TUNABLES
              value: glibc.malloc.arena_max=1:glibc.malloc.trim_threshold=65536:glibc.malloc.top_pad=0:glibc.malloc.mmap_threshold=32768:glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0:glibc.pthread.stack_cache_size=0
            - name: SANDBAR_GUARD_TIMEOUT
              value: "1m"
            - name: SANDBAR_INSTALL_DIR
              value: "/var/lib/sandbar"
            - name: SANDBAR_LOG_FORMAT
              value: "text"
            - name: SANDBAR_LOG_LEVEL
              value: "info"
            - name: SANDBAR_PROBE_NAMESPACE
              value: "sandbar-probes"
            - name: SANDBAR_PROBE_TIMEOUT
              value: "2m"
          ports:
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 5m
              memory: 16Mi
          securityContext:
            # It opens /dev/kvm and loop devices, and enters the host's mount namespace.
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: host
              mountPath: /host
              mountPropagation: HostToContainer
      volumes:
        - name: host
          hostPath: {path: /, type: Directory}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sandbar-controller
  namespace: "sandbar-system"
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: controller
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: sandbar
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/name: sandbar
    spec:
      serviceAccountName: sandbar-controller
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      tolerations:
      - key: startup-taint.cluster-autoscaler.kubernetes.io/sandbar
        operator: Exists
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      - key: CriticalAddonsOnly
        operator: Exists
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: sandbar
              app.kubernetes.io/component: controller
      containers:
        - name: controller
          image: "localhost/sandbar:dev"
          imagePullPolicy: IfNotPresent
          command: [/sandbar-controller]
          env:
            - name: SANDBAR_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: SANDBAR_IDENTITY
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: SANDBAR_LOG_FORMAT
              value: "text"
            - name: SANDBAR_LOG_LEVEL
              value: "info"
          ports:
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sandbar-runtime-class
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: namespaces
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: sandbar.dev/runtime-class, operator: Exists}
        # The agent must not need the sandbox that it installs, and its probes try every class.
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["sandbar-system", "sandbar-probes"]
    # A pod's class cannot change later.
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  variables:
    - name: class
      expression: namespaceObject.metadata.labels['sandbar.dev/runtime-class']
  validations:
    - expression: variables.class != ''
      messageExpression: >-
        'the label sandbar.dev/runtime-class of the namespace ' + request.namespace +
        ' is empty; give it the name of a RuntimeClass, or remove it'
      reason: Forbidden
    - expression: object.spec.?runtimeClassName.orValue('') == variables.class
      messageExpression: >-
        'the namespace ' + request.namespace + ' demands a sandbox; set spec.runtimeClassName to ' + variables.class
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sandbar-agent-node
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:sandbar-system:sandbar-agent'
  variables:
    # No object has this stand-in's name, so a token that is bound to no node can write nothing.
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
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
        object.spec.?podCIDR == oldObject.spec.?podCIDR &&
        object.spec.?podCIDRs == oldObject.spec.?podCIDRs &&
        object.spec.?providerID == oldObject.spec.?providerID &&
        object.spec.?externalID == oldObject.spec.?externalID &&
        object.spec.?configSource == oldObject.spec.?configSource &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sandbar-agent-status
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:sandbar-system:sandbar-agent'
  variables:
    # No object has this stand-in's name, so a token that is bound to no node can write nothing.
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
  matchConstraints:
    resourceRules:
      - {apiGroups: [sandbar.dev], apiVersions: ["*"], resources: [sandboxnodes, sandboxnodes/status], operations: ["*"]}
  validations:
    - expression: request.name == variables.node && request.?subResource.orValue('') == 'status'
      messageExpression: "'an agent may write only the status of its own SandboxNode, and this token is for ' + variables.node"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sandbar-agent-events
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:sandbar-system:sandbar-agent'
  variables:
    # No object has this stand-in's name, so a token that is bound to no node can write nothing.
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
  matchConstraints:
    resourceRules:
      - {apiGroups: [events.k8s.io], apiVersions: [v1], resources: [events], operations: [CREATE, UPDATE]}
  validations:
    - expression: >-
        object.regarding.kind in ['Node', 'SandboxNode'] && object.regarding.name == variables.node
      messageExpression: "'an agent may write Events only about its own node, and this token is for ' + variables.node"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sandbar-agent-probes
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:sandbar-system:sandbar-agent'
  variables:
    # No object has this stand-in's name, so a token that is bound to no node can write nothing.
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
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
        request.namespace == 'sandbar-probes' && object.spec.?nodeName.orValue('') == variables.node
      messageExpression: "'an agent may create pods only in sandbar-probes on its own node, and this token is for ' + variables.node"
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
        ', list it in the annotation sandbar.dev/checks-may-use of the namespace sandbar-probes'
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sandbar-agent-deletions
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:sandbar-system:sandbar-agent'
  variables:
    # No object has this stand-in's name, so a token that is bound to no node can write nothing.
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
  validations:
    - expression: oldObject.spec.?nodeName.orValue('') == variables.node
      messageExpression: "'an agent may delete only the probe pods of its own node, and this token is for ' + variables.node"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sandbar-agent-evictions
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:sandbar-system:sandbar-agent'
    - expression: params.metadata.name == request.name
      name: the-evicted-pod
  variables:
    # No object has this stand-in's name, so a token that is bound to no node can write nothing.
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  validations:
    - expression: params.spec.?nodeName.orValue('') == variables.node
      messageExpression: "'an agent may evict only the pods of its own node, and this token is for ' + variables.node"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sandbar-runtime-class
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: namespaces
spec:
  policyName: sandbar-runtime-class
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sandbar-agent-node
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  policyName: sandbar-agent-node
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sandbar-agent-status
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  policyName: sandbar-agent-status
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sandbar-agent-events
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  policyName: sandbar-agent-events
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sandbar-agent-probes
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  policyName: sandbar-agent-probes
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sandbar-agent-deletions
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  policyName: sandbar-agent-deletions
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sandbar-agent-evictions
  labels:
    app.kubernetes.io/name: sandbar
    app.kubernetes.io/component: agent
spec:
  policyName: sandbar-agent-evictions
  validationActions: [Deny]
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
