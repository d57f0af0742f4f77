# The admin listener. /healthz and /readyz stand outside login, policy and audit.
routes:
  - {method: GET, pattern: /metrics, class: metrics, endpoint: metrics}

  - {method: "*", pattern: "/*", class: wrong_method, endpoint: wrong_method}
  - {method: "*", pattern: "/*", class: unknown_path, endpoint: unknown_path}
