{{- include "mqgate.validate" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "mqgate.name" . }}
  labels: {{- include "mqgate.labels" . | nindent 4 }}
data:
  mqgate.toml: |
    {{- include "mqgate.config" . | trim | nindent 4 }}
{{- with .Values.policyFiles }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "mqgate.name" $ }}-policy
  labels: {{- include "mqgate.labels" $ | nindent 4 }}
data:
  {{- range $path, $content := . }}
  {{ replace "/" "__" $path | quote }}: {{ toJson $content }}
  {{- end }}
{{- end }}
