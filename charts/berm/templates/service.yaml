apiVersion: v1
kind: Service
metadata:
  {{- include "berm.metadata" . | nindent 2 }}
spec:
  # Each replica is scraped by itself, and most of all one that is not ready.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "berm.selector" . | nindent 4 }}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
  {{- if include "berm.router.enabled" . }}
  - {name: routers, port: 8082, targetPort: routers, appProtocol: tcp}
  {{- end }}
