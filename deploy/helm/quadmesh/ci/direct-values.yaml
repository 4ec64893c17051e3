# A standby and no gateways, with the sample game under Agones.
postgres: { existingSecret: world-database }
gateways: { replicas: 0 }
web: { enabled: true }
nodes: { sample: true }
