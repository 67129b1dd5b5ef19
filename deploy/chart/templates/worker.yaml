{{ include "pawlwork.deployment" (dict "root" . "component" "worker" "values" .Values.worker "port" 8080
    "args" (list "pawl" "worker" "--slots" (toString .Values.worker.slots))
    "uses" (list "opensearch" "postgresql" "temporal" "model" "forge")) }}
