{{- define "berm.userRules.view" }}
- apiGroups: [agents.x-k8s.io]
  resources: [sandboxes]
  verbs: [get, list, watch]
- apiGroups: [extensions.agents.x-k8s.io]
  resources: [sandboxclaims, sandboxtemplates, sandboxwarmpools, sandboxwarmpools/scale]
  verbs: [get, list, watch]
{{- end }}

{{- define "berm.userRules.reach" }}
- apiGroups: [agents.x-k8s.io]
  resources: [sandboxes/proxy]
  verbs: [create]
{{- end }}

{{/* To write a Sandbox is to create a pod, which `edit` may do anyway. No status is writable. */}}
{{- define "berm.userRules.edit" }}
- apiGroups: [agents.x-k8s.io]
  resources: [sandboxes]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [extensions.agents.x-k8s.io]
  resources: [sandboxclaims, sandboxtemplates, sandboxwarmpools, sandboxwarmpools/scale]
  verbs: [create, update, patch, delete, deletecollection]
{{- include "berm.userRules.reach" . }}
{{- end }}

{{/* What the SDKs need. */}}
{{- define "berm.userRules.claimant" }}
- apiGroups: [extensions.agents.x-k8s.io]
  resources: [sandboxclaims]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [agents.x-k8s.io]
  resources: [sandboxes]
  verbs: [get, list, watch]
{{- include "berm.userRules.reach" . }}
{{- end }}

{{- if .Values.rbac.userRoles }}
{{- range $role := list "view" "edit" "claimant" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:%s" (include "berm.qualifiedName" $) $role | quote }}
  labels:
    {{- include "berm.labels" $ | nindent 4 }}
    {{- /* Kubernetes itself passes view on to edit, and edit to admin. */}}
    {{- if ne $role "claimant" }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
    {{- end }}
rules:
{{ include (print "berm.userRules." $role) $ | trim }}
{{- end }}
{{- end }}
