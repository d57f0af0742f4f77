# RabbitMQ's management API. README.md in the policy folder explains the fields.

# A `must_see` route also asks whether each object would show in these lists.
seen_in:
  queue: /api/queues/{vhost}
  exchange: /api/exchanges/{vhost}

routes:
  - {method: GET, pattern: /api/overview, class: overview, endpoint: overview,
     objects: [{action: read, kind: queue, from: rows}, {action: read, kind: exchange, from: rows}]}
  - {method: GET, pattern: /api/queues, class: read, endpoint: queues,
     objects: [{action: read, kind: queue, from: rows}]}
  - {method: GET, pattern: "/api/queues/{vhost}", class: read, endpoint: queues,
     objects: [{action: read, kind: queue, from: rows}]}
  - {method: GET, pattern: "/api/queues/{vhost}/{name}", class: read, endpoint: queue,
     objects: [{action: read, kind: queue, from: path, param: name}]}
  - {method: GET, pattern: "/api/queues/{vhost}/{name}/bindings", class: read, endpoint: queue_bindings,
     objects: [{action: read, kind: queue, from: path, param: name}]}
  - {method: GET, pattern: /api/exchanges, class: read, endpoint: exchanges,
     objects: [{action: read, kind: exchange, from: rows}]}
  - {method: GET, pattern: "/api/exchanges/{vhost}", class: read, endpoint: exchanges,
     objects: [{action: read, kind: exchange, from: rows}]}
  - {method: GET, pattern: "/api/exchanges/{vhost}/{name}", class: read, endpoint: exchange,
     objects: [{action: read, kind: exchange, from: path, param: name}]}
  - {method: GET, pattern: "/api/exchanges/{vhost}/{name}/bindings/source", class: read, endpoint: source_bindings,
     objects: [{action: read, kind: exchange, from: path, param: name}]}
  - {method: GET, pattern: "/api/exchanges/{vhost}/{name}/bindings/destination", class: read, endpoint: destination_bindings,
     objects: [{action: read, kind: exchange, from: path, param: name}]}
  - {method: GET, pattern: /api/bindings, class: read, endpoint: bindings,
     objects: [{action: read, kind: queue, from: rows}, {action: read, kind: exchange, from: rows}]}
  - {method: GET, pattern: "/api/bindings/{vhost}", class: read, endpoint: bindings,
     objects: [{action: read, kind: queue, from: rows}, {action: read, kind: exchange, from: rows}]}
  - {method: GET, pattern: "/api/bindings/{vhost}/e/{source}/q/{queue}", class: read, endpoint: bindings_between,
     objects: [{action: read, kind: exchange, from: path, param: source}, {action: read, kind: queue, from: path, param: queue}]}
  - {method: GET, pattern: "/api/bindings/{vhost}/e/{source}/e/{exchange}", class: read, endpoint: bindings_between,
     objects: [{action: read, kind: exchange, from: path, param: source}, {action: read, kind: exchange, from: path, param: exchange}]}
  - {method: GET, pattern: "/api/aliveness-test/{vhost}", class: aliveness, endpoint: aliveness}
  - {method: GET, pattern: /api/definitions, class: definitions, endpoint: export,
     objects: [{action: read, kind: queue, from: rows}, {action: read, kind: exchange, from: rows}]}
  - {method: POST, pattern: /api/definitions, class: definitions, endpoint: import, partial: true,
     objects: [{action: configure, kind: queue, from: body}, {action: configure, kind: exchange, from: body}]}

  # What no route above matches.
  - {method: OPTIONS, pattern: "/*", class: options, endpoint: options}
  - {method: "*", pattern: "/*", class: wrong_method, endpoint: wrong_method}
  - {method: "*", pattern: "/*", class: unknown_path, endpoint: unknown_path}
