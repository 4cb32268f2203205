# A plain Prometheus rule file. With monitoring.rules.enabled the chart wraps it in a PrometheusRule.
groups:
  - name: sandbar
    rules:
      - alert: SandbarControllerAbsent
        expr: absent(sandbar_controller_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No sandbar controller leads.
          description: Nodes keep what they have, but new ones get no sandboxes. See the Deployment sandbar-controller.
      - alert: SandbarAgentDown
        expr: max by (node) (up{job="sandbar-agent"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A node's sandbar agent does not answer.
          description: Nothing repairs drift on {{ $labels.node }}. Run `kubectl sandbar why {{ $labels.node }}`.
      - alert: SandbarPoolDegraded
        expr: max by (pool) (sandbar_pool_condition{condition="Degraded"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Nodes of a SandboxPool have failed.
          description: Run `kubectl describe sandboxpool {{ $labels.pool }}` to see which, and why.
      - alert: SandbarRolloutStalled
        expr: max by (pool) (sandbar_pool_condition{condition="Stalled"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Failed or dead nodes block a SandboxPool's rollout.
          description: Pool {{ $labels.pool }} will not go on by itself. Fix the nodes and retry, or hold them.
      - alert: SandbarExtensionsNotReady
        expr: max by (pool) (sandbar_pool_condition{condition="ExtensionsReady"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A SandboxPool's extensions cannot be used.
          description: Run `kubectl describe sandboxpool {{ $labels.pool }}` and fix what ExtensionsReady names.
      - alert: SandbarSandboxesOutdated
        expr: max by (pool) (sandbar_pool_outdated_sandboxes) > 0
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: Sandboxes still run an older version than their nodes serve.
          description: Run `kubectl sandbar pods -A --outdated`, and read SandboxesCurrent on pool {{ $labels.pool }}.
      - alert: SandbarProofOverdue
        expr: time() - max by (node, handler) (sandbar_agent_probe_last_success_timestamp_seconds) > on (node) group_left 2 * max by (node) (sandbar_agent_probe_interval_seconds > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No probe of a handler has passed for two intervals.
          description: Nothing shows that {{ $labels.handler }} still works on {{ $labels.node }}. Run `kubectl sandbar why {{ $labels.node }}`.
      - alert: SandbarNodeRolledBack
        expr: sum by (node) (increase(sandbar_agent_rollbacks_total[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: A change failed on a node and was undone.
          description: Run `kubectl sandbar why {{ $labels.node }}`.
      - alert: SandbarNodeDrifting
        expr: sum by (node) (increase(sandbar_agent_repairs_total[6h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Something keeps changing sandbar's files on a node.
          description: Run `kubectl sandbar logs {{ $labels.node }}` to see what was repaired.
      - alert: SandbarControllerWritesFailing
        expr: sum by (kind) (rate(sandbar_controller_api_writes_total{result="error"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server keeps refusing the controller's writes.
          description: What {{ $labels.kind }} objects say may be out of date. See the controller's log.
