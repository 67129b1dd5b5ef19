{{/*
A bundled server: one pod, and its service. The template "pawlwork.container.COMPONENT" gives its arguments,
variables and probes. Besides `root` and `component`, it takes:
  values  its image and resources, and the size of its volume
  user    the image's own
  port    where it listens
  data    where its volume is mounted, if it has one
  uses    the servers that it calls
*/}}
{{- define "pawlwork.server" -}}
apiVersion: apps/v1
kind: {{ if .data }}StatefulSet{{ else }}Deployment{{ end }}
metadata:
  {{- include "pawlwork.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "pawlwork.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "pawlwork.podLabels" . | nindent 8 }}
    spec:
      {{- include "pawlwork.podDefaults" . | nindent 6 }}
      containers:
        - name: {{ .component }}
          image: {{ quote .values.image }}
          {{- include (print "pawlwork.container." .component) .root | nindent 10 }}
          ports:
            - containerPort: {{ .port }}
          resources: {{ toJson .values.resources }}
          securityContext:
            {{- include "pawlwork.noPrivileges" . | nindent 12 }}
  {{- if .data }}
          volumeMounts:
            - { name: data, mountPath: {{ .data }} }
  serviceName: {{ .root.Release.Name }}-{{ .component }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: {{ .values.storage }} } }
  {{- end }}
---
{{ include "pawlwork.service" . }}
{{- end }}
