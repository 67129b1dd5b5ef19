{{- define "pawlwork.container.opensearch" -}}
env:
  # A single node skips the bootstrap checks, so the host's vm.max_map_count needs no change.
  - { name: discovery.type, value: single-node }
  - { name: OPENSEARCH_JAVA_OPTS, value: "-Xms{{ .Values.opensearch.heap }} -Xmx{{ .Values.opensearch.heap }}" }
  - { name: DISABLE_SECURITY_PLUGIN, value: "true" }
  - { name: DISABLE_PERFORMANCE_ANALYZER_AGENT_CLI, value: "true" }
{{ include "pawlwork.probes" (dict "alive" "tcpSocket: { port: 9200 }" "ready" "httpGet: { path: /_cluster/health, port: 9200 }") }}
{{- end }}

{{- if .Values.opensearch.bundled }}
{{ include "pawlwork.server" (dict "root" . "component" "opensearch" "values" .Values.opensearch
    "user" 1000 "port" 9200 "data" "/usr/share/opensearch/data") }}
{{- end }}
