{{- if .Values.serviceMonitor.enabled }}
{{- /* The Service to scrape, and the job name that deploy/alerts.yml expects of it. */}}
{{- $jobs := dict "mesh" "quadmesh" }}
{{- if .Values.gateways.replicas }}
{{- $_ := set $jobs "gateway" "quadmesh-gateway" }}
{{- end }}
{{- range $service, $job := $jobs }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "quadmesh.metadata" (list $ $service) | nindent 2 }}
    {{- with $.Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "quadmesh.selector" (list $ $service) | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ $.Values.serviceMonitor.interval }}
      relabelings:
        - { action: replace, targetLabel: job, replacement: {{ $job }} }
{{- end }}
{{- end }}
