{{- define "pawlwork.container.dashboards" -}}
env:
  - { name: OPENSEARCH_HOSTS, value: "http://{{ .Release.Name }}-opensearch:9200" }
  - { name: DISABLE_SECURITY_DASHBOARDS_PLUGIN, value: "true" }
{{ include "pawlwork.probes" (dict "alive" "tcpSocket: { port: 5601 }" "ready" "httpGet: { path: /api/status, port: 5601 }") }}
{{- end }}

{{- if and .Values.dashboards.enabled .Values.opensearch.bundled }}
{{ include "pawlwork.server" (dict "root" . "component" "dashboards" "values" .Values.dashboards
    "user" 1000 "port" 5601 "uses" (list "opensearch")) }}
{{- end }}
