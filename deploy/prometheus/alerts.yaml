# Alert rules for mqgate. They expect its scrape job to be named "mqgate".
groups:
  - name: mqgate
    rules:
      - alert: MqgateDown
        expr: up{job="mqgate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          description: The process is down, or the scraper's login no longer has the tag monitoring.

      - alert: MqgateListenerDown
        expr: mqgate_listener_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.listener }} listener of {{ $labels.instance }} could not bind its address."
          description: The log has the cause. Free the port and restart.

      - alert: MqgateAuditFailing
        expr: >-
          max by (instance) (mqgate_audit_failing) == 1
          or sum by (instance) (increase(mqgate_audit_errors_total[5m])) > 0
          or sum by (instance) (increase(mqgate_decisions_total{outcome="unrecorded"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit log."
          description: Requests get 503 while they cannot be recorded. Check the disk of data_dir.

      - alert: MqgateAuditLagging
        expr: mqgate_audit_lag_seconds > 10
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The audit log of {{ $labels.instance }} is slow to reach the disk."
          description: A power failure would lose the records that are not yet synced.

      - alert: MqgateAuditNotShipped
        expr: mqgate_audit_shipping_lag_seconds > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The audit log of {{ $labels.instance }} is not reaching PostgreSQL."
          description: Its newest records are only in its data_dir, so keep that. The node's log says why.

      - alert: MqgateAuditDiskFilling
        expr: mqgate_audit_free_bytes < 2^30 or predict_linear(mqgate_audit_free_bytes[6h], 24 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The audit log of {{ $labels.instance }} has under 1 GiB or under a day of disk left."
          description: Add space, or set audit.retention. A full disk stops all requests.

      - alert: MqgateReloadFailed
        expr: mqgate_reload_stale == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.part }} files of {{ $labels.instance }} are not live."
          description: The last good version still decides, and a restart would fail. `mqgate check` names the fault.

      - alert: MqgateRevisionsDiffer
        expr: count by (job) (count by (job, revision) (mqgate_revision_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The nodes of {{ $labels.job }} enforce different policies."
          description: The same request can be allowed on one node and refused on another.

      - alert: MqgatePolicyErrors
        # The second half sees the first error, which creates the series.
        expr: >-
          sum by (instance, surface) (increase(mqgate_decisions_total{outcome="error"}[5m])) > 0
          or sum by (instance, surface) (
            mqgate_decisions_total{outcome="error"} unless mqgate_decisions_total{outcome="error"} offset 5m
          )
        labels: {severity: warning}
        annotations:
          summary: "The policy fails or times out on the {{ $labels.surface }} surface of {{ $labels.instance }}."
          description: Those requests are refused. Their audit records hold the error.

      - alert: MqgateUpstreamErrors
        expr: sum by (instance) (rate(mqgate_upstream_errors_total{kind!="client_gone"}[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The gateway of {{ $labels.instance }} cannot get answers from its broker."
          description: Clients get 502 or 504.

      - alert: MqgateRequestsFailing
        expr: >-
          sum by (instance, surface) (rate(mqgate_failed_requests_total[5m]))
          / sum by (instance, surface) (rate(mqgate_decisions_total{outcome="allow"}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the allowed {{ $labels.surface }} requests of {{ $labels.instance }} end in a 5xx status."
          description: The broker or the store behind it is failing.

      - alert: MqgateValkeyLost
        expr: mqgate_valkey_failing == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Valkey."
          description: It holds each tenant to its own part of the limits, so tenants with uneven traffic get 429 early.

      - alert: MqgatePostgresLost
        expr: mqgate_postgres_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach PostgreSQL."
          description: New queues, logouts and topology changes get 503. Usage is kept in memory, so do not stop the node.

      - alert: MqgateLoginFlood
        expr: sum by (instance, surface) (rate(mqgate_login_failures_total{reason=~"invalid|busy"}[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Many logins fail on the {{ $labels.surface }} surface of {{ $labels.instance }}."
          description: Someone is guessing, or a client has an old credential. The audit log has their addresses.

      - alert: MqgateCertificateExpiring
        expr: min by (instance) (mqgate_certificate_expiry_timestamp_seconds) - time() < 7 * 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within a week."
          description: Replace its files. No restart is needed.
