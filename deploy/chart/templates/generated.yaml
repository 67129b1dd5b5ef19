{{- $names := list }}
{{- if not .Values.tokens.secret }}
  {{- $names = list "PAWL_MCP_TOKEN" "PAWL_SERVER_KEY" "PAWL_OPERATOR_KEY" "PAWL_WEB_TOKEN" }}
{{- end }}
{{- if .Values.postgresql.bundled }}
  {{- $names = append $names "PGPASSWORD" }}
{{- end }}
{{- if $names }}
{{- $earlier := (lookup "v1" "Secret" .Release.Namespace (print .Release.Name "-generated")).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "pawlwork.metadata" (dict "root" . "name" "generated") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep # PostgreSQL's volume outlasts the release, and knows only this password.
data:
  {{- range $names }}
  {{ . }}: {{ get $earlier . | default (randAlphaNum 32 | b64enc) }}
  {{- end }}
{{- end }}
