# Shares 20 places with batch, goes first when one comes free, and picks its size by a label.
apiVersion: v1
kind: ConfigMap
metadata:
  name: interactive
  namespace: berm-system
  labels:
    berm.dev/policy: admit
data:
  policy.yaml: |
    plugin: builtin:gate
    priority: 1
    match:
      namespaces: [product]
      matchLabels: {team: interactive}
    settings:
      maxClaims: 20
      priority: 10
      sizes:
        label: size
        values:
          medium: {cpu: 1, memory: 1Gi}
          large: {cpu: 4, memory: 8Gi}
