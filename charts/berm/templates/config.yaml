{{- with .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: agent-sandbox-config
  namespace: {{ include "berm.policyNamespace" $ | quote }}
  labels:
    {{- include "berm.labels" $ | nindent 4 }}
data:
  {{- range $flag, $value := . }}
  {{ $flag }}: {{ include "berm.text" $value | quote }}
  {{- end }}
{{- end }}
