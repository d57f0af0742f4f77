# The admin listener. /healthz and /readyz stand outside login, policy and audit.
routes:
  - {method: GET, pattern: /metrics, class: metrics, endpoint: metrics}

  # RabbitMQ's HTTP auth backend. The question that each carries is in routes/wire.
  - {method: POST, pattern: /v1/rabbitmq/user, class: enforce, endpoint: rabbitmq}
  - {method: POST, pattern: /v1/rabbitmq/vhost, class: enforce, endpoint: rabbitmq}
  - {method: POST, pattern: /v1/rabbitmq/resource, class: enforce, endpoint: rabbitmq}
  - {method: POST, pattern: /v1/rabbitmq/topic, class: enforce, endpoint: rabbitmq}

  # Decisions for other programs: as OPA gives them, and as AuthZEN does.
  - {method: POST, pattern: /v1/data/mqgate/decision, class: enforce, endpoint: decision}
  - {method: POST, pattern: /v1/data/mqgate/decision/allow, class: enforce, endpoint: decision_allow}
  - {method: POST, pattern: /v1/data/mqgate/filter, class: enforce, endpoint: filter}
  - {method: POST, pattern: /access/v1/evaluation, class: enforce, endpoint: evaluation}
  - {method: POST, pattern: /access/v1/evaluations, class: enforce, endpoint: evaluations}
  - {method: GET, pattern: /.well-known/authzen-configuration, class: enforce, endpoint: authzen_configuration}

  # Decisions for nginx, Traefik and Caddy.
  - {method: GET, pattern: /v1/forward-auth/gateway, class: enforce, endpoint: forward_gateway}
  - {method: GET, pattern: /v1/forward-auth/management, class: enforce, endpoint: forward_management}

  # The auditors' console.
  - {method: GET, pattern: /console, class: console, endpoint: console_home}
  - {method: GET, pattern: "/console/assets/{file}", class: console, endpoint: console_asset}
  - {method: GET, pattern: /console/decisions, class: console, endpoint: console_decisions}
  - {method: GET, pattern: "/console/decisions/{id}", class: console, endpoint: console_decision}
  - {method: GET, pattern: /console/tail, class: console, endpoint: console_tail}
  - {method: GET, pattern: /console/access, class: console, endpoint: console_access}
  - {method: GET, pattern: /console/access/who-can, class: console, endpoint: console_who_can}
  - {method: GET, pattern: /console/policy, class: console, endpoint: console_policy}
  - {method: GET, pattern: "/console/policy/changes/{id}", class: console, endpoint: console_change}
  - {method: GET, pattern: "/console/policy/revisions/{revision}", class: console, endpoint: console_revision}
  - {method: GET, pattern: /console/playground, class: console, endpoint: console_playground}
  - {method: POST, pattern: /console/playground, class: console, endpoint: console_draft}
  - {method: GET, pattern: /console/tenants, class: console, endpoint: console_tenants}
  - {method: GET, pattern: "/console/tenants/{tenant}", class: console, endpoint: console_tenant}

  - {method: "*", pattern: "/*", class: wrong_method, endpoint: wrong_method}
  - {method: "*", pattern: "/*", class: unknown_path, endpoint: unknown_path}
