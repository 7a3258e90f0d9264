# A cold start from the template in pool.yaml, labelled so that policies/settle-first.yaml applies.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: on-demand
spec:
  replicas: 0
  sandboxTemplateRef:
    name: python
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: careful
  labels:
    tier: careful
spec:
  warmPoolRef:
    name: on-demand
