# Made by `make generate` from controller/api.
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
