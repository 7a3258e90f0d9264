# A claim that a router can find through the session store. Its pool is empty, so it starts cold.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: web
spec:
  podTemplate:
    spec:
      containers:
      - name: main
        image: python:3.13-slim
        command: [python, -m, http.server, "8080"]
        ports:
        - containerPort: 8080
        readinessProbe:
          tcpSocket: {port: 8080}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: web
spec:
  replicas: 0
  sandboxTemplateRef:
    name: web
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: chat
  annotations:
    berm.dev/session: "true"
spec:
  warmPoolRef:
    name: web
