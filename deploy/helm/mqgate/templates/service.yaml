apiVersion: v1
kind: Service
metadata:
  name: {{ include "mqgate.name" . }}-admin
  labels: {{- include "mqgate.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "mqgate.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 8181, targetPort: admin}
{{- if or .Values.management.enabled .Values.gateway.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "mqgate.name" . }}
  labels: {{- include "mqgate.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "mqgate.selector" . | nindent 4 }}
  ports:
    {{- if .Values.management.enabled }}
    - {name: management, port: 15672, targetPort: management}
    {{- end }}
    {{- if .Values.gateway.enabled }}
    - {name: gateway, port: 6711, targetPort: gateway}
    {{- end }}
{{- end }}
