# Everything on: a standby, gateways, a game's own nodes, backups and monitoring.
image: { repository: registry.example.com/quadmesh, tag: "1.0", pullSecrets: [registry] }
config: |
  [world]
  max = [100000, 100000]

  [balancer]
  policy = "pack"
  weights = { boss = 20 }
secret: { existingSecret: world-secret }
postgres: { existingSecret: world-database, caSecret: world-database-ca }
daemon:
  placement:
    nodeSelector: { pool: daemons }
    tolerations: [{ key: dedicated, operator: Exists }]
gateways: { replicas: 3 }
players:
  advertise: ["play.example.com:443", "[2001:db8::1]:443"]
  port: 443
  annotations: { example.com/scheme: internet-facing }
web: { enabled: true, advertise: ["play.example.com:7403"], certificateSecret: world-tls }
nodes:
  image: registry.example.com/game:2.1
  command: [/game/server]
  args: [--headless]
  env: [{ name: REALM, value: west }]
  min: 4
  max: 200
backup: { existingClaim: world-backups }
serviceMonitor: { enabled: true, labels: { release: prometheus } }
