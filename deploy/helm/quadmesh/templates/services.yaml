# Every daemon, ready or not: for Prometheus.
apiVersion: v1
kind: Service
metadata:
  {{- include "quadmesh.metadata" (list . "mesh") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "quadmesh.selector" (list . "daemon") | nindent 4 }}
  ports:
    - { name: mesh, port: 7400, targetPort: mesh, protocol: UDP }
    - { name: http, port: 7402, targetPort: http, protocol: TCP }
{{- range $index := until (include "quadmesh.daemonCount" . | int) }}
---
# One daemon, for nodes and gateways. Its address outlasts the pod, so no DNS cache holds a dead one.
apiVersion: v1
kind: Service
metadata:
  {{- include "quadmesh.metadata" (list $ (printf "daemon-%d" $index)) | nindent 2 }}
spec:
  publishNotReadyAddresses: true
  selector:
    {{- include "quadmesh.selector" (list $ "daemon") | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ include "quadmesh.name" $ }}-daemon-{{ $index }}
  ports:
    - { name: mesh, port: 7400, targetPort: mesh, protocol: UDP }
    - { name: http, port: 7402, targetPort: http, protocol: TCP }
{{- end }}
---
# The active daemon alone: for the login service, operators and the autoscaler.
apiVersion: v1
kind: Service
metadata:
  {{- include "quadmesh.metadata" (list . "api") | nindent 2 }}
spec:
  selector:
    {{- include "quadmesh.selector" (list . "daemon") | nindent 4 }}
  ports:
    - { name: http, port: 7402, targetPort: http, protocol: TCP }
{{- range $index, $service := include "quadmesh.playerServices" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "quadmesh.metadata" (list $ $service) | nindent 2 }}
  annotations: {{ toJson $.Values.players.annotations }}
spec:
  type: {{ $.Values.players.type }}
  {{- if ne $.Values.players.type "ClusterIP" }}
  # It keeps a player's address, and saves a hop.
  externalTrafficPolicy: Local
  {{- end }}
  {{- if $.Values.gateways.replicas }}
  selector:
    {{- include "quadmesh.selector" (list $ "gateway") | nindent 4 }}
  {{- else }}
  # A paused daemon is not ready, and keeps its players. Clients find the active one by themselves.
  publishNotReadyAddresses: true
  selector:
    {{- include "quadmesh.selector" (list $ "daemon") | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ include "quadmesh.name" $ }}-daemon-{{ $index }}
  {{- end }}
  ports:
    - { name: clients, port: {{ $.Values.players.port }}, targetPort: clients, protocol: UDP }
    {{- if $.Values.web.enabled }}
    {{- if eq (int $.Values.web.port) (int $.Values.players.port) }}
    {{- fail "web.port must differ from players.port" }}
    {{- end }}
    - { name: webtransport, port: {{ $.Values.web.port }}, targetPort: webtransport, protocol: UDP }
    - { name: websocket, port: {{ $.Values.web.port }}, targetPort: websocket, protocol: TCP }
    {{- end }}
{{- end }}
{{- if .Values.gateways.replicas }}
---
# Every gateway, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  {{- include "quadmesh.metadata" (list . "gateway") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "quadmesh.selector" (list . "gateway") | nindent 4 }}
  ports:
    - { name: http, port: 7402, targetPort: http, protocol: TCP }
{{- end }}
