# As they are, these values run one node that answers only health checks.

image:
  # Required: build the Dockerfile and push it to a registry of yours.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullSecrets: []

# More than one needs cluster.enabled.
replicas: 1

# A Secret of yours. Each of its keys is the file ../secrets/KEY, for settings
# such as password_file. Keys that end in .toml hold more users, plans, tenants
# and keys, which reload without a restart.
secretName: ""

# A listener that takes credentials needs one of these two.
tls:
  # A Secret of the type kubernetes.io/tls.
  secretName: ""
behindTLSProxy: false

trustedProxies: []

# Each `settings` is TOML that goes into the section of that name. It is stored
# in a ConfigMap, so give secrets as files.
admin:
  settings: ""
management:
  enabled: false
  settings: ""
gateway:
  enabled: false
  # Queen's URL. Required when enabled.
  upstream: ""
  settings: ""
audit:
  settings: ""

# TOML for further sections, such as [rabbitmq], [bundle] and [plans.pro].
extraSections: ""

# A whole policy folder, as contents by path. Left empty: the built-in policy, or [bundle].
policyFiles: {}

cluster:
  # Needs the keys postgres-url and valkey-url in secretName.
  enabled: false

# Serves the management and gateway listeners. The admin listener has a headless Service of its own.
service:
  type: ClusterIP
  annotations: {}

# Each node's audit log, signing key and database.
storage:
  size: 20Gi
  className: ""

resources:
  requests: {cpu: 500m, memory: 512Mi}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
