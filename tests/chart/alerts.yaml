# All is well for twenty minutes, and then everything goes wrong at once.
rule_files: [../../charts/berm/files/alerts.yaml]
tests:
- interval: 1m
  input_series:
  - series: berm_leader{job="BERM_JOB"}
    values: 1+0x19 0+0x30
  - series: berm_routers{job="BERM_JOB", state="silent"}
    values: 0+0x19 1+0x30
  - series: berm_watch_up{job="BERM_JOB", kind="Pod", instance="a"}
    values: 1+0x19 0+0x30
  - series: berm_claims_longest_wait_seconds{job="BERM_JOB", namespace="n"}
    values: 0+0x19 600+0x30
  - series: agent_sandbox_warmpool_size{job="BERM_JOB", namespace="n", warmpool_name="p", sandbox_status="ready"}
    values: 3+0x19 0+0x30
  - series: agent_sandbox_warmpool_size{job="BERM_JOB", namespace="n", warmpool_name="p", sandbox_status="pending"}
    values: 1+0x50
  - series: berm_api_requests_total{job="BERM_JOB", kind="Pod", verb="create", outcome="done"}
    values: 0+10x50
  - series: berm_api_requests_total{job="BERM_JOB", kind="Pod", verb="create", outcome="refused"}
    values: 0+0x19 0+10x30
  - series: berm_api_queue_wait_seconds_bucket{job="BERM_JOB", lane="urgent", le="1"}
    values: 0+10x50
  - series: berm_api_queue_wait_seconds_bucket{job="BERM_JOB", lane="urgent", le="5"}
    values: 0+10x19 200+100x30
  - series: berm_api_queue_wait_seconds_bucket{job="BERM_JOB", lane="urgent", le="+Inf"}
    values: 0+10x19 200+100x30
  - series: berm_policy_failures_total{job="BERM_JOB", hook="scale", policy="p"}
    values: 0+0x19 0+1x30
  - series: berm_policy_rejected{job="BERM_JOB", policy="p"}
    values: 0+0x19 1+0x30
  - series: berm_policy_vetoes_total{job="BERM_JOB", hook="rollback", policy="p", guard="destructive-rate"}
    values: 0+0x19 0+1x30
  - series: berm_policy_disruptions_total{job="BERM_JOB", policy="p"}
    values: 0+0x43 10+0x6
  - series: berm_policy_disruptions_total{job="BERM_JOB", policy="(default)"}
    values: 0+10x50
  - series: berm_policy_paused_namespaces{job="BERM_JOB", policy="p"}
    values: 0+0x19 1+0x30
  - series: berm_session_store_up{job="BERM_JOB"}
    values: 1+0x19 0+0x30
  - series: berm_pool_rollout{job="BERM_JOB", namespace="n", warmpool_name="p", state="RolledBack"}
    values: 0+0x19 1+0x30
  promql_expr_test:
  - {expr: ALERTS, eval_time: 19m, exp_samples: []}
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 45m
    exp_samples:
    - {labels: '{alertname="BermHasNoLeader"}', value: 1}
    - {labels: '{alertname="BermWatchIsDown"}', value: 1}
    - {labels: '{alertname="BermClaimsAreStuck"}', value: 1}
    - {labels: '{alertname="BermPoolIsNotReady"}', value: 1}
    - {labels: '{alertname="BermPoolIsRolledBack"}', value: 1}
    - {labels: '{alertname="BermRequestsFail"}', value: 1}
    - {labels: '{alertname="BermIsFallingBehind"}', value: 1}
    - {labels: '{alertname="BermPolicyFails"}', value: 1}
    - {labels: '{alertname="BermPolicyIsRejected"}', value: 1}
    - {labels: '{alertname="BermPolicyIsTooDestructive"}', value: 1}
    - {labels: '{alertname="BermPolicyDisruptsSandboxes"}', value: 1}
    - {labels: '{alertname="BermPolicyIsPaused"}', value: 1}
    - {labels: '{alertname="BermSessionStoreIsDown"}', value: 1}
    - {labels: '{alertname="BermRouterIsSilent"}', value: 1}
# A rollout is slow by the time of both its stages together.
- interval: 1m
  input_series:
  - series: berm_leader{job="BERM_JOB"}
    values: 1+0x70
  - series: berm_pool_rollout{job="BERM_JOB", namespace="n", warmpool_name="p", state="Canary"}
    values: 1+0x29 0+0x40
  - series: berm_pool_rollout{job="BERM_JOB", namespace="n", warmpool_name="p", state="Replacing"}
    values: 0+0x29 1+0x40
  promql_expr_test:
  - {expr: 'ALERTS{alertstate="firing"}', eval_time: 55m, exp_samples: []}
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 65m
    exp_samples:
    - {labels: '{alertname="BermRolloutIsSlow"}', value: 1}
