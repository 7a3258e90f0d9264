# kubectl apply -k examples/runtime
resources: [pool.yaml, policy.yaml]
configMapGenerator:
- name: runtime
  files: [server.py]
  options: {disableNameSuffixHash: true}
