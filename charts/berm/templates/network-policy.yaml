{{- define "berm.ingress.metrics" }}
{{- with .Values.networkPolicy.metricsFrom }}
- {from: {{ toJson . }}, ports: [{port: metrics}]}
{{- end }}
{{- end }}

{{- if (.Values.networkPolicy).enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "berm.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "berm.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
  {{- include "berm.ingress.metrics" . | nindent 2 }}
  {{- if include "berm.router.enabled" . }}
  - ports: [{port: routers}]
    from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: {{ .Values.router.namespace | quote }}}
      podSelector:
        matchLabels:
          {{- include "berm.router.selector" . | nindent 10 }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- if include "berm.router.enabled" . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "berm.router.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "berm.router.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  {{- include "berm.ingress.metrics" . | nindent 2 }}
  {{- with .Values.networkPolicy.requestsFrom }}
  - {from: {{ toJson . }}, ports: [{port: proxy}, {port: https}]}
  {{- end }}
{{- end }}
{{- end }}
