# Queen MQ's routes. Only listed pairs pass. README.md in the policy folder explains the fields.
routes:
  - {method: POST, pattern: /api/v1/push, class: produce, endpoint: push, effects: [publish],
     objects: [{action: write, kind: queue, from: body}]}
  - {method: POST, pattern: /api/v1/transaction, class: produce, endpoint: transaction,
     objects: [{action: write, kind: queue, from: body}]}

  - {method: POST, pattern: /api/v1/ack, class: consume}
  - {method: POST, pattern: /api/v1/ack/batch, class: consume}
  - {method: POST, pattern: "/api/v1/lease/{leaseId}/extend", class: consume}
  - {method: GET, pattern: "/api/v1/pop/queue/{queue}", class: consume, endpoint: pop,
     objects: [{action: read, kind: queue, from: path, param: queue}]}
  - {method: GET, pattern: "/api/v1/pop/queue/{queue}/partition/{partition}", class: consume, endpoint: pop,
     objects: [{action: read, kind: queue, from: path, param: queue}]}

  - {method: POST, pattern: /api/v1/configure, class: queue_admin, endpoint: configure,
     objects: [{action: configure, kind: queue, from: body}]}
  - {method: DELETE, pattern: "/api/v1/consumer-groups/{group}", class: queue_admin,
     objects: [{action: configure, kind: queue, from: every}]}
  - {method: DELETE, pattern: "/api/v1/consumer-groups/{group}/queues/{queue}", class: queue_admin,
     objects: [{action: configure, kind: queue, from: path, param: queue}]}
  - {method: POST, pattern: "/api/v1/consumer-groups/{group}/queues/{queue}/partitions/{partition}/seek", class: queue_admin,
     objects: [{action: configure, kind: queue, from: path, param: queue}]}
  - {method: POST, pattern: "/api/v1/consumer-groups/{group}/queues/{queue}/seek", class: queue_admin,
     objects: [{action: configure, kind: queue, from: path, param: queue}]}
  - {method: POST, pattern: "/api/v1/consumer-groups/{group}/subscription", class: queue_admin,
     objects: [{action: configure, kind: queue, from: every}]}
  - {method: DELETE, pattern: "/api/v1/messages/{partitionId}/{transactionId}", class: queue_admin,
     objects: [{action: configure, kind: queue, from: every}]}
  - {method: DELETE, pattern: "/api/v1/resources/queues/{queue}", class: queue_admin, endpoint: delete_queue,
     objects: [{action: configure, kind: queue, from: path, param: queue}]}

  - {method: GET, pattern: /api/v1/analytics/queue-lag, class: read,
     objects: [{action: read, kind: queue, from: query, param: queue}]}
  - {method: GET, pattern: /api/v1/analytics/queue-ops, class: read,
     objects: [{action: read, kind: queue, from: query, param: queue}]}
  - {method: GET, pattern: /api/v1/analytics/queue-parked-replicas, class: read,
     objects: [{action: read, kind: queue, from: query, param: queue}]}
  - {method: GET, pattern: /api/v1/analytics/retention, class: read,
     objects: [{action: read, kind: queue, from: query, param: queue}]}
  - {method: GET, pattern: /api/v1/consumer-groups, class: read, endpoint: group_list,
     objects: [{action: read, kind: queue, from: rows}]}
  - {method: GET, pattern: "/api/v1/consumer-groups/{group}", class: read,
     objects: [{action: read, kind: queue, from: every}]}
  - {method: GET, pattern: /api/v1/consumer-groups/lagging, class: read,
     objects: [{action: read, kind: queue, from: every}]}
  - {method: GET, pattern: /api/v1/dlq, class: read,
     objects: [{action: read, kind: queue, from: query, param: queue}]}
  - {method: GET, pattern: /api/v1/messages, class: read,
     objects: [{action: read, kind: queue, from: query, param: queue}]}
  - {method: GET, pattern: "/api/v1/messages/{partitionId}/{transactionId}", class: read,
     objects: [{action: read, kind: queue, from: every}]}
  - {method: POST, pattern: "/api/v1/messages/{partitionId}/{transactionId}/retry", class: read, endpoint: retry, effects: [publish],
     objects: [{action: read, kind: queue, from: every}, {action: write, kind: queue, from: every}]}
  - {method: GET, pattern: /api/v1/resources/namespaces, class: read,
     objects: [{action: read, kind: queue, from: every}]}
  - {method: GET, pattern: /api/v1/resources/overview, class: read,
     objects: [{action: read, kind: queue, from: every}]}
  - {method: GET, pattern: /api/v1/resources/queues, class: read, endpoint: queue_list,
     objects: [{action: read, kind: queue, from: rows}]}
  - {method: GET, pattern: "/api/v1/resources/queues/{queue}", class: read,
     objects: [{action: read, kind: queue, from: path, param: queue}]}
  - {method: GET, pattern: /api/v1/resources/tasks, class: read,
     objects: [{action: read, kind: queue, from: every}]}
  - {method: GET, pattern: /api/v1/status/analytics, class: read,
     objects: [{action: read, kind: queue, from: query, param: queue}]}
  - {method: GET, pattern: /api/v1/status/queues, class: read, endpoint: status_list,
     objects: [{action: read, kind: queue, from: query, param: queue}, {action: read, kind: queue, from: rows}]}
  - {method: GET, pattern: "/api/v1/status/queues/{queue}", class: read,
     objects: [{action: read, kind: queue, from: path, param: queue}]}
  - {method: GET, pattern: "/api/v1/traces/{partitionId}/{transactionId}", class: read,
     objects: [{action: read, kind: queue, from: every}]}
  - {method: GET, pattern: "/api/v1/traces/by-name/{traceName}", class: read,
     objects: [{action: read, kind: queue, from: every}]}
  - {method: GET, pattern: /api/v1/traces/names, class: read,
     objects: [{action: read, kind: queue, from: every}]}
  - {method: GET, pattern: /auth/login, class: read, endpoint: login}
  - {method: POST, pattern: /auth/logout, class: read, endpoint: logout}
  - {method: GET, pattern: /auth/me, class: read, endpoint: me}
  - {method: GET, pattern: /health, class: read}

  - {method: POST, pattern: /streams/v1/cycle, class: gated, endpoint: cycle, feature: streams,
     objects: [{action: write, kind: queue, from: body}]}
  - {method: POST, pattern: /streams/v1/queries, class: gated, endpoint: queries, feature: streams,
     objects: [{action: read, kind: queue, from: body}, {action: write, kind: queue, from: body}]}
  - {method: POST, pattern: /streams/v1/state/get, class: gated, feature: streams}
  - {method: POST, pattern: /api/v1/traces, class: gated, feature: traces}

  - {method: GET, pattern: /api/v1/analytics/postgres-stats, class: operator}
  - {method: GET, pattern: /api/v1/analytics/system-metrics, class: operator}
  - {method: GET, pattern: /api/v1/analytics/worker-metrics, class: operator}
  - {method: GET, pattern: /api/v1/status, class: operator}
  - {method: GET, pattern: /api/v1/status/buffers, class: operator}
  - {method: GET, pattern: /api/v1/system/maintenance, class: operator}
  - {method: POST, pattern: /api/v1/system/maintenance, class: operator}
  - {method: GET, pattern: /api/v1/system/maintenance/pop, class: operator}
  - {method: POST, pattern: /api/v1/system/maintenance/pop, class: operator}
  - {method: GET, pattern: /metrics/prometheus, class: operator}

  - {method: GET, pattern: /api/v1/pop, class: blocked}
  - {method: POST, pattern: /api/v1/stats/refresh, class: blocked}
  - {method: GET, pattern: /api/v1/system/shared-state, class: blocked}
  - {method: GET, pattern: /internal/api/inter-instance/stats, class: blocked}
  - {method: POST, pattern: /internal/api/notify, class: blocked}
  - {method: GET, pattern: /internal/api/shared-state/stats, class: blocked}
  - {method: GET, pattern: /metrics, class: blocked}
  - {method: GET, pattern: /status, class: blocked}

  # What no route above matches, first match first. A final * stands for any rest.
  - {method: "*", pattern: "/internal*", class: blocked}
  - {method: "*", pattern: /api, class: blocked}
  - {method: "*", pattern: "/api/*", class: blocked}
  - {method: "*", pattern: /streams, class: blocked}
  - {method: "*", pattern: "/streams/*", class: blocked}
  - {method: "*", pattern: "/auth/*", class: blocked}
  - {method: GET, pattern: "/*", class: read, endpoint: dashboard}
  - {method: "*", pattern: "/*", class: blocked, endpoint: unlisted}
