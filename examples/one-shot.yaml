# A claim that runs one task, and is deleted an hour after the task ends. It starts cold, as every
# claim with variables or volumes of its own does.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: task
spec:
  envVarsInjectionPolicy: Allowed
  podTemplate:
    metadata:
      annotations:
        # Only the node of `berm local` reads this: it stands in for the end of the task.
        local.berm.dev/behavior: succeeded
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: python:3.13-slim
        command: [python, -c, $(TASK)]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: task
spec:
  replicas: 0
  sandboxTemplateRef:
    name: task
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: task
spec:
  warmPoolRef:
    name: task
  env:
  - name: TASK
    value: print(6 * 7)
  lifecycle:
    ttlSecondsAfterFinished: 3600
    shutdownPolicy: Delete
