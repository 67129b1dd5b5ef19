{{- /* All start at once: each step waits for the ones that it needs, and is safe to run again. */}}
{{- range $step := .Values.kbInit.steps }}
{{- $pod := include "pawlwork.pod" (dict "root" $ "component" "kb-init" "values" $.Values.kbInit
    "args" (list "pawl" "kb" "init" $step "--wait" $.Values.kbInit.wait) "uses" (list "opensearch" "model")) }}
{{- /* A job cannot be changed, so each upgrade makes one of a new name. */}}
{{- $suffix := print $.Release.Revision $pod | sha256sum | trunc 6 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "pawlwork.metadata" (dict "root" $ "component" "kb-init" "name" (printf "kb-%s-%s" $step $suffix)) | nindent 2 }}
spec:
  backoffLimit: 6
  template:
    {{- $pod | nindent 4 }}
{{- end }}
