{{- define "pawlwork.policy" -}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "pawlwork.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "pawlwork.selector" . | nindent 6 }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $ours := include "pawlwork.selector" (dict "root" .) | fromYaml }}
{{- /* Nothing may come in. A pod may ask DNS, and call those of the release that admit it. */}}
{{ include "pawlwork.policy" (dict "root" . "name" "default") }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - to: [{ podSelector: { matchLabels: {{ toJson $ours }} } }]

{{ include "pawlwork.policy" (dict "root" . "name" "egress") }}
      pawlwork/egress: "true"
  policyTypes: [Egress]
  egress: {{ toJson .Values.networkPolicy.egress }}

{{- /* A rule with no `from` would admit everyone. */}}
{{- range $component, $clients := .Values.networkPolicy.clients }}
{{- if $clients }}
{{ include "pawlwork.policy" (dict "root" $ "component" $component) }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson $clients }}
      ports: [{ port: http }]
{{- end }}
{{- end }}

{{- range $component, $port := dict "opensearch" 9200 "postgresql" 5432 "temporal" 7233 }}
{{- if (get $.Values $component).bundled }}
{{ include "pawlwork.policy" (dict "root" $ "component" $component) }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "pawlwork.podLabels" (dict "root" $ "uses" (list $component)) | nindent 14 }}
      ports: [{ port: {{ $port }} }]
{{- end }}
{{- end }}
{{- end }}
