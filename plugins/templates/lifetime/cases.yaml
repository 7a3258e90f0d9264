- name: suspends a sandbox that nobody uses
  input:
    activity:
      ports: [{ number: 8888, sinceByte: 20m }]
  expect: suspend
- name: names the moment at which it would be idle
  input:
    age: 1h
    activity:
      ports: [{ number: 8888, sinceByte: 20m }, { number: 22, sinceByte: 5m }]
  expect: { verdict: keep, after: 10m }
- name: keeps a sandbox with an open connection
  input:
    activity:
      ports: [{ sinceByte: 20m, openConnections: 1 }]
  expect: keep
- name: gives a sandbox that just woke its full time
  input:
    readyFor: 1m
    activity:
      ports: [{ sinceByte: 3h }]
  expect: { verdict: keep, after: 14m }
- name: suspends nothing while the traffic is unknown
  input: { age: 3h }
  expect: { verdict: no-opinion, askAgain: 15m }
