# The schema of the chart's values. `make generate` adds the definitions `extension` and `pool` from the CRDs, and
# refuses unknown keys in every object that lists its properties.
$schema: http://json-schema.org/draft-07/schema#
type: object
required: [image, logs, agent, controller, probes, admissionPolicies, hooks, monitoring]
properties:
  global: {type: object, description: "Helm's own, for when this is a subchart."}
  enabled: {type: boolean, description: "For a parent chart's condition. This chart does not read it."}
  image:
    type: object
    required: [repository, pullPolicy]
    properties:
      repository: {type: string, pattern: '^([^/@\s]+/)*[^/:@\s]+$', description: With no tag or digest.}
      tag: {type: string, pattern: '^([A-Za-z0-9_][A-Za-z0-9._-]{0,127})?$'}
      digest: {type: string, pattern: '^(sha256:[0-9a-f]{64})?$'}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
      pullSecrets: {$ref: "#/definitions/names"}
  sandboxes:
    type: object
    propertyNames: {$ref: "#/definitions/name"}
    additionalProperties:
      type: [object, "null"]
      required: [extension]
      properties:
        extension: {$ref: "#/definitions/extension"}
        pool: {$ref: "#/definitions/pool"}
        runtimeClasses:
          type: object
          additionalProperties:
            type: object
            properties:
              create: {type: boolean}
              name: {$ref: "#/definitions/name"}
              overhead: {$ref: "#/definitions/quantities"}
              tolerations: {$ref: "#/definitions/objects"}
              labels: {$ref: "#/definitions/strings"}
              annotations: {$ref: "#/definitions/strings"}
  keySlots: {type: [boolean, "null"]}
  logs:
    type: object
    properties:
      format: {enum: [text, json]}
      level: {enum: [error, warn, info, debug, trace]}
  agent:
    type: object
    required: [runtime, proxy, caBundle, maxUnavailable]
    properties:
      installDir: {type: string, pattern: '^(/[A-Za-z0-9_][A-Za-z0-9._-]*){2,}$'}
      runtime:
        type: object
        properties:
          socket: {type: string, pattern: '^((unix://)?/\S+)?$'}
          unit: {type: string, pattern: '^[A-Za-z0-9:_.@-]*$'}
          config: {type: string, pattern: '^(/.+)?$'}
      guardTimeout: {$ref: "#/definitions/duration"}
      proxy:
        type: object
        properties:
          http: {type: string}
          https: {type: string}
          noProxy: {type: string}
      caBundle:
        type: object
        required: [key]
        properties:
          configMap: {type: string}
          key: {type: string, minLength: 1}
      pullSecrets: {$ref: "#/definitions/names"}
      maxUnavailable: {type: [integer, string], minimum: 1, pattern: '^([1-9][0-9]?|100)%$'}
      nodeSelector: {$ref: "#/definitions/strings"}
      affinity: {type: object}
      tolerations: {$ref: "#/definitions/objects"}
      priorityClassName: {type: string}
      resources: {$ref: "#/definitions/resources"}
      podLabels: {$ref: "#/definitions/strings"}
      podAnnotations: {$ref: "#/definitions/strings"}
      extraEnv: {$ref: "#/definitions/objects"}
  controller:
    type: object
    required: [replicas]
    properties:
      replicas: {type: integer, minimum: 0}
      nodeSelector: {$ref: "#/definitions/strings"}
      affinity: {type: object}
      tolerations: {$ref: "#/definitions/objects"}
      priorityClassName: {type: string}
      resources: {$ref: "#/definitions/resources"}
      podLabels: {$ref: "#/definitions/strings"}
      podAnnotations: {$ref: "#/definitions/strings"}
      extraEnv: {$ref: "#/definitions/objects"}
  probes:
    type: object
    required: [namespace]
    properties:
      namespace: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
      timeout: {$ref: "#/definitions/duration"}
      pullSecrets: {$ref: "#/definitions/names"}
      resources: {$ref: "#/definitions/resources"}
  admissionPolicies:
    type: object
    required: [enabled, evictions]
    properties:
      enabled: {type: boolean}
      evictions: {type: boolean}
  hooks:
    type: object
    required: [uninstallTimeout]
    properties:
      upgradeCRDs: {type: boolean}
      disableNodes: {type: boolean}
      uninstallTimeout: {$ref: "#/definitions/duration"}
  openshift: {type: [boolean, "null"]}
  monitoring:
    type: object
    properties:
      podMetrics: {type: boolean}
      runtimeMetrics: {type: boolean}
      podMonitor:
        type: object
        required: [interval]
        properties:
          enabled: {type: boolean}
          interval: {$ref: "#/definitions/duration"}
          labels: {$ref: "#/definitions/strings"}
      rules: {$ref: "#/definitions/optionalObject"}
      dashboard: {$ref: "#/definitions/optionalObject"}
definitions:
  name: {type: string, maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'}
  names: {type: array, items: {$ref: "#/definitions/name"}}
  duration: {type: string, pattern: '^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$', minLength: 2}
  strings: {type: object, additionalProperties: {type: string}}
  objects: {type: array, items: {type: object}}
  quantities: {type: object, additionalProperties: {type: [string, number]}}
  resources:
    type: object
    properties:
      requests: {$ref: "#/definitions/quantities"}
      limits: {$ref: "#/definitions/quantities"}
  optionalObject:
    type: object
    properties:
      enabled: {type: boolean}
      labels: {$ref: "#/definitions/strings"}
