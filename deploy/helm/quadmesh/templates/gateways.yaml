{{- if .Values.gateways.replicas }}
{{- $self := list . "gateway" }}
{{- $any := include "quadmesh.anyAddress" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "quadmesh.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .Values.gateways.replicas }}
  # For the load balancer to take in a new gateway before an old one is stopped.
  minReadySeconds: {{ .Values.gateways.balancerSeconds }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "quadmesh.selector" $self | nindent 6 }}
  template:
    metadata:
      {{- include "quadmesh.serverMetadata" $self | nindent 6 }}
    spec:
      terminationGracePeriodSeconds: {{ add .Values.gateways.balancerSeconds 15 }}
      {{- include "quadmesh.serverPod" $self | nindent 6 }}
      {{- include "quadmesh.pod" (list . .Values.gateways.placement) | nindent 6 }}
        {{- include "quadmesh.certificateVolume" . | nindent 8 }}
      containers:
        - {{- include "quadmesh.serverContainer" $self | nindent 10 }}
          # It serves until the load balancer has stopped sending players to it.
          lifecycle:
            preStop:
              sleep: { seconds: {{ .Values.gateways.balancerSeconds }} }
          args:
            - gateway
            - --listen={{ $any }}:7401
            {{- if .Values.web.enabled }}
            - --web={{ $any }}:7403
            {{- end }}
            - --http={{ $any }}:7402
            - --connect={{ include "quadmesh.daemons" (list . 7400) }}
          ports:
            - { name: clients, containerPort: 7401, protocol: UDP }
            {{- include "quadmesh.webPorts" . | nindent 12 }}
            - { name: http, containerPort: 7402, protocol: TCP }
          env:
            - {{ include "quadmesh.keyFile" . }}
            {{- include "quadmesh.certificateFiles" . | nindent 12 }}
          resources: {{ toJson .Values.gateways.resources }}
          {{- include "quadmesh.container" . | nindent 10 }}
            {{- include "quadmesh.certificateMount" . | nindent 12 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "quadmesh.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "quadmesh.selector" $self | nindent 6 }}
{{- end }}
