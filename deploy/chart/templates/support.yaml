{{- $support := dict "root" . "component" "support" "values" .Values.support "port" 8080 "ready" "/readyz"
    "args" (list "pawl" "support" "serve" (ternary "--public" "--no-public" .Values.support.public))
    "uses" (list "opensearch" "postgresql" "model") "tokens" (list "PAWL_SERVER_KEY" "PAWL_OPERATOR_KEY") }}
{{ include "pawlwork.deployment" $support }}
---
{{ include "pawlwork.service" $support }}
