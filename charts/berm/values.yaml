image:
  # The name that `make image` gives. Push that image to your own registry, and name it here.
  repository: localhost/berm
  # Empty is the chart's appVersion.
  tag: ""
  # sha256:…, which outranks the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by.
replicas: 2

crds:
  # false where the upstream controller's CRDs are installed, or another release's. An uninstall keeps them.
  install: true

# The one namespace to serve. Berm then gets no cluster-wide rights, but for checking tokens if there is a
# router. Empty is every namespace.
watchNamespace: ""
# Or several, likewise. Each must exist, so take one off this list before you delete it.
watchNamespaces: []
# Whoever may write ConfigMaps here has authority over every sandbox. Empty is the release's namespace.
policyNamespace: ""
# Where the leader Lease is. Two releases cannot share it. Empty is the release's namespace.
leaderElectionNamespace: ""
# Serve templates, pools and claims as well as Sandboxes.
extensions: true

# Tuning flags without their dashes, such as `max-pool-size: 200`. They go into the ConfigMap
# agent-sandbox-config, where `berm explain` finds them too. A change restarts Berm.
config: {}

# Policies by name. Each has its `hook`, the keys of a policy.yaml, and any plugin in `binaryData`, as
# base64. A change restarts nothing.
policies: {}
#   fail-fast:
#     hook: rollback
#     plugin: builtin:rules
#     budget: {disruptions: 5, per: 10m}
#     settings:
#       rules:
#       - when: {operation: provision, cause: ImagePullBackOff, after: 30s}
#         then: roll-back

policyCheck:
  # Fail an install or upgrade if the controller rejects one of the policies above. `helm test` checks
  # every policy, whatever this says.
  failUpgrade: false
  # How long either waits for the controller's answer. Keep it below Helm's --timeout.
  timeout: 4m

plugins:
  # Where oci:// plugins may come from: REGISTRY or REGISTRY/PATH.
  registries: []
  # The Secrets in the policy namespace that a policy's imagePullSecret may name. Berm can read no other.
  pullSecrets: []

# What the SDKs send their requests to. It also tells the controller which sandboxes are idle, and wakes them.
router:
  enabled: false
  # Who may reach a sandbox: rbac, tokenreview or allow-all. The SDKs' default tunnel needs allow-all.
  authzMode: ""
  # Where the Python SDK and the templates' default NetworkPolicy look for it. Whoever may create pods there
  # can pose as a router. It needs its own copy of any imagePullSecrets.
  namespace: agent-sandbox-system
  # false where that exists already. An uninstall keeps it.
  createNamespace: true
  # Each uses one core at most.
  replicas: 2
  # A Secret of the type kubernetes.io/tls in that namespace, to serve port 8443 as well.
  tlsSecret: ""
  # How long a replica that is being removed waits for its open requests and WebSockets.
  shutdownSeconds: 600
  resources:
    requests:
      cpu: 100m
      memory: 64Mi
    limits:
      memory: 1Gi
  topologySpreadConstraints: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  extraArgs: []

sessionStore:
  # redis://HOST[:PORT], or rediss:// for TLS. Empty turns sessions off.
  url: ""
  # Either the password, which the chart puts in a Secret, or a Secret of your own that has it.
  password: ""
  existingSecret: ""
  existingSecretKey: password
  # Needed only where clusters share both the store and a certificate authority: give each its own.
  clusterName: ""

log:
  # debug, info, warn or error.
  level: info
  # text or json.
  format: text

# Write each policy decision to standard output, for `berm policy replay`.
journal: false

tracing:
  # An OTLP/HTTP receiver, such as http://collector.monitoring:4318. Empty turns tracing off.
  endpoint: ""

metrics:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    # Leave room for the process that compiles a plugin, which --plugin-compile-memory limits to 1Gi.
    memory: 1536Mi

podDisruptionBudget:
  # Only with more than one replica: for a lone one it would protect nothing.
  enabled: true

# Empty spreads the replicas over nodes and zones, where it can.
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}

serviceAccount:
  create: true
  # Empty is the name of the Deployment.
  name: ""
  annotations: {}

rbac:
  create: true
  # true on a cluster with the admission plugin of this name, such as OpenShift.
  ownerReferencesPermissionEnforcement: false
  # Add the four kinds to the roles view, edit and admin, and make a ClusterRole for tenants who may only claim.
  userRoles: false

# Closes every port of the controller and the router, but the controller's to its routers.
networkPolicy:
  enabled: false
  # Who may scrape /metrics, as the `from` of an ingress rule. Empty is nobody.
  metricsFrom: []
  # Likewise, who may send requests to the router. The SDKs' default tunnel needs no rule.
  requestsFrom: []
  # If there are any, the controller's only egress rules. It needs the API server, and perhaps DNS, a session
  # store, registries and a collector.
  egress: []

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
