{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "berm.metadata" $ | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "berm.selector" $ | nindent 6 }}
  endpoints:
  - port: metrics
    interval: {{ .interval }}
    # Keeps the label `namespace` that of the sandboxes.
    honorLabels: true
    relabelings:
    - {action: replace, targetLabel: job, replacement: {{ include "berm.job" $ | quote }}}
{{- if include "berm.router.enabled" $ }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "berm.router.metadata" $ | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "berm.router.selector" $ | nindent 6 }}
  endpoints:
  - {port: metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}
{{- end }}

{{- with .Values.metrics.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "berm.metadata" $ | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | replace "BERM_JOB" (include "berm.job" $) | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "berm.name" $ }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (include "berm.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
data:
  berm.json: |
    {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
