# The four questions of RabbitMQ's HTTP auth backend.
routes:
  - {method: POST, pattern: /v1/rabbitmq/user, class: login}
  - {method: POST, pattern: /v1/rabbitmq/vhost, class: vhost}
  - {method: POST, pattern: /v1/rabbitmq/resource, class: resource}
  - {method: POST, pattern: /v1/rabbitmq/topic, class: topic}
