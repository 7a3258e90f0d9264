# Berm's docs/troubleshooting.md says what to do for each.
groups:
- name: berm
  rules:
  - alert: BermHasNoLeader
    expr: |-
      absent(berm_leader{job="BERM_JOB"} == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "No replica of Berm leads, so no claim is served."
  - alert: BermWatchIsDown
    expr: |-
      berm_watch_up{job="BERM_JOB"} == 0
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.instance }} cannot watch {{ $labels.kind }}."
  - alert: BermClaimsAreStuck
    expr: |-
      max by (job, namespace) (berm_claims_longest_wait_seconds{job="BERM_JOB"}) > 300
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: "A claim in {{ $labels.namespace }} has waited for {{ $value | humanizeDuration }}."
  - alert: BermPoolIsNotReady
    expr: |-
      agent_sandbox_warmpool_size{job="BERM_JOB", sandbox_status="ready"} == 0
      and ignoring (sandbox_status) agent_sandbox_warmpool_size{job="BERM_JOB", sandbox_status="pending"} > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "The pool {{ $labels.namespace }}/{{ $labels.warmpool_name }} has members, and none is ready."
  - alert: BermPoolIsRolledBack
    expr: |-
      max by (job, namespace, warmpool_name) (berm_pool_rollout{job="BERM_JOB", state="RolledBack"}) == 1
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: "The pool {{ $labels.namespace }}/{{ $labels.warmpool_name }} still runs what its template was to replace."
  - alert: BermRolloutIsSlow
    expr: |-
      max by (job, namespace, warmpool_name) (berm_pool_rollout{job="BERM_JOB", state=~"Canary|Replacing"}) == 1
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: "The pool {{ $labels.namespace }}/{{ $labels.warmpool_name }} has been rolling out for an hour."
  - alert: BermRequestsFail
    expr: |-
      sum by (job, kind, verb) (rate(berm_api_requests_total{job="BERM_JOB", outcome=~"refused|unknown"}[5m]))
      / sum by (job, kind, verb) (rate(berm_api_requests_total{job="BERM_JOB"}[5m])) > 0.25
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.verb }} a {{ $labels.kind }} fail."
  - alert: BermIsFallingBehind
    expr: |-
      histogram_quantile(0.9, sum by (job, le) (
        rate(berm_api_queue_wait_seconds_bucket{job="BERM_JOB", lane="urgent"}[5m]))) > 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "Writes that users wait for are queued for {{ $value | humanizeDuration }}."
  - alert: BermPolicyFails
    expr: |-
      sum by (job, hook, policy) (rate(berm_policy_failures_total{job="BERM_JOB"}[5m])) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "The {{ $labels.hook }} policy {{ $labels.policy }} keeps failing."
  - alert: BermPolicyIsRejected
    expr: |-
      max by (job, policy) (berm_policy_rejected{job="BERM_JOB"}) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "What the ConfigMap {{ $labels.policy }} says is not in force."
  - alert: BermPolicyIsTooDestructive
    expr: |-
      sum by (job, hook, policy) (rate(berm_policy_vetoes_total{job="BERM_JOB", hook="rollback", guard="destructive-rate"}[5m])) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "The policy {{ $labels.policy }} removes pods as fast as it is allowed to."
  - alert: BermPolicyDisruptsSandboxes
    expr: |-
      sum by (job, policy) (increase(berm_policy_disruptions_total{job="BERM_JOB", policy!="(default)"}[5m])) > 5
    labels: {severity: warning}
    annotations:
      summary: "The policy {{ $labels.policy }} keeps removing the pods of sandboxes that are in use."
  - alert: BermPolicyIsPaused
    expr: |-
      max by (job, policy) (berm_policy_paused_namespaces{job="BERM_JOB"}) > 0
    labels: {severity: critical}
    annotations:
      summary: "The policy {{ $labels.policy }} has used up its budget in {{ $value }} namespaces."
  - alert: BermSessionStoreIsDown
    expr: |-
      berm_session_store_up{job="BERM_JOB"} == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "Claims that ask for a session are not served."
  - alert: BermRouterIsSilent
    expr: |-
      berm_routers{job="BERM_JOB", state="silent"} > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "The leader hears nothing from {{ $value }} routers, so no sandbox is put to sleep."
