openapi: 3.1.0
info:
  title: mqgate admin API
  version: "1"
  description: The admin listener, without the console's pages. decisions.md explains the questions.
servers:
  - url: http://127.0.0.1:8181
security:
  - basic: []
  - bearer: []

paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the process is alive
      security: []
      responses:
        "200": {$ref: "#/components/responses/Health"}
  /readyz:
    get:
      operationId: readiness
      summary: Whether the node should get traffic
      security: []
      responses:
        "200": {$ref: "#/components/responses/Health"}
        "503": {$ref: "#/components/responses/Health"}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics, for the tag monitoring or auditor
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Error"}

  /v1/data/mqgate/decision:
    post:
      operationId: decide
      summary: One decision, as from OPA
      requestBody: {$ref: "#/components/requestBodies/Question"}
      responses:
        "200":
          description: The decision, whether it allows or refuses
          content:
            application/json:
              schema:
                type: object
                required: [result]
                additionalProperties: false
                properties:
                  result:
                    type: object
                    required: [allow]
                    additionalProperties: false
                    properties:
                      allow: {type: boolean}
                      refusal: {type: string}
                  decision_id: {type: string}
        default: {$ref: "#/components/responses/OPAError"}
  /v1/data/mqgate/decision/allow:
    post:
      operationId: allows
      summary: One decision, as true or false
      requestBody: {$ref: "#/components/requestBodies/Question"}
      responses:
        "200":
          description: The decision
          content:
            application/json:
              schema:
                type: object
                required: [result]
                additionalProperties: false
                properties:
                  result: {type: boolean}
                  decision_id: {type: string}
        default: {$ref: "#/components/responses/OPAError"}
  /v1/data/mqgate/filter:
    post:
      operationId: filter
      summary: The allowed ones of a list of resources
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [input]
              properties:
                input:
                  allOf:
                    - {$ref: "#/components/schemas/Input"}
                    - required: [action, resources]
                      properties:
                        resources: {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/Resource"}}
            example:
              input: {principal: {kind: user, name: alice}, vhost: prod, action: read, resources: [{kind: queue, name: orders.eu}]}
      responses:
        "200":
          description: The allowed resources, in their order
          content:
            application/json:
              schema:
                type: object
                required: [result, decision_id]
                additionalProperties: false
                properties:
                  result:
                    type: object
                    required: [allowed]
                    properties:
                      allowed: {type: array, items: {$ref: "#/components/schemas/Resource"}}
                  decision_id: {type: string}
        default: {$ref: "#/components/responses/OPAError"}

  /access/v1/evaluation:
    post:
      operationId: evaluation
      summary: One decision, as AuthZEN 1.0 asks for it
      parameters: [{$ref: "#/components/parameters/RequestID"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - {$ref: "#/components/schemas/Evaluation"}
                - required: [subject, action, resource]
            example:
              subject: {type: user, id: alice}
              action: {name: read}
              resource: {type: queue, id: orders.eu, properties: {vhost: prod}}
      responses:
        "200":
          description: The decision
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Decision"}
        default: {$ref: "#/components/responses/Text"}
  /access/v1/evaluations:
    post:
      operationId: evaluations
      summary: A batch of AuthZEN decisions
      parameters: [{$ref: "#/components/parameters/RequestID"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - {$ref: "#/components/schemas/Evaluation"}
                - properties:
                    evaluations: {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/Evaluation"}}
                    options:
                      type: object
                      properties:
                        evaluations_semantic: {enum: [execute_all, deny_on_first_deny, permit_on_first_permit]}
            example:
              subject: {type: user, id: alice}
              resource: {type: queue, id: orders.eu, properties: {vhost: prod}}
              evaluations: [{action: {name: read}}, {action: {name: write}}, {}]
      responses:
        "200":
          description: The decisions in their order, or one if the request has no evaluations
          content:
            application/json:
              schema:
                oneOf:
                  - type: object
                    required: [evaluations]
                    properties:
                      evaluations: {type: array, items: {$ref: "#/components/schemas/Decision"}}
                  - {$ref: "#/components/schemas/Decision"}
        default: {$ref: "#/components/responses/Text"}
  /.well-known/authzen-configuration:
    get:
      operationId: authzenConfiguration
      summary: AuthZEN's metadata
      responses:
        "200":
          description: The endpoints
          content:
            application/json:
              schema:
                type: object
                required: [policy_decision_point, access_evaluation_endpoint, access_evaluations_endpoint]
                properties:
                  policy_decision_point: {type: string}
                  access_evaluation_endpoint: {type: string}
                  access_evaluations_endpoint: {type: string}
        default: {$ref: "#/components/responses/Error"}

  /v1/forward-auth/gateway:
    get:
      operationId: forwardAuthGateway
      summary: A proxy's question about a request to Queen MQ
      security: [{proxy: []}]
      parameters:
        - {$ref: "#/components/parameters/ForwardedMethod"}
        - {name: X-Forwarded-Uri, in: header, required: true, schema: {type: string}, example: /api/v1/pop/queue/mail}
        - {$ref: "#/components/parameters/ForwardedFor"}
      responses:
        "200":
          description: Allowed
          headers:
            X-Queen-Tenant: {description: Absent for an operator, schema: {type: string}}
            X-Queen-Request-Id: {schema: {type: string}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/forward-auth/management:
    get:
      operationId: forwardAuthManagement
      summary: A proxy's question about a request to RabbitMQ's management API
      security: [{proxy: []}]
      parameters:
        - {$ref: "#/components/parameters/ForwardedMethod"}
        - {name: X-Forwarded-Uri, in: header, required: true, schema: {type: string}, example: /api/queues/prod}
        - {name: X-Forwarded-Host, in: header, schema: {type: string}}
        - {name: Origin, in: header, schema: {type: string}}
        - {name: Sec-Fetch-Site, in: header, schema: {type: string}}
        - {$ref: "#/components/parameters/ForwardedFor"}
      responses:
        "200": {description: Allowed}
        default: {$ref: "#/components/responses/Refusal"}

  /v1/rabbitmq/user:
    post:
      operationId: rabbitmqUser
      summary: RabbitMQ's question about a login
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema: {allOf: [{$ref: "#/components/schemas/BrokerForm"}, {required: [username, password]}]}
            example: {username: alice, password: wonderland}
      responses:
        "200": {$ref: "#/components/responses/Word"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rabbitmq/vhost:
    post:
      operationId: rabbitmqVhost
      summary: RabbitMQ's question about a connection to a vhost
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema: {allOf: [{$ref: "#/components/schemas/BrokerForm"}, {required: [username, vhost]}]}
            example: {username: alice, vhost: prod, ip: 192.0.2.7}
      responses:
        "200": {$ref: "#/components/responses/Word"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rabbitmq/resource:
    post:
      operationId: rabbitmqResource
      summary: RabbitMQ's question about a queue or an exchange
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema: {allOf: [{$ref: "#/components/schemas/BrokerForm"}, {required: [username, vhost, resource, name, permission]}]}
            example: {username: alice, vhost: prod, resource: queue, name: orders.eu, permission: read}
      responses:
        "200": {$ref: "#/components/responses/Word"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rabbitmq/topic:
    post:
      operationId: rabbitmqTopic
      summary: RabbitMQ's question about a routing key
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema: {allOf: [{$ref: "#/components/schemas/BrokerForm"}, {required: [username, vhost, name, permission]}]}
            example: {username: alice, vhost: prod, name: events, permission: write, routing_key: eu.paid}
      responses:
        "200": {$ref: "#/components/responses/Word"}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    basic: {type: http, scheme: basic, description: "An admin user. All but /metrics need the tag enforcer."}
    bearer: {type: http, scheme: bearer, bearerFormat: JWT}
    proxy:
      type: apiKey
      in: header
      name: X-Mqgate-Authorization
      description: Either of the other two, since Authorization holds the end user's credential.

  parameters:
    RequestID: {name: X-Request-ID, in: header, description: Echoed in the reply, schema: {type: string}}
    ForwardedMethod: {name: X-Forwarded-Method, in: header, required: true, schema: {type: string}, example: GET}
    ForwardedFor: {name: X-Forwarded-For, in: header, schema: {type: string}}

  requestBodies:
    Question:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [input]
            additionalProperties: false
            properties:
              input:
                allOf:
                  - {$ref: "#/components/schemas/Input"}
                  - properties:
                      resource: {$ref: "#/components/schemas/Resource"}
          example:
            input: {principal: {kind: user, name: alice}, vhost: prod, action: read, resource: {kind: queue, name: orders.eu}}

  responses:
    Health:
      description: The state of the node
      content:
        application/json:
          schema: {type: object, required: [status], properties: {status: {enum: [ok, not_ready]}}}
    Text:
      description: Plain text
      content:
        text/plain:
          schema: {type: string}
    Word:
      description: The decision
      content:
        text/plain:
          schema: {enum: [allow, deny]}
    Error:
      description: 400, 401, 403, 413 or 503
      content:
        application/json:
          schema: {type: object, required: [error, reason], properties: {error: {type: string}, reason: {type: string}}}
    OPAError:
      description: 400, 401, 403, 413 or 503
      content:
        application/json:
          schema:
            type: object
            required: [code, message]
            properties:
              code: {enum: [invalid_parameter, unauthorized, internal_error]}
              message: {type: string}
    Refusal:
      description: The status and body that the listener would give, or an error of the call itself
      headers:
        X-Mqgate-Refusal: {description: "The body again, unless the fault is the proxy's login or the audit log's", schema: {type: string}}
        Retry-After: {schema: {type: integer}}
      content:
        application/json:
          schema: {type: object, properties: {error: {type: string}, code: {type: string}, reason: {type: string}}}

  schemas:
    Name: {type: string, minLength: 1, maxLength: 1024}
    Action: {enum: [read, write, configure]}
    Kind: {enum: [queue, exchange]}
    Resource:
      type: object
      required: [kind, name]
      properties:
        kind: {$ref: "#/components/schemas/Kind"}
        name: {$ref: "#/components/schemas/Name"}
    Circumstances:
      type: object
      properties:
        surface: {enum: [gateway, management, wire]}
        route:
          type: object
          properties:
            method: {type: string}
            pattern: {type: string}
            class: {type: string}
            feature: {type: string}
        effects: {type: array, items: {enum: [publish, ack]}}
        routing_key: {type: string}
        client_ip: {type: string}
    Input:
      description: The other fields of a policy's input are accepted and not read. Any other is an error.
      allOf:
        - {$ref: "#/components/schemas/Circumstances"}
        - required: [principal]
          properties:
            principal:
              type: object
              required: [kind]
              properties:
                kind: {enum: [user, key, open, anonymous]}
                name: {type: string}
            vhost: {type: string}
            tenant: {type: object, properties: {name: {type: string}}}
            action: {$ref: "#/components/schemas/Action"}
    Evaluation:
      type: object
      properties:
        subject:
          type: object
          required: [type, id]
          properties:
            type: {enum: [user, key, open, anonymous]}
            id: {$ref: "#/components/schemas/Name"}
            properties: {type: object, properties: {ip_address: {type: string}}}
        action:
          type: object
          required: [name]
          properties:
            name: {$ref: "#/components/schemas/Action"}
        resource:
          type: object
          required: [type, id]
          properties:
            type: {$ref: "#/components/schemas/Kind"}
            id: {$ref: "#/components/schemas/Name"}
            properties: {type: object, properties: {vhost: {type: string}, tenant: {type: string}}}
        context: {$ref: "#/components/schemas/Circumstances"}
    Decision:
      type: object
      required: [decision]
      properties:
        decision: {type: boolean}
        context:
          type: object
          additionalProperties: false
          properties:
            decision_id: {type: string}
            refusal: {type: string}
            error: {type: object, properties: {status: {type: integer}, message: {type: string}}}
    BrokerForm:
      type: object
      properties:
        username: {type: string}
        password: {type: string}
        vhost: {type: string}
        ip: {type: string}
        resource: {type: string}
        name: {type: string}
        permission: {$ref: "#/components/schemas/Action"}
        routing_key: {type: string}
