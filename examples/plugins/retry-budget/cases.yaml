- name: retries an eviction
  input: {operation: run, cause: Evicted}
  expect: {verdict: retry, after: 5s, reason: retry 1 of 5}
- name: doubles the pause
  input: {operation: run, cause: Evicted, attempt: 3}
  expect: {verdict: retry, after: 20s}
- name: up to its limit
  input: {operation: run, cause: Evicted, attempt: 5}
  expect: {verdict: retry, after: 30s}
- name: gives up when the budget is spent
  input: {operation: run, cause: Evicted, attempt: 6}
  expect: roll-back
- name: each cause has its own budget
  input: {operation: run, cause: OOMKilled, attempt: 2}
  expect: {verdict: roll-back, reason: OOMKilled}
- name: gives a slow registry time
  input: {cause: ImagePullBackOff, elapsed: 20s}
  expect: {verdict: no-opinion, askAgain: 70s}
- name: but no retry
  input: {cause: ImagePullBackOff, elapsed: 90s}
  expect: roll-back
- name: leaves other causes alone
  input: {cause: Unschedulable}
  expect: no-opinion
- name: refuses to end every start-up
  settings: {budgets: {Starting: {retries: 1}}}
  expect: {verdict: error, reason: ordinary start-up}
- name: refuses a misspelt key
  settings: {budgets: {Evicted: {retrys: 1}}}
  expect: {verdict: error, reason: unknown key `retrys`}
