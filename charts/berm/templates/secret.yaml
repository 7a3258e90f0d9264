{{- with .Values.sessionStore.password }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "berm.metadata" $ | nindent 2 }}
data:
  {{ quote $.Values.sessionStore.existingSecretKey }}: {{ include "berm.text" . | b64enc }}
{{- end }}
