# Three teams. Apply with `kubectl apply -k examples/tiers`.
resources:
- namespaces.yaml
- pools.yaml
- interactive.yaml
- batch.yaml
- free.yaml
