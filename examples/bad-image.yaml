# A claim whose image cannot be pulled. Its pool keeps nothing warm, so it starts cold.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: typo
spec:
  podTemplate:
    spec:
      containers:
      - name: main
        image: python:missing
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: typo
spec:
  replicas: 0
  sandboxTemplateRef:
    name: typo
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: typo
spec:
  warmPoolRef:
    name: typo
