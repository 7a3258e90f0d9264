# Three Python sandboxes, kept warm until somebody claims one.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: python
spec:
  podTemplate:
    metadata:
      annotations:
        # Only the node of `berm local` reads this: it stands in for a real start-up.
        local.berm.dev/start-delay: 1s
    spec:
      containers:
      - name: main
        image: python:3.13-slim
        command: [sleep, infinity]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: python
spec:
  replicas: 3
  sandboxTemplateRef:
    name: python
