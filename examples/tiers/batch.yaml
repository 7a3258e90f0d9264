# Every other claim in the namespace waits behind those.
apiVersion: v1
kind: ConfigMap
metadata:
  name: batch
  namespace: berm-system
  labels:
    berm.dev/policy: admit
data:
  policy.yaml: |
    plugin: builtin:gate
    match:
      namespaces: [product]
    settings:
      maxClaims: 20
---
# Its jobs start on the hour, so its pool is full by then.
apiVersion: v1
kind: ConfigMap
metadata:
  name: batch-hourly
  namespace: berm-system
  labels:
    berm.dev/policy: scale
data:
  policy.yaml: |
    plugin: builtin:schedule
    match:
      namespaces: [product]
      matchLabels: {team: batch}
    settings:
      timeZone: UTC
      windows:
      - {cron: "0 * * * *", for: 2m, target: 15}
