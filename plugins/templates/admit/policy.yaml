plugin: plugin.wasm
# Without `match`, the policy applies to everything.
# match:
#   namespaces: [team-a]
#   matchLabels: {tier: batch}
settings:
  maxClaims: 10
  maxWait: 2m
