# The image of the operator and the gateway: the Dockerfile's target `operator`.
image:
  repository: agentrota-operator
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent  # also that of a run's pods
# [{name: ...}], in the release's namespace.
imagePullSecrets: []

session:
  # The Dockerfile's target `session`. Default: agentrota-session at the tag of `image`.
  image: ""
  # [{name: ...}], which must exist in every namespace that is served.
  imagePullSecrets: []
  # Requests and limits of the containers that clone and push. Default: those of the agent's container.
  gitResources: {}

# The namespaces to serve, which must exist. Empty: all of them.
namespaces: []

# How many runs may be Preparing or Running at once.
maxSessions: 8
maxSessionsPerNamespace: null

# Fail a run, as NotIsolated, if the cluster does not enforce its NetworkPolicy.
requireNetworkIsolation: true

# TLS between a run's pods and the gateway, with a CA that the gateway makes and keeps in the Secret RELEASE-ca.
encryptSessionTraffic: true

# Lists of URLs that an Automation can name in session.network.urlSets, such as your package mirrors:
#   python: [{url: "https://pypi.example.com/"}]
# An entry may have `methods`. The default is [GET, HEAD].
urlSets: {}

# What one run may fetch from its session.network.urls and urlSets, over its setup and all its turns.
urlLimits: {requests: 100000, megabytes: 20000}

# Defaults for an Automation's agent, session, changes, limits, whenBusy and whenFull.
defaults:
  # They apply wherever the model has a price. null removes one.
  limits: {costPerRunUSD: 20, costPerDayUSD: 100}

# Prices of your own models, or your own rates, in US dollars per million tokens. For example:
#   qwen3-coder: {input: 0.3, output: 1.2, cacheRead: 0.03}
modelPrices: {}

# Who may call Bedrock, Vertex or Azure with the gateway's workload identity, by leaving out agent.secretRef.
modelIdentity:
  namespaces: []
  # Where its tokens may be sent, beside Bedrock's and Vertex's public addresses: Azure resources, private endpoints.
  baseURLs: []

# CIDRs refused, as loopback and link-local ones always are, as the address of a model, tool, board, channel,
# forge API, watched repository or session.network.urls.
blockedRanges: []

outbound:
  # The proxy for HTTP and HTTPS, for the operator, the gateway and every Job.
  # If it has a password, the chart keeps it in a Secret.
  proxyURL: ""
  # Or a Secret of your own in the release's namespace, whose key `url` holds the proxy's URL.
  proxySecretName: ""
  # Hosts that are reached directly, beside the API server and the gateway.
  noProxy: []
  # PEM certificates to trust beside the system's.
  caBundle: ""

# How often boards and open pull requests are read.
pollInterval: 1m
logLevel: info

# Where people and services reach the gateway's public port. Default: the Ingress's or HTTPRoute's address.
publicURL: ""

# The IP families of the cluster's pods, the primary one first: [IPv4], [IPv6], [IPv4, IPv6] or [IPv6, IPv4].
# They set the address that the operator and the gateway listen on, and what network mode Internet allows.
ipFamilies: [IPv4]

# The user and group of every pod. On OpenShift, set it to Assigned.
runAsUser: 65532

# The ports of the pods and of their Services.
ports:
  # The gateway's: webhooks, events, MCP and the console.
  public: 8080
  # The gateway's: a run's pods.
  sessions: 8081
  # The gateway's: the operator, and the command by way of the API server. Set it to 10250 where the
  # control plane reaches pods on a few ports only, as in private GKE clusters and most EKS clusters.
  records: 8082
  # The operator's probes.
  health: 8083
  metrics: 9090

console:
  enabled: false

# Leads to the public port alone: webhooks, events, MCP and the console.
ingress:
  enabled: false
  host: ""
  className: ""
  annotations: {}
  tls: true
  tlsSecretName: ""  # default: the ingress controller's own certificate. GKE's has none.

# A Gateway API route to the same port, in place of the Ingress.
httpRoute:
  enabled: false
  host: ""
  # The Gateways to attach to: [{name: ..., namespace: ..., sectionName: ...}].
  parentRefs: []
  annotations: {}

# The gateway's Service. On GKE its annotations name a BackendConfig.
service:
  annotations: {}

# Conversations, results and diffs.
cache:
  # What the snapshots of session.cache may take of the record store together, such as 20Gi.
  # Empty: 40% of records.volume.size, or 50Gi in S3.
  maxSize: ""

records:
  # s3://BUCKET/PREFIX. Empty: a volume, which allows one gateway replica only.
  url: ""
  # A Secret whose keys become the gateway's environment: AWS_ACCESS_KEY_ID, AWS_ENDPOINT and so on.
  secretName: ""
  volume:
    size: 10Gi
    storageClassName: ""
    existingClaim: ""

# The built-in Automation `memory-refresh`, which updates a namespace's memory every night.
memory:
  # The namespaces that get one.
  namespaces: []
  hour: 4
  timeZone: UTC
  # As in an Automation, over `defaults`. The Secret that it names must exist in each of those namespaces.
  agent: {}
  limits: {}

crds:
  # Set to false in every install of a cluster but one.
  install: true

access:
  # The ClusterRoles agentrota-viewer, -member, -manager and -approver. As with crds.install, one install has them.
  roles: true
  # Add them to Kubernetes' own: viewer to view, member to edit, manager and approver to admin.
  aggregate: true
  # Who may ask the gateway's records port, which answers only to a key from the run's status.
  recordReaderGroups: [system:authenticated]
  recordReaderUsers: []
  # Users that the admission policies let pass, such as a backup tool that restores runs.
  exemptUsers: []

metrics:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  # A PrometheusRule.
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

operator:
  # One leads and the others stand by.
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  env: []
  podLabels: {}
  podAnnotations: {}
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

gateway:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  env: []
  podLabels: {}
  podAnnotations: {}
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
