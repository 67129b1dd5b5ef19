{{- $web := dict "root" . "component" "web" "values" .Values.web "args" (list "pawl" "web") "port" 8765
    "uses" (list "postgresql" "temporal" "forge") "tokens" (list "PAWL_WEB_TOKEN") }}
{{ include "pawlwork.deployment" $web }}
---
{{ include "pawlwork.service" $web }}
