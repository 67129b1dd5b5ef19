{{- if .Values.watcher.repositories }}
{{ include "pawlwork.deployment" (dict "root" . "component" "watcher" "values" .Values.watcher "port" 8080
    "args" (concat (list "pawl" "watch" "--cluster") .Values.watcher.repositories)
    "uses" (list "postgresql" "temporal" "model" "forge")) }}
{{- end }}
