# Made by `make generate` from controller/api.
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
