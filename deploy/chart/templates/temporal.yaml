{{- define "pawlwork.container.temporal" -}}
args: [server, start-dev, --headless, --ip, 0.0.0.0, --port, "7233", --db-filename, /data/temporal.db,
  --namespace, {{ quote .Values.temporal.namespace }}]
{{ include "pawlwork.probes" (dict "alive" "tcpSocket: { port: 7233 }") }}
{{- end }}

{{- if .Values.temporal.bundled }}
{{ include "pawlwork.server" (dict "root" . "component" "temporal" "values" .Values.temporal
    "user" 1000 "port" 7233 "data" "/data") }}
{{- end }}
