# Sets every value, so that each branch of the templates is rendered.
image: {repository: registry.example/berm, tag: "20260101", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
replicas: "3"
config:
  max-pool-size: 1000000
  sandbox-warm-pool-replenish-delay: 1s
  disable-sandbox-events: true
policies:
  fail-fast:
    hook: rollback
    priority: 10
    plugin: builtin:rules
    budget: {disruptions: 5, per: 10m}
    settings:
      rules:
      - when: {operation: provision, cause: ImagePullBackOff, after: 1s}
        then: roll-back
  removed: null
policyCheck: {failUpgrade: true, timeout: 2m}
plugins: {registries: [registry.example/plugins, other.example], pullSecrets: [plugins]}
router:
  enabled: true
  authzMode: rbac
  namespace: routers-of-everything
  replicas: "3"
  tlsSecret: router-tls
  shutdownSeconds: "60"
  nodeSelector: {pool: edge}
  podLabels: {team: agents}
  podAnnotations: {example.com/note: "1"}
  extraArgs: [--hold-timeout=30s]
sessionStore: {url: "redis://valkey.example:6379", password: "12345678", clusterName: west}
log: {level: debug, format: json}
journal: true
tracing: {endpoint: "http://collector.example:4318"}
metrics:
  serviceMonitor: {enabled: true, labels: {release: monitoring}}
  alerts: {enabled: true, labels: {release: monitoring}}
  dashboard: {enabled: true}
topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - {weight: 1, preference: {matchExpressions: [{key: spot, operator: DoesNotExist}]}}
priorityClassName: system-cluster-critical
podLabels: {team: agents}
podAnnotations: {example.com/note: "1"}
serviceAccount: {name: controller, annotations: {example.com/role: berm}}
rbac: {ownerReferencesPermissionEnforcement: true, userRoles: true}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {team: monitoring}}}]
  requestsFrom: [{ipBlock: {cidr: 10.0.0.0/8}}]
  egress: [{ports: [{port: 443}]}]
extraArgs: [--plugin-memory=128Mi]
extraEnv: [{name: RUST_LOG, value: info}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
