{{- $service := print .Release.Name "-mcp" }}
{{- $qualified := print $service "." .Release.Namespace }}
{{- $args := list "pawl" "mcp" "--transport" .Values.mcp.transport }}
{{- range concat (list $service $qualified (print $qualified ".svc") (print $qualified ".svc.cluster.local")) .Values.mcp.hosts }}
  {{- $args = concat $args (list "--allow-host" .) }}
{{- end }}
{{- if .Values.mcp.readOnly }}
  {{- $args = append $args "--read-only" }}
{{- end }}
{{- $mcp := dict "root" . "component" "mcp" "values" .Values.mcp "args" $args "port" 8000
    "uses" (list "opensearch" "model") "tokens" (list "PAWL_MCP_TOKEN") }}
{{ include "pawlwork.deployment" $mcp }}
---
{{ include "pawlwork.service" $mcp }}
