# Keeps two more sandboxes warm than each pool asks for. The ConfigMap that holds this file also
# needs plugins/dist/headroom.wasm, and the label berm.dev/policy=scale.
plugin: headroom.wasm
settings:
  spare: 2
