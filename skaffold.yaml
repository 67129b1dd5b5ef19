apiVersion: skaffold/v4beta13
kind: Config
metadata:
  name: pawlwork
build:
  artifacts:
    - image: pawlwork
  local:
    useBuildkit: true
deploy:
  helm:
    releases:
      - name: pawlwork
        namespace: pawlwork
        createNamespace: true
        chartPath: deploy/chart
        setValueTemplates:
          image: "{{.IMAGE_FULLY_QUALIFIED_pawlwork}}"
  # A pod that starts before its database exits, and is started again.
  tolerateFailuresUntilDeadline: true
  statusCheckDeadlineSeconds: 900
portForward:
  - { resourceType: service, resourceName: pawlwork-mcp, namespace: pawlwork, port: 8000 }
  - { resourceType: service, resourceName: pawlwork-support, namespace: pawlwork, port: 8080 }
  - { resourceType: service, resourceName: pawlwork-web, namespace: pawlwork, port: 8765 }
  - { resourceType: service, resourceName: pawlwork-dashboards, namespace: pawlwork, port: 5601 }
  - { resourceType: service, resourceName: pawlwork-opensearch, namespace: pawlwork, port: 9200 }
  - { resourceType: service, resourceName: pawlwork-postgresql, namespace: pawlwork, port: 5432 }
  - { resourceType: service, resourceName: pawlwork-temporal, namespace: pawlwork, port: 7233 }
