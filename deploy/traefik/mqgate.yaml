# Each variable is a whole Authorization header. The order of the middlewares matters.
http:
  routers:
    gateway:
      entryPoints: [gateway]
      rule: PathPrefix(`/`)
      middlewares: [as-enforcer, decide-gateway, to-queen]
      service: queen
    management:
      entryPoints: [management]
      rule: PathPrefix(`/`)
      middlewares: [as-enforcer, decide-management, to-rabbitmq]
      service: rabbitmq

  middlewares:
    as-enforcer:
      headers:
        customRequestHeaders:
          X-Mqgate-Authorization: '{{ env "MQGATE_AUTHORIZATION" }}'
    decide-gateway:
      forwardAuth:
        address: http://127.0.0.1:8181/v1/forward-auth/gateway
        trustForwardHeader: false
        maxResponseBodySize: 65536
        authRequestHeaders: [Authorization, X-Mqgate-Authorization, Traceparent]
        authResponseHeadersRegex: ^X-Queen- # This also drops all of the client's own.
    decide-management:
      forwardAuth:
        address: http://127.0.0.1:8181/v1/forward-auth/management
        trustForwardHeader: false
        maxResponseBodySize: 65536
        authRequestHeaders: [Authorization, X-Mqgate-Authorization, Traceparent, Origin, Sec-Fetch-Site]
    to-queen:
      headers:
        customRequestHeaders:
          Authorization: '{{ env "QUEEN_AUTHORIZATION" }}'
          X-Mqgate-Authorization: ""
          Cookie: ""
    to-rabbitmq:
      headers:
        customRequestHeaders:
          Authorization: '{{ env "RABBITMQ_AUTHORIZATION" }}'
          X-Mqgate-Authorization: ""
          Cookie: ""

  services:
    queen:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:6632"}]
    rabbitmq:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:15673"}]
