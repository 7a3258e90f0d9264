{{- range $name, $policy := .Values.policies }}
{{- if $policy }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $name }}
  namespace: {{ include "berm.policyNamespace" $ | quote }}
  labels:
    berm.dev/policy: {{ $policy.hook }}
    {{- include "berm.labels" $ | nindent 4 }}
data:
  policy.yaml: |
    {{- omit $policy "hook" "binaryData" | toYaml | nindent 4 }}
{{- with $policy.binaryData }}
binaryData:
  {{- range $key, $content := . }}
  {{ quote $key }}: {{ nospace $content | quote }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
