apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxes.agents.x-k8s.io
spec:
  group: agents.x-k8s.io
  names:
    kind: Sandbox
    listKind: SandboxList
    plural: sandboxes
    shortNames:
    - sandbox
    singular: sandbox
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.operatingMode
      name: Mode
      priority: 1
      type: string
    - jsonPath: .status.podIPs[0]
      name: IP
      priority: 1
      type: string
    - jsonPath: .status.nodeName
      name: Node
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: One stateful pod with a stable name, which can be suspended and resumed.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The sandbox that is wanted.
            properties:
              failedPodPolicy:
                default: Retain
                description: >-
                  Whether a pod that has failed stays (Retain), or is replaced after a growing
                  delay (Recreate). Volumes are kept either way.
                enum:
                - Retain
                - Recreate
                type: string
              operatingMode:
                default: Running
                description: >-
                  Suspended removes the pod and keeps the volumes. Running starts a new pod on
                  them.
                enum:
                - Running
                - Suspended
                type: string
              persistentVolumeClaimRetentionPolicy:
                description: What becomes of the sandbox's PersistentVolumeClaims.
                properties:
                  whenDeleted:
                    default: Delete
                    description: Whether they go with the Sandbox, or outlive it.
                    enum:
                    - Delete
                    - Retain
                    type: string
                type: object
              podTemplate:
                description: The sandbox's one pod.
                properties:
                  metadata:
                    description: Labels and annotations, which are kept in step on the running pod.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations for the pod.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels for the pod.
                        type: object
                    type: object
                  spec:
                    description: A PodSpec, which the API server checks when the pod is created.
                    properties:
                      containers:
                        description: The pod's containers.
                        items:
                          description: A container, as in any pod.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - containers
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
              service:
                description: >-
                  True gives the sandbox a headless Service, and false removes it. Unset creates
                  none, but keeps one that exists.
                type: boolean
              shutdownPolicy:
                default: Retain
                description: Whether an expired Sandbox stays, with its volumes (Retain), or is deleted.
                enum:
                - Retain
                - Delete
                type: string
              shutdownTime:
                description: When the Sandbox expires, and loses its pod and Service.
                format: date-time
                type: string
              volumeClaimTemplates:
                description: The sandbox's persistent volumes.
                items:
                  description: One volume. A container that wants it must mount it by name.
                  properties:
                    metadata:
                      description: Names and marks the volume.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations for the PersistentVolumeClaim.
                          type: object
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels for the PersistentVolumeClaim.
                          type: object
                        name:
                          description: The volume's name in the pod. Its PersistentVolumeClaim is NAME-SANDBOX.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    spec:
                      description: A PersistentVolumeClaimSpec.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - metadata
                  - spec
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: each volume needs a name of its own
                  rule: self.all(a, self.exists_one(b, b.metadata.name == a.metadata.name))
            required:
            - podTemplate
            type: object
            x-kubernetes-validations:
            - message: volumeClaimTemplates cannot change once the Sandbox exists
              rule: "(has(self.volumeClaimTemplates) ? self.volumeClaimTemplates : []) == (has(oldSelf.volumeClaimTemplates) ? oldSelf.volumeClaimTemplates : [])"
          status:
            description: What the controller last saw.
            properties:
              conditions:
                description: Ready says whether the sandbox can be used. The others add detail.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the condition last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause in full, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause as one CamelCase word, for programs.
                      maxLength: 1024
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      maxLength: 316
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              nodeName:
                description: The node that its pod is on.
                type: string
              podIPs:
                description: The addresses of its pod.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              selector:
                description: A label selector that finds its pod.
                type: string
              service:
                description: The name of its Service, if it has one.
                type: string
              serviceFQDN:
                description: The full DNS name of that Service.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: >-
            with spec.service true, the name also names a Service, so it may have at most
            63 characters
          rule: "!has(self.spec.service) || !self.spec.service || size(self.metadata.name) <= 63"
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxtemplates.extensions.agents.x-k8s.io
spec:
  group: extensions.agents.x-k8s.io
  names:
    kind: SandboxTemplate
    listKind: SandboxTemplateList
    plural: sandboxtemplates
    shortNames:
    - sandboxtemplate
    singular: sandboxtemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.podTemplate.spec.containers[0].image
      name: Image
      priority: 1
      type: string
    - jsonPath: .spec.networkPolicyManagement
      name: Network
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The pattern from which pools and claims make Sandboxes.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What each Sandbox is made of, and what a claim may add.
            properties:
              envVarsInjectionPolicy:
                default: Disallowed
                description: >-
                  Whether a claim may bring no environment variables (Disallowed), only new ones
                  (Allowed), or also replace the template's (Overrides).
                enum:
                - Disallowed
                - Allowed
                - Overrides
                type: string
              failedPodPolicy:
                default: Retain
                description: >-
                  Whether a pod that has failed stays (Retain), or is replaced after a growing
                  delay (Recreate). Volumes are kept either way.
                enum:
                - Retain
                - Recreate
                type: string
              networkPolicy:
                description: >-
                  Replaces the default rules in both directions. A direction with no rules is
                  closed.
                properties:
                  egress:
                    description: What a sandbox may reach.
                    items:
                      description: A NetworkPolicyEgressRule.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                    x-kubernetes-list-type: atomic
                  ingress:
                    description: Who may reach a sandbox.
                    items:
                      description: A NetworkPolicyIngressRule.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              networkPolicyManagement:
                default: Managed
                description: Whether the controller keeps a NetworkPolicy for these sandboxes.
                enum:
                - Managed
                - Unmanaged
                type: string
              persistentVolumeClaimRetentionPolicy:
                description: What becomes of the sandbox's PersistentVolumeClaims.
                properties:
                  whenDeleted:
                    default: Delete
                    description: Whether they go with the Sandbox, or outlive it.
                    enum:
                    - Delete
                    - Retain
                    type: string
                type: object
              podTemplate:
                description: The sandbox's one pod.
                properties:
                  metadata:
                    description: Labels and annotations, which are kept in step on the running pod.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations for the pod.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels for the pod.
                        type: object
                    type: object
                  spec:
                    description: A PodSpec, which the API server checks when the pod is created.
                    properties:
                      containers:
                        description: The pod's containers.
                        items:
                          description: A container, as in any pod.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - containers
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
              service:
                description: >-
                  True gives the sandbox a headless Service, and false removes it. Unset creates
                  none, but keeps one that exists.
                type: boolean
              volumeClaimTemplates:
                description: The sandbox's persistent volumes.
                items:
                  description: One volume. A container that wants it must mount it by name.
                  properties:
                    metadata:
                      description: Names and marks the volume.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations for the PersistentVolumeClaim.
                          type: object
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels for the PersistentVolumeClaim.
                          type: object
                        name:
                          description: The volume's name in the pod. Its PersistentVolumeClaim is NAME-SANDBOX.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    spec:
                      description: A PersistentVolumeClaimSpec.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - metadata
                  - spec
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: each volume needs a name of its own
                  rule: self.all(a, self.exists_one(b, b.metadata.name == a.metadata.name))
              volumeClaimTemplatesPolicy:
                default: Disallowed
                description: >-
                  Whether a claim may bring no volumes (Disallowed), only new ones (Allowed), or
                  also replace the template's (Overrides).
                enum:
                - Disallowed
                - Allowed
                - Overrides
                type: string
            required:
            - podTemplate
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxwarmpools.extensions.agents.x-k8s.io
spec:
  group: extensions.agents.x-k8s.io
  names:
    kind: SandboxWarmPool
    listKind: SandboxWarmPoolList
    plural: sandboxwarmpools
    shortNames:
    - swp
    singular: sandboxwarmpool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.sandboxTemplateRef.name
      name: Template
      priority: 1
      type: string
    - jsonPath: .metadata.annotations.berm\.dev/status
      name: Status
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Sandboxes started ahead of time, so that a claim need not wait for one.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The pool that is wanted.
            properties:
              readinessGracePeriodSeconds:
                description: How long a member may take to turn Ready. It overrides the controller's flag.
                format: int32
                minimum: 30
                type: integer
              replicas:
                default: 1
                description: >-
                  How many members to keep. A scale policy may choose another number, unless this
                  is 0.
                format: int32
                minimum: 0
                type: integer
              sandboxTemplateRef:
                description: The SandboxTemplate that members are made from.
                properties:
                  name:
                    description: Its name, in this namespace.
                    type: string
                required:
                - name
                type: object
              updateStrategy:
                description: What a change of the template does to members.
                properties:
                  type:
                    default: OnReplenish
                    description: >-
                      Whether outdated members stay until claimed (OnReplenish), or are replaced at
                      once (Recreate).
                    enum:
                    - OnReplenish
                    - Recreate
                    type: string
                type: object
            required:
            - sandboxTemplateRef
            type: object
          status:
            description: What the controller last saw.
            properties:
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                minimum: 0
                type: integer
              readyReplicas:
                description: The members that are Ready.
                format: int32
                type: integer
              replicas:
                description: The members that are not being deleted, ready or not.
                format: int32
                type: integer
              selector:
                description: A label selector that finds the members and their pods.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxclaims.extensions.agents.x-k8s.io
spec:
  group: extensions.agents.x-k8s.io
  names:
    kind: SandboxClaim
    listKind: SandboxClaimList
    plural: sandboxclaims
    shortNames:
    - sandboxclaim
    singular: sandboxclaim
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.sandbox.name
      name: Sandbox
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.warmPoolRef.name
      name: Pool
      priority: 1
      type: string
    - jsonPath: .status.sandbox.podIPs[0]
      name: IP
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: "A request for one Sandbox: a warm one from a pool if it has any, else a new one."
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The sandbox that is wanted.
            properties:
              additionalPodMetadata:
                description: Labels and annotations to add to the template's.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the pod.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the pod.
                    type: object
                type: object
              env:
                description: >-
                  Environment variables to set, if the template allows it. A claim with any
                  starts cold.
                items:
                  description: One variable.
                  properties:
                    containerName:
                      description: The container or init container that gets it. Unset, the first container.
                      type: string
                    name:
                      description: The variable's name.
                      type: string
                    value:
                      description: Its value.
                      type: string
                  required:
                  - name
                  - value
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lifecycle:
                description: When and how the claim ends.
                properties:
                  shutdownPolicy:
                    default: Retain
                    description: >-
                      Whether an expired claim stays without its Sandbox (Retain), is deleted
                      (Delete), or is deleted once its pod is gone (DeleteForeground).
                    enum:
                    - Retain
                    - Delete
                    - DeleteForeground
                    type: string
                  shutdownTime:
                    description: The claim expires at this time, at the latest.
                    format: date-time
                    type: string
                  ttlSecondsAfterFinished:
                    description: The claim expires this long after its pod has finished.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              volumeClaimTemplates:
                description: Volumes to add, if the template allows it. A claim with any starts cold.
                items:
                  description: One volume. A container that wants it must mount it by name.
                  properties:
                    metadata:
                      description: Names and marks the volume.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations for the PersistentVolumeClaim.
                          type: object
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels for the PersistentVolumeClaim.
                          type: object
                        name:
                          description: The volume's name in the pod. Its PersistentVolumeClaim is NAME-SANDBOX.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    spec:
                      description: A PersistentVolumeClaimSpec.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - metadata
                  - spec
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: each volume needs a name of its own
                  rule: self.all(a, self.exists_one(b, b.metadata.name == a.metadata.name))
              warmPoolRef:
                description: The SandboxWarmPool to draw from. Its template also serves a cold start.
                properties:
                  name:
                    description: Its name, in this namespace.
                    type: string
                required:
                - name
                type: object
            required:
            - warmPoolRef
            type: object
          status:
            description: What the controller last saw.
            properties:
              conditions:
                description: Ready says whether the sandbox can be used. The others add detail.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the condition last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause in full, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause as one CamelCase word, for programs.
                      maxLength: 1024
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      maxLength: 316
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              sandbox:
                description: The Sandbox that serves this claim.
                properties:
                  name:
                    description: Its name, which for a warm start is not the claim's.
                    type: string
                  podIPs:
                    description: The addresses of its pod.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  serviceFQDN:
                    description: The full DNS name of its Service, if it has one.
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
