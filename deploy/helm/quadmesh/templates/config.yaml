apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "quadmesh.metadata" (list . "config") | nindent 2 }}
data:
  config.toml: {{ toJson .Values.config }}
{{- if not .Values.secret.existingSecret }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (printf "%s-secret" (include "quadmesh.name" .)) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "quadmesh.metadata" (list . "secret") | nindent 2 }}
  annotations:
    # Tokens, tickets and the login service's credential all derive from it.
    helm.sh/resource-policy: keep
data:
  secret.key: {{ dig "data" "secret.key" (randBytes 32 | sha256sum | b64enc) $old | quote }}
{{- end }}
