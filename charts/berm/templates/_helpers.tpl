{{- define "berm.name" -}}
{{- ternary .Release.Name (printf "%s-berm" .Release.Name) (contains "berm" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{/* For what lies outside the release's namespace, where another release may have the same name. */}}
{{- define "berm.qualifiedName" -}}
{{ .Release.Namespace }}:{{ include "berm.name" . }}
{{- end -}}

{{- define "berm.selector" -}}
app.kubernetes.io/name: berm
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "berm.labels" -}}
{{ include "berm.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "berm.metadata" -}}
name: {{ include "berm.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "berm.labels" . | nindent 2 }}
{{- end -}}

{{- define "berm.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "berm.name" .) }}
{{- end -}}

{{/* With commas between them. Empty is every namespace. */}}
{{- define "berm.servedNamespaces" -}}
{{- if and .Values.watchNamespace .Values.watchNamespaces }}
{{- fail "set watchNamespace or watchNamespaces, not both" }}
{{- end -}}
{{ .Values.watchNamespace | default (join "," .Values.watchNamespaces) }}
{{- end -}}

{{- define "berm.policyNamespace" -}}
{{ .Values.policyNamespace | default .Release.Namespace }}
{{- end -}}

{{- define "berm.leaseNamespace" -}}
{{ .Values.leaderElectionNamespace | default .Release.Namespace }}
{{- end -}}

{{/* The Prometheus job. The label `namespace` is that of the sandboxes, so it cannot tell releases apart. */}}
{{- define "berm.job" -}}
{{ .Release.Namespace }}/{{ include "berm.name" . }}
{{- end -}}

{{/* Helm reads every number as a float, and would print a large one as 1e+06. */}}
{{- define "berm.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end -}}

{{/* Takes root, job, rules and a namespace. Without a namespace, the role is cluster-wide. It is the
controller's, or with forRouter the router's. */}}
{{- define "berm.role" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $name := printf "%s:%s" (include "berm.qualifiedName" .root) .job }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "berm.labels" .root | nindent 4 }}
rules:
{{ include .rules .root | trim }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "berm.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
- kind: ServiceAccount
  {{- if .forRouter }}
  name: {{ include "berm.router.name" .root }}
  namespace: {{ .root.Values.router.namespace | quote }}
  {{- else }}
  name: {{ include "berm.serviceAccount" .root }}
  namespace: {{ .root.Release.Namespace | quote }}
  {{- end }}
{{- end -}}

{{- define "berm.image" -}}
{{- $tag := include "berm.text" (.Values.image.tag | default .Chart.AppVersion) -}}
{{- with .Values.image -}}
image: {{ printf "%s%s" .repository (ternary (print ":" $tag) (print "@" .digest) (empty .digest)) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end -}}
{{- end -}}

{{/* Takes the container's resources. */}}
{{- define "berm.probesAndLimits" -}}
startupProbe:
  httpGet: {path: /healthz, port: health}
  periodSeconds: 1
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: health}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: health}
  periodSeconds: 2
  timeoutSeconds: 2
resources:
  {{- toYaml . | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{/* Takes the values that say where pods go, and the pods' selector. */}}
{{- define "berm.placement" -}}
topologySpreadConstraints:
{{- with .values.topologySpreadConstraints }}
{{ toYaml . }}
{{- else }}
{{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
- topologyKey: {{ . }}
  maxSkew: 1
  whenUnsatisfiable: ScheduleAnyway
  matchLabelKeys: [pod-template-hash]
  labelSelector:
    matchLabels:
      {{- $.selector | nindent 6 }}
{{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{/* `helm upgrade --reuse-values` brings no defaults for what an older chart lacked. */}}
{{- define "berm.router.enabled" -}}
{{ if (.Values.router).enabled }}true{{ end }}
{{- end -}}

{{- define "berm.router.name" -}}
{{ include "berm.name" . }}-router
{{- end -}}

{{- define "berm.router.selector" -}}
app.kubernetes.io/name: sandbox-router
app.kubernetes.io/component: sandbox-router
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* A template's default NetworkPolicy admits the label `app`. */}}
{{- define "berm.router.labels" -}}
app: sandbox-router
{{ include "berm.router.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "berm.router.metadata" -}}
name: {{ include "berm.router.name" . }}
namespace: {{ .Values.router.namespace | quote }}
labels:
  {{- include "berm.router.labels" . | nindent 2 }}
{{- end -}}
