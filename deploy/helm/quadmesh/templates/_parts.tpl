{{/* Short enough for the suffixes that Agones and StatefulSets add. */}}
{{- define "quadmesh.name" -}}
{{- .Release.Name | replace "." "-" | trunc 40 | trimSuffix "-" -}}
{{- end -}}

{{/* These two take (list $ COMPONENT). */}}
{{- define "quadmesh.selector" -}}
app.kubernetes.io/name: quadmesh
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "quadmesh.metadata" -}}
name: {{ include "quadmesh.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "quadmesh.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}

{{- define "quadmesh.image" -}}
{{- .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion -}}
{{- end -}}

{{- define "quadmesh.anyAddress" -}}
{{- ternary "[::]" "0.0.0.0" .Values.ipv6 -}}
{{- end -}}

{{- define "quadmesh.daemonCount" -}}
{{- if .Values.postgres.existingSecret }}{{ add1 .Values.daemon.standbys }}{{ else }}1{{ end -}}
{{- end -}}

{{/* Every daemon's own Service, with a port. It takes (list $ PORT). */}}
{{- define "quadmesh.daemons" -}}
{{- $root := first . -}}
{{- range $index := until (include "quadmesh.daemonCount" $root | int) -}}
{{- if $index }},{{ end -}}
{{- include "quadmesh.name" $root }}-daemon-{{ $index }}.{{ $root.Release.Namespace }}.svc:{{ last $ -}}
{{- end -}}
{{- end -}}

{{/* The Services that players dial, as JSON: one for the gateways, or else one for each daemon. */}}
{{- define "quadmesh.playerServices" -}}
{{- $names := list "players" -}}
{{- if not .Values.gateways.replicas -}}
{{- range untilStep 1 (include "quadmesh.daemonCount" . | int) 1 -}}
{{- $names = append $names (printf "players-%d" .) -}}
{{- end -}}
{{- end -}}
{{- toJson $names -}}
{{- end -}}

{{/* What tokens list, as quoted JSON. It takes (list $ "players") or (list $ "web"). */}}
{{- define "quadmesh.advertised" -}}
{{- $root := first . -}}
{{- $values := get $root.Values (last .) -}}
{{- $inside := list -}}
{{- range include "quadmesh.playerServices" $root | fromJsonArray -}}
{{- $inside = append $inside (printf "%s-%s.%s.svc:%d" (include "quadmesh.name" $root) . $root.Release.Namespace (int $values.port)) -}}
{{- end -}}
{{- if and $values.advertise (lt (len $values.advertise) (len $inside)) -}}
{{- fail (printf "with no gateways each daemon has a players' Service of its own, so %s.advertise needs %d addresses" (last .) (len $inside)) -}}
{{- end -}}
{{- $values.advertise | default $inside | toJson | quote -}}
{{- end -}}

{{/* The web port's parts of a pod. Each is a list's items, or nothing. */}}
{{- define "quadmesh.webPorts" -}}
{{- if .Values.web.enabled -}}
- { name: webtransport, containerPort: 7403, protocol: UDP }
- { name: websocket, containerPort: 7403, protocol: TCP }
{{- end -}}
{{- end -}}

{{- define "quadmesh.certificateVolume" -}}
{{- with .Values.web.certificateSecret -}}
- { name: certificate, secret: { secretName: {{ quote . }}, defaultMode: 288 } } # 0440
{{- end -}}
{{- end -}}

{{- define "quadmesh.certificateMount" -}}
{{- if .Values.web.certificateSecret -}}
- { name: certificate, mountPath: /etc/quadmesh/certificate, readOnly: true }
{{- end -}}
{{- end -}}

{{- define "quadmesh.certificateFiles" -}}
{{- if .Values.web.certificateSecret -}}
- { name: QUADMESH_SECURITY__CERTIFICATE_FILE, value: /etc/quadmesh/certificate/tls.crt }
- { name: QUADMESH_SECURITY__CERTIFICATE_KEY_FILE, value: /etc/quadmesh/certificate/tls.key }
{{- end -}}
{{- end -}}

{{/* Not empty once the values say what the nodes run. */}}
{{- define "quadmesh.hasNodes" -}}
{{- with .Values.nodes }}{{ if or .image .command .args .sample }}true{{ end }}{{ end -}}
{{- end -}}

{{- define "quadmesh.secretName" -}}
{{- .Values.secret.existingSecret | default (printf "%s-secret" (include "quadmesh.name" .)) -}}
{{- end -}}

{{/* What every pod has. It takes (list $ PLACEMENT), and ends inside the list of volumes. */}}
{{- define "quadmesh.pod" -}}
{{- $root := first . -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with last . }}
{{ toYaml . }}
{{- end }}
volumes:
  - name: config
    configMap: { name: {{ include "quadmesh.name" $root }}-config }
  - name: secret
    secret:
      secretName: {{ include "quadmesh.secretName" $root | quote }}
      defaultMode: 288 # 0440
{{- end -}}

{{/* What every container has. It ends inside the list of mounts. */}}
{{- define "quadmesh.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
volumeMounts:
  - { name: config, mountPath: /etc/quadmesh/config, readOnly: true }
  - { name: secret, mountPath: /etc/quadmesh/secret, readOnly: true }
{{- end -}}

{{- define "quadmesh.keyFile" -}}
{ name: QUADMESH_SECURITY__KEY_FILE, value: /etc/quadmesh/secret/secret.key }
{{- end -}}

{{/* The parts that a daemon's pod and a gateway's share. They take (list $ COMPONENT). */}}
{{- define "quadmesh.serverMetadata" -}}
labels:
  {{- include "quadmesh.selector" . | nindent 2 }}
annotations:
  checksum/config: {{ (first .).Values.config | sha256sum | quote }}
{{- end -}}

{{- define "quadmesh.serverPod" -}}
automountServiceAccountToken: false
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "quadmesh.selector" . | nindent 8 }}
{{- end -}}

{{- define "quadmesh.serverContainer" -}}
name: {{ last . }}
image: {{ include "quadmesh.image" (first .) | quote }}
# So that `kubectl exec POD -- quadmesh status` finds config.toml too.
workingDir: /etc/quadmesh/config
livenessProbe:
  httpGet: { path: /live, port: http }
  periodSeconds: 10
  timeoutSeconds: 6
readinessProbe:
  httpGet: { path: /ready, port: http }
  periodSeconds: 1
  {{- /* A gateway stays in the load balancer through a failover of the daemon. */}}
  failureThreshold: {{ eq (last .) "gateway" | ternary 15 2 }}
{{- end -}}

{{- define "quadmesh.nodePod" -}}
metadata:
  labels:
    {{- include "quadmesh.selector" (list . "node") | nindent 4 }}
spec:
  terminationGracePeriodSeconds: {{ .Values.nodes.drainSeconds }}
  {{- if not .Values.nodes.agones }}
  automountServiceAccountToken: false
  {{- end }}
  {{- include "quadmesh.pod" (list . .Values.nodes.placement) | nindent 2 }}
    - { name: scratch, emptyDir: {} }
  containers:
    - name: node
      image: {{ .Values.nodes.image | default (include "quadmesh.image" .) | quote }}
      {{- if not .Values.nodes.image }}
      workingDir: /etc/quadmesh/config
      {{- end }}
      {{- with .Values.nodes.command }}
      command: {{ toJson . }}
      {{- end }}
      {{- if .Values.nodes.args }}
      args: {{ toJson .Values.nodes.args }}
      {{- else if .Values.nodes.sample }}
      args: [node, --name, $(NODE_NAME), --connect, $(QUADMESH_DAEMONS)]
      {{- end }}
      env:
        - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
        - { name: QUADMESH_DAEMONS, value: {{ include "quadmesh.daemons" (list . 7400) | quote }} }
        - {{ include "quadmesh.keyFile" . }}
        {{- range .Values.nodes.env }}
        - {{ toJson . }}
        {{- end }}
      resources: {{ toJson .Values.nodes.resources }}
      {{- include "quadmesh.container" . | nindent 6 }}
        - { name: scratch, mountPath: /tmp }
{{- end -}}
