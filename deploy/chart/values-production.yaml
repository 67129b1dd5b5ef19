# Existing servers, a key for every service, and no secret in the release. Copy this file, and replace each example.

image: example/pawlwork:0.1.0

tokens:
  secret: pawlwork-tokens
model:
  name: anthropic:claude-sonnet-5-5
  ollamaUrl: ""
  secret: pawlwork-model
forge:
  secret: pawlwork-forge

kbInit:
  steps: [template, embedding, connector, pipeline] # No sample articles.

mcp:
  replicas: 2
  transport: http
  readOnly: true
  hosts: [kb.example.com]

support:
  replicas: 2
  public: false

worker:
  replicas: 3
  slots: 4
  resources:
    requests: { cpu: "2", memory: 4Gi, ephemeral-storage: 20Gi }
    limits: { cpu: "4", memory: 8Gi, ephemeral-storage: 40Gi }

watcher:
  repositories: [https://git.example.com/team/app]

opensearch:
  bundled: false
  url: https://opensearch.example.com:9200
  secret: pawlwork-opensearch

dashboards:
  enabled: false

postgresql:
  bundled: false
  url: postgresql://pawlwork@postgresql.example.com:5432/pawlwork?sslmode=verify-full&sslrootcert=/etc/ssl/certs/ca-certificates.crt
  secret: pawlwork-postgresql

temporal:
  bundled: false
  address: temporal.example.com:7233
  namespace: pawlwork
  secret: pawlwork-temporal

networkPolicy:
  clients:
    mcp: &gateway
      - namespaceSelector:
          matchLabels: { kubernetes.io/metadata.name: gateway }
    support: *gateway
    web: *gateway
  egress:
    # The model, the forge and package registries.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{ port: 443 }]
    # OpenSearch, PostgreSQL and Temporal.
    - to:
        - ipBlock: { cidr: 10.0.0.0/8 }
      ports: [{ port: 9200 }, { port: 5432 }, { port: 7233 }]
