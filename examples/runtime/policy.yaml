# Five seconds is for a quick look. In earnest, allow a model its time to think, such as 15m.
apiVersion: v1
kind: ConfigMap
metadata:
  name: nap
  namespace: berm-system
  labels:
    berm.dev/policy: lifetime
data:
  policy.yaml: |
    plugin: builtin:idle
    match:
      matchLabels: {example.com/sleeps: soon}
    settings:
      suspendAfter: 5s
