apiVersion: skaffold/v4beta11
kind: Config
metadata:
  name: hello
build:
  artifacts:
    - image: hello
deploy:
  helm:
    releases:
      - name: hello
        chartPath: chart
        createNamespace: true
        setValueTemplates:
          image: "{{.IMAGE_FULLY_QUALIFIED_hello}}"
