{{- define "mqgate.name" -}}
{{ ternary .Release.Name (printf "%s-mqgate" .Release.Name) (contains "mqgate" .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "mqgate.selector" -}}
app.kubernetes.io/name: mqgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "mqgate.labels" -}}
{{ include "mqgate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "mqgate.validate" -}}
{{- $v := .Values }}
{{- if and (gt (int $v.replicas) 1) (not $v.cluster.enabled) }}
{{- fail "replicas above 1 need cluster.enabled, or each node would have its own limits and topology" }}
{{- end }}
{{- if and $v.cluster.enabled (not $v.secretName) }}
{{- fail "cluster.enabled needs secretName, with the keys postgres-url and valkey-url" }}
{{- end }}
{{- if and (or $v.management.enabled $v.gateway.enabled $v.admin.settings) (not $v.tls.secretName) (not $v.behindTLSProxy) }}
{{- fail "a listener that takes credentials needs tls.secretName, or behindTLSProxy" }}
{{- end }}
{{- end }}

{{/* Paths are relative to /etc/mqgate/config. */}}
{{- define "mqgate.config" -}}
{{- $v := .Values -}}
data_dir = "/var/lib/mqgate/data"
behind_tls_proxy = {{ $v.behindTLSProxy }}
trusted_proxies = {{ toJson $v.trustedProxies }}
{{- if $v.policyFiles }}
policy_dir = "../policies"
{{- end }}
{{- if $v.secretName }}
include = ["../secrets/*.toml"]
{{- end }}

[log]
format = "json"

[audit]
signing_key = "/var/lib/mqgate/keys/audit.key"
{{ $v.audit.settings }}
{{- if $v.tls.secretName }}

[tls]
mode = "tls"
cert = "../tls/tls.crt"
key = "../tls/tls.key"
{{- end }}
{{- if $v.cluster.enabled }}

[cluster]
postgres_url_file = "../secrets/postgres-url"
valkey_url_file = "../secrets/valkey-url"
{{- end }}

[admin]
listen = "0.0.0.0:8181"
{{ $v.admin.settings }}
{{- if $v.management.enabled }}

[management]
enable = true
listen = "0.0.0.0:15672"
{{ $v.management.settings }}
{{- end }}
{{- if $v.gateway.enabled }}

[gateway]
enable = true
listen = "0.0.0.0:6711"
upstream = {{ required "gateway.enabled needs gateway.upstream" $v.gateway.upstream | toJson }}
{{ $v.gateway.settings }}
{{- end }}

{{ $v.extraSections }}
{{- end }}

{{- define "mqgate.probe" -}}
httpGet: {path: {{ .path }}, port: admin, scheme: {{ if .tls.secretName }}HTTPS{{ else }}HTTP{{ end }}}
{{- end }}
