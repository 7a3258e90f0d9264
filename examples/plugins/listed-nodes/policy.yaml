plugin: plugin.wasm
# Before any policy that might accept the pod.
priority: 100
match:
  namespaces: [regulated]
settings:
  nodes: [secure-*, gpu-1]
