# Every daemon, ready or not: for nodes, gateways and Prometheus.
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
---
apiVersion: v1
kind: Service
metadata:
  {{- include "quadmesh.metadata" (list . "players") | nindent 2 }}
  annotations: {{ toJson .Values.players.annotations }}
spec:
  type: {{ .Values.players.type }}
  {{- if ne .Values.players.type "ClusterIP" }}
  # It keeps a player's address, and saves a hop.
  externalTrafficPolicy: Local
  {{- end }}
  selector:
    {{- include "quadmesh.selector" (list . (empty .Values.gateways.replicas | ternary "daemon" "gateway")) | nindent 4 }}
  ports:
    - { name: clients, port: {{ .Values.players.port }}, targetPort: clients, protocol: UDP }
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
