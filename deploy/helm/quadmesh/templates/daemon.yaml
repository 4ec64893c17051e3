{{- $self := list . "daemon" }}
{{- $any := include "quadmesh.anyAddress" . }}
{{- $database := .Values.postgres.existingSecret }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "quadmesh.metadata" $self | nindent 2 }}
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
      {{- include "quadmesh.serverPod" $self | nindent 6 }}
      {{- include "quadmesh.pod" (list . .Values.daemon.placement) | nindent 6 }}
        {{- with .Values.postgres.caSecret }}
        - { name: postgres, secret: { secretName: {{ quote . }} } }
        {{- end }}
      containers:
        - {{- include "quadmesh.serverContainer" $self | nindent 10 }}
          args: [run]
          ports:
            - { name: mesh, containerPort: 7400, protocol: UDP }
            - { name: clients, containerPort: 7401, protocol: UDP }
            - { name: http, containerPort: 7402, protocol: TCP }
          env:
            - {{ include "quadmesh.keyFile" . }}
            - { name: QUADMESH_LISTEN__MESH, value: "{{ $any }}:7400" }
            - { name: QUADMESH_LISTEN__CLIENTS, value: "{{ $any }}:7401" }
            - { name: QUADMESH_LISTEN__HTTP, value: "{{ $any }}:7402" }
            {{- $inside := printf "%s-players.%s.svc:%d" (include "quadmesh.name" .) .Release.Namespace (int .Values.players.port) }}
            - name: QUADMESH_LISTEN__ADVERTISE
              value: {{ .Values.players.advertise | default (list $inside) | toJson | quote }}
            {{- if $database }}
            - name: QUADMESH_STORE__URL
              valueFrom: { secretKeyRef: { name: {{ quote $database }}, key: url } }
            {{- else }}
            - { name: QUADMESH_STORE__PATH, value: /var/lib/quadmesh }
            {{- end }}
          resources: {{ toJson .Values.daemon.resources }}
          {{- include "quadmesh.container" . | nindent 10 }}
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
