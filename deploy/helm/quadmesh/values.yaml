# docs/deployment.md explains these. values.schema.json refuses a key that is not here.

# Built from deploy/Dockerfile. No image is published.
image:
  repository: quadmesh
  tag: ""                     # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []             # names

# The text of config.toml. The chart sets listen.*, store.path, store.url and security.*.
config: |
  [log]
  format = "json"

# Listen on [::] instead of 0.0.0.0, for pods with IPv6 addresses.
ipv6: false

secret:
  # A Secret with the key `secret.key`. Without one, `helm install` makes RELEASE-secret and keeps it.
  # `helm template`, and so Argo CD, makes none.
  existingSecret: ""

# With a database the daemon has a standby. Without, it is alone, on a volume.
postgres:
  existingSecret: ""          # a Secret with the key `url`; also mounted at /etc/quadmesh/database
  caSecret: ""                # a Secret to mount at /etc/quadmesh/postgres, for sslrootcert

daemon:
  standbys: 1                 # with postgres only; each holds the world in memory
  # Without postgres only. It must hold the world, and store.history_bytes (1 GiB by default).
  storage: { size: 10Gi, className: "" }
  resources:
    requests: { cpu: "1", memory: 512Mi }
  placement: {}               # nodeSelector, tolerations, affinity, priorityClassName

gateways:
  replicas: 2                 # with 0, players connect to the daemons
  balancerSeconds: 30         # the time that your load balancer takes to add or remove a pod
  resources:
    requests: { cpu: 500m, memory: 256Mi }
  placement: {}

# What faces the internet: one Service, or with no gateways one for each daemon.
players:
  advertise: []               # what tokens tell clients to dial, such as play.example.com:7401
  type: LoadBalancer
  port: 7401
  annotations: {}

# A second port on those Services, UDP and TCP, for browsers.
web:
  enabled: false
  advertise: []               # what tokens tell browsers to dial, such as play.example.com:7403
  port: 7403
  certificateSecret: ""       # a kubernetes.io/tls Secret; without it only WebTransport works

# No node runs until one of image, command, args and sample is set.
nodes:
  sample: false               # run the sample game; never in a world that you want to keep
  image: ""                   # your game's; default: the image above
  command: []
  # Each node also has NODE_NAME, QUADMESH_DAEMONS and QUADMESH_SECURITY__KEY_FILE set.
  args: []
  env: []
  resources:
    requests: { cpu: "1", memory: 512Mi }
  placement: {}
  drainSeconds: 60            # from SIGTERM to SIGKILL
  agones: true                # a Fleet that follows the load; if false, a Deployment of `min`
  min: 2
  max: 16
  syncSeconds: 10             # how often Agones asks the daemon
  health: { initialDelaySeconds: 30, periodSeconds: 5, failureThreshold: 3 }

backup:
  existingClaim: ""           # a PersistentVolumeClaim; with it, a CronJob keeps world.backup there
  schedule: "0 4 * * *"
  resources:
    requests: { cpu: 100m, memory: 512Mi }

serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}                  # those that your Prometheus selects by
