# Berm suspends a sandbox only if its SandboxTemplate has the annotation `berm.dev/lifetime: suspend`.
# The value `expire` allows both verdicts.
plugin: plugin.wasm
# Without `match`, the policy applies to everything.
# match:
#   namespaces: [team-a]
#   matchLabels: {tier: batch}
# In each namespace, it pauses once it has expired this many sandboxes. A suspension does not count.
budget: { disruptions: 5, per: 10m }
settings:
  suspendAfter: 15m
