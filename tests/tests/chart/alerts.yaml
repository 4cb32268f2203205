# For `promtool test rules`. Each case lists all that fires, so it also shows that the other alerts stay quiet.
rule_files: [../../../manifests/chart/monitoring/rules.yaml]
tests:
  - name: a settled cluster, with a standby controller and an agent that restarted
    interval: 1m
    input_series:
      - {series: 'sandbar_controller_leader{pod="a"}', values: 1x60}
      - {series: 'sandbar_controller_leader{pod="b"}', values: 0x60}
      - {series: 'up{job="sandbar-agent", node="n1"}', values: 1x20 0x5 1x35}
      - {series: 'up{job="another", node="n1"}', values: 0x60}
      - {series: 'sandbar_pool_condition{pool="p", condition="Degraded"}', values: 0x20 1x5 0x35}
      - {series: 'sandbar_pool_condition{pool="p", condition="Stalled"}', values: 0x60}
      - {series: 'sandbar_pool_condition{pool="p", condition="ExtensionsReady"}', values: 0x5 1x55}
      - {series: 'sandbar_agent_rollbacks_total{node="n1"}', values: 2x20 0x40}
      - {series: 'sandbar_agent_repairs_total{node="n1"}', values: 0x20 1x40}
      # One probe was missed on n1, and n2 is never probed again.
      - {series: 'sandbar_agent_probe_interval_seconds{node="n1"}', values: 900x60}
      - {series: 'sandbar_agent_probe_last_success_timestamp_seconds{node="n1", handler="runsc"}', values: 0x29 1800x30}
      - {series: 'sandbar_agent_probe_interval_seconds{node="n2"}', values: 0x60}
      - {series: 'sandbar_agent_probe_last_success_timestamp_seconds{node="n2", handler="runsc"}', values: 0x60}
      - {series: 'sandbar_controller_api_writes_total{kind="SandboxNode", result="conflict"}', values: 0+1x60}
      - {series: 'sandbar_controller_api_writes_total{kind="SandboxNode", result="error"}', values: 0x20 1x40}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[1h])
        eval_time: 1h
        exp_samples: []

  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: 'sandbar_controller_leader{pod="b"}', values: 0x30}
      - {series: 'up{job="sandbar-agent", node="n1"}', values: 0x30}
      - {series: 'up{job="sandbar-agent", node="n2"}', values: 1x30}
      - {series: 'sandbar_pool_condition{pool="p", condition="Degraded"}', values: 1x30}
      - {series: 'sandbar_pool_condition{pool="p", condition="Stalled"}', values: 1x30}
      - {series: 'sandbar_pool_condition{pool="q", condition="ExtensionsReady"}', values: 0x30}
      - {series: 'sandbar_agent_rollbacks_total{node="n2"}', values: 0x10 1x20}
      - {series: 'sandbar_agent_repairs_total{node="n3"}', values: 0x10 1 2 3x18}
      - {series: 'sandbar_agent_probe_interval_seconds{node="n2"}', values: 300x30}
      - {series: 'sandbar_agent_probe_last_success_timestamp_seconds{node="n2", handler="kata"}', values: 0x30}
      - {series: 'sandbar_agent_probe_last_success_timestamp_seconds{node="n2", handler="runsc"}', values: 0+60x30}
      - {series: 'sandbar_controller_api_writes_total{kind="SandboxNode", result="error"}', values: 0+1x30}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SandbarControllerAbsent"}', value: 1}
          - {labels: '{alertname="SandbarAgentDown", node="n1"}', value: 1}
          - {labels: '{alertname="SandbarPoolDegraded", pool="p"}', value: 1}
          - {labels: '{alertname="SandbarRolloutStalled", pool="p"}', value: 1}
          - {labels: '{alertname="SandbarExtensionsNotReady", pool="q"}', value: 1}
          - {labels: '{alertname="SandbarProofOverdue", node="n2", handler="kata"}', value: 1}
          - {labels: '{alertname="SandbarNodeRolledBack", node="n2"}', value: 1}
          - {labels: '{alertname="SandbarNodeDrifting", node="n3"}', value: 1}
          - {labels: '{alertname="SandbarControllerWritesFailing", kind="SandboxNode"}', value: 1}
    alert_rule_test:
      - alertname: SandbarNodeRolledBack
        eval_time: 30m
        exp_alerts:
          - exp_labels: {node: n2, severity: info}
            exp_annotations:
              summary: A change failed on a node and was undone.
              description: Run `kubectl sandbar why n2`.

  - name: no controller is scraped at all
    interval: 1m
    promql_expr_test:
      - expr: sum by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="SandbarControllerAbsent"}', value: 1}]

  - name: outdated sandboxes last for a day in one pool, and end in another
    interval: 1m
    input_series:
      - {series: 'sandbar_pool_outdated_sandboxes{pool="p"}', values: 3x1450}
      - {series: 'sandbar_pool_outdated_sandboxes{pool="q"}', values: 3x1000 0x450}
    promql_expr_test:
      - expr: count by (pool) (ALERTS{alertstate="firing", alertname="SandbarSandboxesOutdated"})
        eval_time: 24h5m
        exp_samples: [{labels: '{pool="p"}', value: 1}]
