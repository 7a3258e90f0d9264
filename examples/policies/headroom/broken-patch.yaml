# A bad edit to the headroom ConfigMap, for `kubectl patch --patch-file`.
data:
  policy.yaml: |
    plugin: headroom.wasm
    settings:
      spare: plenty
