# A pool whose sandboxes only pods labelled app=gateway can reach, and which can reach nothing.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: isolated
spec:
  networkPolicy:
    ingress:
    - from:
      - podSelector:
          matchLabels: {app: gateway}
      ports:
      - port: 8080
    # With no egress rules, that direction is closed.
  podTemplate:
    spec:
      containers:
      - name: main
        image: python:3.13-slim
        command: [python, -m, http.server, "8080"]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: isolated
spec:
  replicas: 1
  # An edit of the pod spec replaces the members that nobody has claimed.
  updateStrategy:
    type: Recreate
  sandboxTemplateRef:
    name: isolated
