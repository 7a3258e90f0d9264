# What test_sdk.py claims from.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: agent}
spec:
  service: true
  envVarsInjectionPolicy: Allowed
  volumeClaimTemplatesPolicy: Allowed
  podTemplate:
    spec:
      containers:
      - name: main
        image: example.invalid/sandbox:1
        ports: [{containerPort: 8888}]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: typo}
spec:
  podTemplate:
    spec:
      containers: [{name: main, image: example.invalid/missing:1}]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: warm}
spec: {replicas: 1, sandboxTemplateRef: {name: agent}}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: empty}
spec: {replicas: 0, sandboxTemplateRef: {name: agent}}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: typo}
spec: {replicas: 0, sandboxTemplateRef: {name: typo}}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: orphaned}
spec: {replicas: 0, sandboxTemplateRef: {name: nowhere}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: fail-fast
  labels: {berm.dev/policy: rollback}
data:
  policy.yaml: |
    plugin: builtin:rules
    settings:
      rules:
      - when: {operation: provision, cause: ImagePullBackOff}
        then: roll-back
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sizes
  labels: {berm.dev/policy: admit}
data:
  policy.yaml: |
    plugin: builtin:gate
    match: {matchExpressions: [{key: size, operator: Exists}]}
    settings:
      sizes: {label: size, values: {small: {cpu: 1}}}
