# Traefik in front of Queen MQ and of RabbitMQ's management API, with mqgate deciding.
# Set the three variables that mqgate.yaml reads, add your own TLS, and see docs/decisions.md.
global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  gateway:
    address: 127.0.0.1:8080
    http: &paths_as_sent # mqgate judges a path itself, and names and vhosts may hold any character.
      sanitizePath: false
      encodeQuerySemicolons: true
      encodedCharacters:
        allowEncodedSlash: true
        allowEncodedBackSlash: true
        allowEncodedSemicolon: true
        allowEncodedPercent: true
        allowEncodedQuestionMark: true
        allowEncodedHash: true
  management:
    address: 127.0.0.1:8081
    http: *paths_as_sent

providers:
  file:
    filename: mqgate.yaml
