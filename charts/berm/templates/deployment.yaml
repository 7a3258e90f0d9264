{{- $store := .Values.sessionStore }}
{{- if and $store.password $store.existingSecret }}
{{- fail "set sessionStore.password or sessionStore.existingSecret, not both" }}
{{- end }}
{{- if regexMatch "^[a-z]+://.*:.*@" $store.url }}
{{- fail "sessionStore.url would show its password in the pod's arguments; move that to sessionStore.password" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berm.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  # An old replica stops only once a new one stands by, with its caches and policies loaded.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # Plugins compile one at a time, for up to three minutes each.
  progressDeadlineSeconds: 1200
  selector:
    matchLabels:
      {{- include "berm.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "berm.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* Berm reads these only at start-up. The password is left out, since a pod shows this hash to many. */}}
        checksum/settings: {{ toJson .Values.config | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "berm.serviceAccount" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: berm
        {{- include "berm.image" . | nindent 8 }}
        args:
        - run
        - --policy-namespace={{ include "berm.policyNamespace" . }}
        - --leader-election-namespace={{ include "berm.leaseNamespace" . }}
        - --extensions={{ .Values.extensions }}
        - --zap-log-level={{ .Values.log.level }}
        - --zap-encoder={{ eq .Values.log.format "json" | ternary "json" "console" }}
        {{- with include "berm.servedNamespaces" . }}
        - --namespace={{ . }}
        {{- end }}
        {{- with .Values.plugins.registries }}
        - {{ print "--plugin-registries=" (join "," .) | quote }}
        {{- end }}
        {{- with $store.url }}
        - {{ print "--session-store=" . | quote }}
        {{- end }}
        {{- with $store.clusterName }}
        - {{ print "--session-cluster-name=" . | quote }}
        {{- end }}
        {{- if .Values.journal }}
        - --journal=-
        {{- end }}
        {{- if .Values.tracing.endpoint }}
        - --enable-tracing
        {{- end }}
        {{- if include "berm.router.enabled" . }}
        - --router-service-account={{ .Values.router.namespace }}/{{ include "berm.router.name" . }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        {{- if or $store.password $store.existingSecret .Values.tracing.endpoint .Values.extraEnv }}
        env:
        {{- if or $store.password $store.existingSecret }}
        - name: BERM_SESSION_STORE_PASSWORD
          valueFrom:
            secretKeyRef:
              name: {{ $store.existingSecret | default (include "berm.name" .) | quote }}
              key: {{ $store.existingSecretKey | quote }}
        {{- end }}
        {{- with .Values.tracing.endpoint }}
        - name: OTEL_EXPORTER_OTLP_ENDPOINT
          value: {{ quote . }}
        {{- end }}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        {{- if include "berm.router.enabled" . }}
        - {name: routers, containerPort: 8082}
        {{- end }}
        {{- include "berm.probesAndLimits" .Values.resources | nindent 8 }}
        {{- with .Values.extraVolumeMounts }}
        volumeMounts:
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- include "berm.placement" (dict "values" .Values "selector" (include "berm.selector" .)) | nindent 6 }}
      {{- with .Values.extraVolumes }}
      volumes:
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
      {{- toYaml . | nindent 6 }}
      {{- end }}
