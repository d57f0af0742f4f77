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
  - {method: POST, pattern: /api/definitions, class: definitions, endpoint: import, partial: true, must_see: true,
     objects: [{action: configure, kind: queue, from: body}, {action: configure, kind: exchange, from: body}]}

  # api = "extended": more to read.
  - {method: GET, pattern: /api/whoami, class: read, endpoint: whoami, api: extended}
  - {method: GET, pattern: /api/vhosts, class: read, endpoint: vhosts, api: extended}
  - {method: GET, pattern: "/api/vhost-limits/{vhost}", class: read, endpoint: vhost_limits, api: extended}
  - {method: GET, pattern: /api/health/checks/alarms, class: read, endpoint: health, api: extended}
  - {method: GET, pattern: /api/health/checks/local-alarms, class: read, endpoint: health, api: extended}
  - {method: GET, pattern: /api/health/checks/virtual-hosts, class: read, endpoint: health, api: extended}
  - {method: GET, pattern: /api/health/checks/is-in-service, class: read, endpoint: health, api: extended}
  - {method: GET, pattern: /api/health/checks/ready-to-serve-clients, class: read, endpoint: health, api: extended}
  - {method: GET, pattern: "/api/bindings/{vhost}/e/{source}/q/{queue}/{props}", class: read, endpoint: binding, api: extended,
     objects: [{action: read, kind: exchange, from: path, param: source}, {action: read, kind: queue, from: path, param: queue}]}
  - {method: GET, pattern: "/api/bindings/{vhost}/e/{source}/e/{exchange}/{props}", class: read, endpoint: binding, api: extended,
     objects: [{action: read, kind: exchange, from: path, param: source}, {action: read, kind: exchange, from: path, param: exchange}]}
  - {method: GET, pattern: "/api/definitions/{vhost}", class: definitions, endpoint: export, api: extended,
     objects: [{action: read, kind: queue, from: rows}, {action: read, kind: exchange, from: rows}]}
  - {method: POST, pattern: "/api/definitions/{vhost}", class: definitions, endpoint: import, api: extended, partial: true, must_see: true,
     objects: [{action: configure, kind: queue, from: body}, {action: configure, kind: exchange, from: body}]}

  # Vhosts. Deleting one is asked about every name, since a refusal for the
  # objects that happen to be in it would tell that hidden ones exist.
  - {method: GET, pattern: "/api/vhosts/{vhost}", class: vhost_admin, endpoint: vhost, api: extended}
  - {method: PUT, pattern: "/api/vhosts/{vhost}", class: vhost_admin, endpoint: declare_vhost, api: extended}
  - {method: DELETE, pattern: "/api/vhosts/{vhost}", class: vhost_admin, endpoint: delete_vhost, api: extended,
     objects: [{action: configure, kind: queue, from: every}, {action: configure, kind: exchange, from: every},
               {action: read, kind: queue, from: every}, {action: read, kind: exchange, from: every}]}

  # Single objects. A dead-letter or alternate exchange in the body needs write,
  # and then the declared object needs read.
  - {method: PUT, pattern: "/api/queues/{vhost}/{name}", class: write, endpoint: declare_queue, api: extended, must_see: true,
     objects: [{action: configure, kind: queue, from: path, param: name}, {action: write, kind: exchange, from: body}]}
  - {method: DELETE, pattern: "/api/queues/{vhost}/{name}", class: write, endpoint: delete_queue, api: extended, must_see: true,
     objects: [{action: configure, kind: queue, from: path, param: name}]}
  - {method: DELETE, pattern: "/api/queues/{vhost}/{name}/contents", class: write, endpoint: purge, api: extended, must_see: true,
     objects: [{action: read, kind: queue, from: path, param: name}]}
  - {method: PUT, pattern: "/api/exchanges/{vhost}/{name}", class: write, endpoint: declare_exchange, api: extended, must_see: true,
     objects: [{action: configure, kind: exchange, from: path, param: name}, {action: write, kind: exchange, from: body}]}
  - {method: DELETE, pattern: "/api/exchanges/{vhost}/{name}", class: write, endpoint: delete_exchange, api: extended, must_see: true,
     objects: [{action: configure, kind: exchange, from: path, param: name}]}
  - {method: POST, pattern: "/api/bindings/{vhost}/e/{source}/q/{queue}", class: write, endpoint: bind, api: extended, must_see: true,
     objects: [{action: read, kind: exchange, from: path, param: source}, {action: write, kind: queue, from: path, param: queue}]}
  - {method: POST, pattern: "/api/bindings/{vhost}/e/{source}/e/{exchange}", class: write, endpoint: bind, api: extended, must_see: true,
     objects: [{action: read, kind: exchange, from: path, param: source}, {action: write, kind: exchange, from: path, param: exchange}]}
  - {method: DELETE, pattern: "/api/bindings/{vhost}/e/{source}/q/{queue}/{props}", class: write, endpoint: unbind, api: extended, must_see: true,
     objects: [{action: read, kind: exchange, from: path, param: source}, {action: write, kind: queue, from: path, param: queue}]}
  - {method: DELETE, pattern: "/api/bindings/{vhost}/e/{source}/e/{exchange}/{props}", class: write, endpoint: unbind, api: extended, must_see: true,
     objects: [{action: read, kind: exchange, from: path, param: source}, {action: write, kind: exchange, from: path, param: exchange}]}

  # What no route above matches.
  - {method: OPTIONS, pattern: "/*", class: options, endpoint: options}
  - {method: "*", pattern: "/*", class: wrong_method, endpoint: wrong_method}
  - {method: "*", pattern: "/*", class: unknown_path, endpoint: unknown_path}
