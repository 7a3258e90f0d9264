{{- define "berm.rules.sandboxes" }}
- apiGroups: [""]
  resources: [pods, services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, create, patch]
- apiGroups: [""]
  resources: [pods/resize]
  verbs: [patch]
- apiGroups: [agents.x-k8s.io]
  resources: [sandboxes]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [agents.x-k8s.io]
  resources: [sandboxes/status]
  verbs: [patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- if .Values.extensions }}
- apiGroups: [extensions.agents.x-k8s.io]
  resources: [sandboxtemplates, sandboxwarmpools]
  verbs: [get, list, watch, patch]
- apiGroups: [extensions.agents.x-k8s.io]
  resources: [sandboxclaims]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [extensions.agents.x-k8s.io]
  resources: [sandboxwarmpools/status, sandboxclaims/status]
  verbs: [patch]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [list, watch, create, patch, delete]
{{- end }}
{{- if .Values.rbac.ownerReferencesPermissionEnforcement }}
- apiGroups: [agents.x-k8s.io]
  resources: [sandboxes/finalizers]
  verbs: [update]
- apiGroups: [extensions.agents.x-k8s.io]
  resources: [sandboxtemplates/finalizers, sandboxwarmpools/finalizers, sandboxclaims/finalizers]
  verbs: [update]
# That plugin asks for it of whoever changes an object's owners. Berm deletes no volume.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [delete]
{{- end }}
{{- end }}

{{- define "berm.rules.nodes" }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
{{- end }}

{{- define "berm.rules.policies" }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- with .Values.plugins.pullSecrets }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ toJson . }}
  verbs: [get]
{{- end }}
{{- end }}

{{- define "berm.rules.lease" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [a3317529.agent-sandbox.x-k8s.io]
  verbs: [get, update]
# RBAC cannot limit a create to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
{{- end }}

{{- define "berm.rules.routerPods" }}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
{{- end }}

{{- define "berm.rules.tokens" }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{- end }}

{{- define "berm.rules.routes" }}
{{- include "berm.rules.routerPods" . }}
- apiGroups: [agents.x-k8s.io]
  resources: [sandboxes]
  verbs: [list, watch]
{{- end }}

{{- define "berm.rules.callers" }}
{{- include "berm.rules.tokens" . }}
{{- if eq .Values.router.authzMode "rbac" }}
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $served := include "berm.servedNamespaces" . }}
{{- range splitList "," $served }}
{{- include "berm.role" (dict "root" $ "job" "sandboxes" "rules" "berm.rules.sandboxes" "namespace" .) }}
{{- end }}
{{- if not $served }}
{{- include "berm.role" (dict "root" . "job" "nodes" "rules" "berm.rules.nodes" "namespace" "") }}
{{- end }}
{{- include "berm.role" (dict "root" . "job" "policies" "rules" "berm.rules.policies" "namespace" (include "berm.policyNamespace" .)) }}
{{- include "berm.role" (dict "root" . "job" "lease" "rules" "berm.rules.lease" "namespace" (include "berm.leaseNamespace" .)) }}
{{- if include "berm.router.enabled" . }}
{{- include "berm.role" (dict "root" . "job" "router-pods" "rules" "berm.rules.routerPods" "namespace" .Values.router.namespace) }}
{{- include "berm.role" (dict "root" . "job" "router-tokens" "rules" "berm.rules.tokens" "namespace" "") }}
{{- range splitList "," $served }}
{{- include "berm.role" (dict "root" $ "job" "routes" "rules" "berm.rules.routes" "namespace" . "forRouter" true) }}
{{- end }}
{{- if ne .Values.router.authzMode "allow-all" }}
{{- include "berm.role" (dict "root" . "job" "callers" "rules" "berm.rules.callers" "namespace" "" "forRouter" true) }}
{{- end }}
{{- end }}
{{- end }}
