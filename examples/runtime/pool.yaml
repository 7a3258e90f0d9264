# Sandboxes that the SDKs can run commands in. Their files outlast a sleep.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: runtime
  annotations:
    berm.dev/lifetime: suspend
spec:
  volumeClaimTemplates:
  - metadata: {name: files}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 1Gi}}
  podTemplate:
    spec:
      containers:
      - name: main
        image: python:3.13-slim
        # The paths are relative, so that `berm local --run-pods` can run this too.
        workingDir: /sandbox
        command: [python3, runtime/server.py, files]
        env:
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
        ports: [{containerPort: 8888}]
        volumeMounts:
        - {name: runtime, mountPath: /sandbox/runtime}
        - {name: files, mountPath: /sandbox/files}
      volumes:
      - name: runtime
        configMap: {name: runtime}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: runtime
spec:
  replicas: 1
  sandboxTemplateRef: {name: runtime}
