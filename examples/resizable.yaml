# A Sandbox whose CPU and memory can change while it runs.
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata:
  name: builder
  annotations:
    berm.dev/resize: in-place
spec:
  podTemplate:
    spec:
      containers:
      - name: main
        image: python:3.13-slim
        command: [sleep, infinity]
        resources:
          limits: {cpu: 250m, memory: 128Mi}
