{{- with .Values.router }}
{{- if .enabled }}
{{- if not .authzMode }}
{{- fail "set router.authzMode to rbac, tokenreview or allow-all. The SDKs' default tunnel sends no token, and needs allow-all" }}
{{- end }}
{{- if and .createNamespace (ne .namespace $.Release.Namespace) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .namespace | quote }}
  annotations:
    # It may have come to hold more than the router.
    helm.sh/resource-policy: keep
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berm.router.metadata" $ | nindent 2 }}
---
# The SDKs look for this name, and for port 8080.
apiVersion: v1
kind: Service
metadata:
  name: sandbox-router-svc
  namespace: {{ .namespace | quote }}
  labels:
    {{- include "berm.router.labels" $ | nindent 4 }}
spec:
  selector:
    {{- include "berm.router.selector" $ | nindent 4 }}
  ports:
  - {name: proxy, port: 8080, targetPort: proxy}
  {{- if .tlsSecret }}
  - {name: https, port: 8443, targetPort: https}
  {{- end }}
  - {name: metrics, port: 9090, targetPort: metrics}
{{- if and $.Values.podDisruptionBudget.enabled (gt (int .replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "berm.router.metadata" $ | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "berm.router.selector" $ | nindent 6 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berm.router.metadata" $ | nindent 2 }}
spec:
  replicas: {{ int .replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "berm.router.selector" $ | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "berm.router.labels" $ | fromYaml) .podLabels | toYaml | nindent 8 }}
      {{- with .podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "berm.router.name" $ }}
      enableServiceLinks: false
      # With room for --shutdown-delay.
      terminationGracePeriodSeconds: {{ add (int .shutdownSeconds) 15 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: router
        {{- include "berm.image" $ | nindent 8 }}
        args:
        - router
        - --authz-mode={{ .authzMode }}
        - --controller={{ include "berm.name" $ }}.{{ $.Release.Namespace }}.svc:8082
        - --shutdown-timeout={{ int .shutdownSeconds }}s
        - --zap-log-level={{ $.Values.log.level }}
        - --zap-encoder={{ eq $.Values.log.format "json" | ternary "json" "console" }}
        {{- with include "berm.servedNamespaces" $ }}
        - --namespace={{ . }}
        {{- end }}
        {{- if .tlsSecret }}
        - --https-bind-address=:8443
        - --tls-cert-file=/etc/tls/tls.crt
        - --tls-key-file=/etc/tls/tls.key
        {{- end }}
        {{- range .extraArgs }}
        - {{ quote . }}
        {{- end }}
        ports:
        - {name: proxy, containerPort: 8080}
        - {name: health, containerPort: 8081}
        - {name: metrics, containerPort: 9090}
        {{- if .tlsSecret }}
        - {name: https, containerPort: 8443}
        {{- end }}
        {{- include "berm.probesAndLimits" .resources | nindent 8 }}
        volumeMounts:
        - {name: controller-token, mountPath: /var/run/secrets/berm.dev, readOnly: true}
        {{- if .tlsSecret }}
        - {name: tls, mountPath: /etc/tls, readOnly: true}
        {{- end }}
      volumes:
      - name: controller-token
        projected:
          sources:
          - serviceAccountToken: {audience: berm.dev/controller, expirationSeconds: 600, path: token}
      {{- with .tlsSecret }}
      - {name: tls, secret: {secretName: {{ quote . }}}}
      {{- end }}
      {{- include "berm.placement" (dict "values" . "selector" (include "berm.router.selector" $)) | nindent 6 }}
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets:
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
{{- end }}
