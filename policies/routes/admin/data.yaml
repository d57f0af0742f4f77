# The admin listener. /healthz and /readyz stand outside login, policy and audit.
routes:
  - {method: GET, pattern: /metrics, class: metrics, endpoint: metrics}

  # RabbitMQ's HTTP auth backend. The question that each carries is in routes/wire.
  - {method: POST, pattern: /v1/rabbitmq/user, class: enforce, endpoint: rabbitmq}
  - {method: POST, pattern: /v1/rabbitmq/vhost, class: enforce, endpoint: rabbitmq}
  - {method: POST, pattern: /v1/rabbitmq/resource, class: enforce, endpoint: rabbitmq}
  - {method: POST, pattern: /v1/rabbitmq/topic, class: enforce, endpoint: rabbitmq}

  - {method: "*", pattern: "/*", class: wrong_method, endpoint: wrong_method}
  - {method: "*", pattern: "/*", class: unknown_path, endpoint: unknown_path}
