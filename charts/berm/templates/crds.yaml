{{- /* Templates, since Helm never upgrades what is in crds/. `make crds` writes the file. */}}
{{- if .Values.crds.install }}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" }}
{{- $crd := fromYaml . }}
{{- if or $.Values.extensions (eq $crd.spec.names.kind "Sandbox") }}
{{- /* Deleting a CRD would delete every sandbox. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
