{{/*
A pod that runs `pawl`. Besides `root` and `component`, it takes:
  values  the component's own values
  args    the command
  uses    of opensearch, postgresql, temporal, model and forge: those whose address and secret it gets
  tokens  the tokens that it checks
  port    where it answers /healthz; a job has none
  ready   the path that tells readiness, if that is another
*/}}
{{- define "pawlwork.pod" -}}
{{- $all := .root.Values }}
{{- $bubblewrap := eq (.values.sandbox | default "") "bubblewrap" -}}
metadata:
  labels:
    {{- include "pawlwork.podLabels" . | nindent 4 }}
    pawlwork/egress: "true"
  annotations:
    checksum/files: {{ toJson $all.files | sha256sum }}
spec:
  {{- include "pawlwork.podDefaults" (dict "root" .root "user" 10001) | nindent 2 }}
  {{- if $bubblewrap }}
  hostUsers: false
  {{- end }}
  {{- with .values.nodeSelector }}
  nodeSelector: {{ toJson . }}
  {{- end }}
  {{- with .values.tolerations }}
  tolerations: {{ toJson . }}
  {{- end }}
  {{- if .port }}
  terminationGracePeriodSeconds: 40 # 5 before SIGTERM, and up to 25 for open answers and runs.
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "pawlwork.selector" . | nindent 10 }}
  {{- else }}
  restartPolicy: Never
  {{- end }}
  containers:
    - name: {{ .component }}
      image: {{ .values.image | default $all.image | quote }}
      args: {{ toJson .args }}
      env:
        {{- include "pawlwork.env" . | nindent 8 }}
      envFrom:
        {{- range .uses }}
        {{- with (get $all .).secret }}
        - secretRef: { name: {{ quote . }} }
        {{- end }}
        {{- end }}
      {{- if .port }}
      ports:
        - { name: http, containerPort: {{ .port }} }
      {{- $get := "httpGet: { path: %s, port: http }" }}
      {{- include "pawlwork.probes" (dict "alive" (printf $get "/healthz") "ready" (printf $get (.ready | default "/healthz"))) | nindent 6 }}
      lifecycle:
        preStop: { sleep: { seconds: 5 } } # Until no service sends it requests.
      {{- end }}
      resources: {{ toJson .values.resources }}
      securityContext:
        {{- include "pawlwork.noPrivileges" . | nindent 8 }}
        readOnlyRootFilesystem: true
        {{- if $bubblewrap }}
        # It makes namespaces, mounts in them, and needs a /proc of its own.
        seccompProfile: { type: Unconfined }
        appArmorProfile: { type: Unconfined }
        procMount: Unmasked
        {{- end }}
      volumeMounts:
        - { name: home, mountPath: /var/lib/pawl }
        - { name: tmp, mountPath: /tmp }
        - { name: files, mountPath: /etc/pawlwork, readOnly: true }
  volumes:
    - { name: home, emptyDir: {} }
    - { name: tmp, emptyDir: {} }
    - { name: files, configMap: { name: {{ .root.Release.Name }}-files } }
{{- end }}

{{- define "pawlwork.env" -}}
{{- $all := .root.Values }}
{{- $release := .root.Release.Name }}
{{- $generated := print $release "-generated" }}
{{- $env := dict "HOME" "/var/lib/pawl" "PAWL_HOME" "/var/lib/pawl/state" "PAWL_SANDBOX" .values.sandbox }}
{{- if has "model" .uses }}
  {{- $_ := set $env "PAWL_MODEL" $all.model.name }}
  {{- $_ := set $env "OLLAMA_BASE_URL" $all.model.ollamaUrl }}
{{- end }}
{{- if has "opensearch" .uses }}
  {{- $_ := set $env "PAWL_KB_STORE" ($all.opensearch.url | default (printf "http://%s-opensearch:9200" $release)) }}
{{- end }}
{{- if has "postgresql" .uses }}
  {{- $_ := set $env "PAWL_JOURNAL_URL" ($all.postgresql.url | default (printf "postgresql://pawlwork@%s-postgresql:5432/pawlwork" $release)) }}
{{- end }}
{{- if has "temporal" .uses }}
  {{- $_ := set $env "TEMPORAL_ADDRESS" ($all.temporal.address | default (printf "%s-temporal:7233" $release)) }}
  {{- $_ := set $env "TEMPORAL_NAMESPACE" $all.temporal.namespace }}
  {{- $_ := set $env "TEMPORAL_TLS" (ternary "" "true" $all.temporal.bundled) }}
{{- end }}
{{- range $name, $value := merge (dict) $all.env $env }}
{{- if $value }}
- { name: {{ $name }}, value: {{ quote $value }} }
{{- end }}
{{- end }}
{{- range .tokens }}
- name: {{ . }}
  valueFrom: { secretKeyRef: { name: {{ $all.tokens.secret | default $generated | quote }}, key: {{ . }} } }
{{- end }}
{{- if and (has "postgresql" .uses) $all.postgresql.bundled }}
- name: PGPASSWORD
  valueFrom: { secretKeyRef: { name: {{ $generated }}, key: PGPASSWORD } }
{{- end }}
{{- end }}

{{/* Takes what "pawlwork.pod" takes, and adds the flags that make the command listen. */}}
{{- define "pawlwork.deployment" -}}
{{- $args := concat .args (list "--host" "0.0.0.0" "--port" (toString .port)) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pawlwork.metadata" . | nindent 2 }}
spec:
  replicas: {{ .values.replicas }}
  selector:
    matchLabels:
      {{- include "pawlwork.selector" . | nindent 6 }}
  template:
    {{- include "pawlwork.pod" (set (omit . "args") "args" $args) | nindent 4 }}
{{- if gt (int .values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "pawlwork.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "pawlwork.selector" . | nindent 6 }}
{{- end }}
{{- end }}
