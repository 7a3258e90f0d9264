- name: a listed node is left to the next policy
  input: {pod: {node: gpu-1}}
  expect: no-opinion
- name: so is one that fits a pattern
  input: {pod: {node: secure-eu-7}}
  expect: no-opinion
- name: a name must match whole
  input: {pod: {node: gpu-12}}
  expect: {verdict: reject, reason: gpu-12 is not listed}
- name: a pod without a node is rejected
  input: {pod: {node: null}}
  expect: reject
- name: a loss of readiness is not held up
  input: {proposed: not-ready, pod: {node: gpu-12}}
  expect: no-opinion
- name: one name stands for a list
  settings: {nodes: gpu-12}
  input: {pod: {node: gpu-12}}
  expect: no-opinion
- name: an empty list is refused
  settings: {nodes: []}
  expect: {verdict: error, reason: no node listed}
- name: a misspelt key is refused
  settings: {node: gpu-1}
  expect: {verdict: error, reason: unknown key `node`}
