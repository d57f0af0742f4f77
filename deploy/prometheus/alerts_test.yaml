# Run with: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy node is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="mqgate",instance="a"}', values: 1x60}
      - {series: 'mqgate_audit_failing{instance="a"}', values: 0x60}
      - {series: 'mqgate_audit_free_bytes{instance="a"}', values: 50000000000-1000x60}
      - {series: 'mqgate_reload_stale{instance="a",part="policy"}', values: 0x60}
      - {series: 'mqgate_revision_info{job="mqgate",instance="a",revision="1"}', values: 1x60}
      - {series: 'mqgate_revision_info{job="mqgate",instance="b",revision="1"}', values: 1x60}
      - {series: 'mqgate_decisions_total{instance="a",surface="gateway",outcome="error"}', values: 3x60}
      - {series: 'mqgate_upstream_errors_total{instance="a",kind="client_gone"}', values: 0+600x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 45m, exp_samples: []}

  - name: a node in every kind of trouble raises every alert
    interval: 1m
    input_series:
      - {series: 'up{job="mqgate",instance="b"}', values: 0x70}
      - {series: 'mqgate_listener_up{instance="a",listener="gateway"}', values: 0x70}
      - {series: 'mqgate_audit_failing{instance="a"}', values: 1x70}
      - {series: 'mqgate_audit_lag_seconds{instance="a"}', values: 20x70}
      - {series: 'mqgate_audit_free_bytes{instance="a"}', values: 50000000000-100000000x70}
      - {series: 'mqgate_reload_stale{instance="a",part="policy"}', values: 1x70}
      - {series: 'mqgate_revision_info{job="mqgate",instance="a",revision="1"}', values: 1x70}
      - {series: 'mqgate_revision_info{job="mqgate",instance="c",revision="2"}', values: 1x70}
      - {series: 'mqgate_decisions_total{instance="a",surface="gateway",outcome="error"}', values: _x63 1x7}
      - {series: 'mqgate_decisions_total{instance="a",surface="gateway",outcome="allow"}', values: 0+600x70}
      - {series: 'mqgate_failed_requests_total{instance="a",surface="gateway"}', values: 0+60x70}
      - {series: 'mqgate_upstream_errors_total{instance="a",kind="timeout"}', values: 0+60x70}
      - {series: 'mqgate_login_failures_total{instance="a",surface="admin",reason="invalid"}', values: 0+600x70}
      - {series: 'mqgate_certificate_expiry_timestamp_seconds{instance="a",listener="admin"}', values: 86400x70}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 65m
        exp_samples: [{labels: "{}", value: 12}]
