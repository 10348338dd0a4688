{{- /* Templates, because Helm never upgrades what is in a chart's crds/ folder. */}}
{{- if .Values.crds.install }}
{{- $files := .Files.Glob "files/crds/*.yaml" }}
{{- if not $files }}
{{- fail "this copy of the chart lacks files/crds: copy it whole, or set crds.install=false" }}
{{- end }}
{{- /* Deleting a CRD deletes every controller, so no tool that applies the chart may prune one. */}}
{{- $marks := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "kustomize.toolkit.fluxcd.io/prune" "disabled" }}
{{- $kept := dict "metadata" (dict "annotations" $marks) }}
{{- range $path, $_ := $files }}
---
{{ merge ($.Files.Get $path | fromYaml) $kept | toYaml }}
{{- end }}
{{- end }}
