apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: python
  namespace: product
  annotations:
    # No policy can give a claim more.
    berm.dev/max-size: cpu=4,memory=8Gi
spec:
  podTemplate:
    spec:
      containers:
      - name: main
        image: python:3.13-slim
        command: [sleep, infinity]
        resources:
          limits: {cpu: 250m, memory: 256Mi}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: interactive
  namespace: product
spec:
  replicas: 3
  sandboxTemplateRef:
    name: python
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: batch
  namespace: product
  labels:
    team: batch
spec:
  replicas: 1
  sandboxTemplateRef:
    name: python
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: python
  namespace: free
  annotations:
    # Without this, no policy can end a sandbox.
    berm.dev/lifetime: expire
spec:
  podTemplate:
    spec:
      containers:
      - name: main
        image: python:3.13-slim
        command: [sleep, infinity]
        resources:
          limits: {cpu: 250m, memory: 256Mi}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: python
  namespace: free
spec:
  replicas: 2
  sandboxTemplateRef:
    name: python
