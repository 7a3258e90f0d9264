- name: serves a claim under the limit
  input: { waited: 30s }
  expect: { verdict: serve, limit: { maxClaims: 10 }, askAgain: 1m30s }
- name: refuses a claim that has queued for too long
  input: { waited: 2m, queued: true }
  expect: { verdict: refuse, reason: no place }
- name: gives a late claim its chance before it refuses it
  input: { waited: 5m }
  expect: serve
- name: leaves alone a claim that lost its sandbox
  input: { waited: 5m, queued: true, lostSandbox: true }
  expect: no-opinion
