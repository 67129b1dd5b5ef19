apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "pawlwork.metadata" (dict "root" . "name" "files") | nindent 2 }}
data: {{ toJson .Values.files }}
