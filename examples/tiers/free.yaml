# Matched by namespace alone, since a tenant chooses its own labels.
apiVersion: v1
kind: ConfigMap
metadata:
  name: free
  namespace: berm-system
  labels:
    berm.dev/policy: admit
data:
  policy.yaml: |
    plugin: builtin:gate
    match:
      namespaces: [free]
    settings:
      maxClaims: 5
      coldStart: false
      maxWait: 30m
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: free-hour
  namespace: berm-system
  labels:
    berm.dev/policy: lifetime
data:
  policy.yaml: |
    plugin: builtin:idle
    match:
      namespaces: [free]
    # Five at a time end five an hour, so more means that something is wrong.
    budget: {disruptions: 20, per: 10m}
    settings:
      maxAge: 1h
