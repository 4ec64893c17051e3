{{- $self := list . "daemon" }}
{{- $any := include "quadmesh.anyAddress" . }}
{{- $database := .Values.postgres.existingSecret }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "quadmesh.metadata" $self | nindent 2 }}
  {{- if ne (include "quadmesh.daemonCount" .) "1" }}
  annotations:
    # Argo CD would wait for every pod to be ready, and a standby never is.
    argocd.argoproj.io/ignore-healthcheck: "true"
  {{- end }}
spec:
  replicas: {{ include "quadmesh.daemonCount" . }}
  serviceName: {{ include "quadmesh.name" . }}-mesh
  # A standby is never ready, so anything that waited for it would wait for ever.
  podManagementPolicy: Parallel
  updateStrategy:
    type: {{ eq (include "quadmesh.daemonCount" .) "1" | ternary "RollingUpdate" "OnDelete" }}
  selector:
    matchLabels:
      {{- include "quadmesh.selector" $self | nindent 6 }}
  template:
    metadata:
      {{- include "quadmesh.serverMetadata" $self | nindent 6 }}
    spec:
      # The daemon gives its last save 300 s.
      terminationGracePeriodSeconds: 310
      {{- include "quadmesh.serverPod" $self | nindent 6 }}
      {{- include "quadmesh.pod" (list . .Values.daemon.placement) | nindent 6 }}
        {{- include "quadmesh.certificateVolume" . | nindent 8 }}
        {{- with $database }}
        - { name: database, secret: { secretName: {{ quote . }}, defaultMode: 288 } } # 0440
        {{- end }}
        {{- with .Values.postgres.caSecret }}
        - { name: postgres, secret: { secretName: {{ quote . }} } }
        {{- end }}
      containers:
        - {{- include "quadmesh.serverContainer" $self | nindent 10 }}
          args: [run]
          ports:
            - { name: mesh, containerPort: 7400, protocol: UDP }
            - { name: clients, containerPort: 7401, protocol: UDP }
            {{- if not .Values.gateways.replicas }}
            {{- include "quadmesh.webPorts" . | nindent 12 }}
            {{- end }}
            - { name: http, containerPort: 7402, protocol: TCP }
          env:
            - {{ include "quadmesh.keyFile" . }}
            {{- include "quadmesh.certificateFiles" . | nindent 12 }}
            - { name: QUADMESH_LISTEN__MESH, value: "{{ $any }}:7400" }
            - { name: QUADMESH_LISTEN__CLIENTS, value: "{{ $any }}:7401" }
            - { name: QUADMESH_LISTEN__HTTP, value: "{{ $any }}:7402" }
            - name: QUADMESH_LISTEN__ADVERTISE
              value: {{ include "quadmesh.advertised" (list . "players") }}
            {{- if .Values.web.enabled }}
            - name: QUADMESH_LISTEN__ADVERTISE_WEB
              value: {{ include "quadmesh.advertised" (list . "web") }}
            {{- if not .Values.gateways.replicas }}
            - { name: QUADMESH_LISTEN__WEB, value: "{{ $any }}:7403" }
            {{- end }}
            {{- end }}
            {{- if $database }}
            - name: QUADMESH_STORE__URL
              valueFrom: { secretKeyRef: { name: {{ quote $database }}, key: url } }
            {{- else }}
            - { name: QUADMESH_STORE__PATH, value: /var/lib/quadmesh }
            {{- end }}
          resources: {{ toJson .Values.daemon.resources }}
          {{- include "quadmesh.container" . | nindent 10 }}
            {{- include "quadmesh.certificateMount" . | nindent 12 }}
            {{- if $database }}
            # Unlike a variable, these files follow a change of the Secret.
            - { name: database, mountPath: /etc/quadmesh/database, readOnly: true }
            {{- end }}
            {{- if .Values.postgres.caSecret }}
            - { name: postgres, mountPath: /etc/quadmesh/postgres, readOnly: true }
            {{- end }}
  {{- if not $database }}
            - { name: store, mountPath: /var/lib/quadmesh }
  volumeClaimTemplates:
    - metadata: { name: store }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: {{ quote .Values.daemon.storage.size }} } }
        {{- with .Values.daemon.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}
