{{/* These take a dict with `root` (the chart's context) and `component`. */}}

{{- define "pawlwork.selector" -}}
app.kubernetes.io/name: pawlwork
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* The object is named after the component, or after `name`. */}}
{{- define "pawlwork.metadata" -}}
name: {{ .root.Release.Name }}-{{ .name | default .component }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "pawlwork.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* For each thing that the pod `uses`, a label by which the network policies let it through. */}}
{{- define "pawlwork.podLabels" -}}
{{ include "pawlwork.selector" . }}
{{- range .uses }}
pawlwork/uses-{{ . }}: "true"
{{- end }}
{{- end }}

{{/* What the restricted policy asks of a pod that runs as `user`. */}}
{{- define "pawlwork.podDefaults" -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- with .root.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ .user }}
  runAsGroup: {{ .user }}
  fsGroup: {{ .user }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "pawlwork.noPrivileges" -}}
allowPrivilegeEscalation: false
capabilities: { drop: [ALL] }
{{- end }}

{{/* Five minutes to be `alive`. `ready` is the same check unless it is given. */}}
{{- define "pawlwork.probes" -}}
startupProbe: { {{ .alive }}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150 }
livenessProbe: { {{ .alive }}, periodSeconds: 20, timeoutSeconds: 10 }
readinessProbe: { {{ .ready | default .alive }}, periodSeconds: 10, timeoutSeconds: 5 }
{{- end }}

{{- define "pawlwork.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "pawlwork.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "pawlwork.selector" . | nindent 4 }}
  ports:
    - port: {{ .port }}
{{- end }}
