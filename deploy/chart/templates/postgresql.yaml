{{- define "pawlwork.container.postgresql" -}}
env:
  - { name: POSTGRES_USER, value: pawlwork }
  - { name: POSTGRES_DB, value: pawlwork }
  - name: POSTGRES_PASSWORD
    valueFrom: { secretKeyRef: { name: {{ .Release.Name }}-generated, key: PGPASSWORD } }
{{- /* Over TCP, since the server that sets up a new volume listens only on a Unix socket. */}}
{{ include "pawlwork.probes" (dict "alive" "exec: { command: [pg_isready, --host=127.0.0.1, --username=pawlwork] }") }}
{{- end }}

{{- if .Values.postgresql.bundled }}
{{ include "pawlwork.server" (dict "root" . "component" "postgresql" "values" .Values.postgresql
    "user" 999 "port" 5432 "data" "/var/lib/postgresql") }}
{{- end }}
