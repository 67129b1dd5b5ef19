# A development cluster: the chart brings its own servers, and the model is Ollama on the host.
# docs/kubernetes.md explains the values.

image: pawlwork:dev
imagePullSecrets: []

# Settings for all of Pawlwork's containers, such as PAWL_KB_INDEX. Nothing secret.
env: {}
# Files by name, which those containers find in /etc/pawlwork: a support prompt, a certificate authority.
files: {}

# Each `secret` names a Secret of yours, whose keys are environment variables.
tokens:
  secret: "" # PAWL_MCP_TOKEN, PAWL_SERVER_KEY, PAWL_OPERATOR_KEY and PAWL_WEB_TOKEN. With none, they are generated.
model:
  name: ollama:qwen3
  ollamaUrl: http://host.docker.internal:11434/v1
  secret: "" # Such as ANTHROPIC_API_KEY, and PAWL_EMBEDDER_KEY.
forge:
  secret: "" # GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN.

kbInit:
  steps: [template, embedding, connector, pipeline, seed]
  wait: 15m
  resources:
    requests: { cpu: 50m, memory: 256Mi }
    limits: { cpu: "1", memory: 1Gi }

mcp:
  replicas: 1
  transport: sse
  readOnly: false
  hosts: [] # The names that clients use, besides the service's own.
  resources:
    requests: { cpu: 100m, memory: 384Mi }
    limits: { cpu: "1", memory: 1Gi }

support:
  replicas: 1
  public: true
  resources:
    requests: { cpu: 100m, memory: 384Mi }
    limits: { cpu: "1", memory: 1Gi }

web:
  replicas: 1
  resources:
    requests: { cpu: 50m, memory: 192Mi }
    limits: { cpu: "1", memory: 1Gi }

worker:
  replicas: 1
  slots: 2
  sandbox: landlock # Or bubblewrap, which is stronger, and which the baseline and restricted policies refuse.
  image: "" # One built from `image`, with your projects' toolchains.
  nodeSelector: {}
  tolerations: []
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { cpu: "2", memory: 2Gi, ephemeral-storage: 10Gi }

watcher:
  repositories: [] # The addresses of those whose issues start runs. With none, there is no watcher.
  replicas: 1 # A second one stands by.
  sandbox: landlock
  resources:
    requests: { cpu: 50m, memory: 256Mi }
    limits: { cpu: "1", memory: 1Gi }

opensearch:
  bundled: true
  # If not bundled:
  url: ""
  secret: "" # OPENSEARCH_USERNAME and OPENSEARCH_PASSWORD.
  # If bundled:
  image: opensearchproject/opensearch:3.5.0
  heap: 1g # Half of the memory.
  storage: 10Gi
  resources:
    requests: { cpu: 250m, memory: 2Gi }
    limits: { cpu: "2", memory: 2Gi }

dashboards:
  enabled: true # Only with the bundled OpenSearch.
  image: opensearchproject/opensearch-dashboards:3.5.0
  resources:
    requests: { cpu: 100m, memory: 512Mi }
    limits: { cpu: "1", memory: 1Gi }

postgresql:
  bundled: true
  # If not bundled:
  url: "" # Without the password.
  secret: "" # PGPASSWORD.
  # If bundled:
  image: postgres:18-trixie
  storage: 5Gi
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { cpu: "1", memory: 1Gi }

temporal:
  bundled: true
  namespace: default
  # If not bundled:
  address: ""
  secret: "" # TEMPORAL_API_KEY, or TEMPORAL_TLS_CLIENT_CERT_DATA and TEMPORAL_TLS_CLIENT_KEY_DATA.
  # If bundled:
  image: temporalio/temporal:1.7.0
  storage: 1Gi
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { cpu: "1", memory: 1Gi }

networkPolicy:
  enabled: true
  # Who may call each service. `kubectl port-forward` needs no entry.
  clients:
    mcp: [{ podSelector: {} }]
    support: [{ podSelector: {} }]
    web: []
  # Where Pawlwork's containers may connect, besides DNS and the bundled servers.
  egress:
    - to:
        - ipBlock: { cidr: 0.0.0.0/0, except: [169.254.0.0/16] } # Not to a cloud's metadata service.
