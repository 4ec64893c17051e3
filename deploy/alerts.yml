# Each alert's `action` says what to do. `promtool test rules alerts.test.yml` tests them.
groups:
  - name: quadmesh
    rules:
      - alert: QuadmeshDown
        expr: up{job="quadmesh"} == 0
        for: 30s
        labels: { severity: page }
        annotations:
          summary: The daemon does not answer.
          action: Read `journalctl -u quadmesh`. Restart it; nodes and clients come back by themselves.

      - alert: QuadmeshNoNodes
        expr: quadmesh_nodes == 0 and quadmesh_active == 1
        for: 30s
        labels: { severity: page }
        annotations:
          summary: No node is attached, so the world stands still.
          action: Start a node. If some are running, their logs say why they are refused.

      - alert: QuadmeshEntitiesUnowned
        expr: quadmesh_unowned_entities > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: Entities have no owner, and are not simulated.
          action: Attach a node that knows their class.

      - alert: QuadmeshMissingTicks
        expr: rate(quadmesh_missed_ticks_total[2m]) > 0.2
        for: 2m
        labels: { severity: page }
        annotations:
          summary: The daemon misses ticks.
          action: Give it a core of its own, or lower world.tick_hz or clients.max_view_radius.

      - alert: QuadmeshCheckpointStale
        expr: quadmesh_checkpoint_age_seconds > 30
        for: 1m
        labels: { severity: page }
        annotations:
          summary: The world is not being saved.
          action: Check the store's disk for space and errors, and do not restart the daemon before that.

      - alert: QuadmeshShortOfNodes
        expr: quadmesh_wanted_nodes > quadmesh_nodes
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: The load calls for more nodes.
          action: Start nodes, or raise balancer.node_load if their ticks have time to spare.

      - alert: QuadmeshNodeSlow
        expr: quadmesh_node_tick_seconds * ignoring (node) group_left deriv(quadmesh_tick[2m]) > 0.8
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: "Node {{ $labels.node }} needs over 80% of each tick."
          action: Add a node. If only this one is slow, drain it and look at its machine.

      - alert: QuadmeshNodeLagging
        expr: quadmesh_node_lag_ticks > 5
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "Node {{ $labels.node }} is behind the world clock, and its players feel it."
          action: Run `quadmesh drain` for it.

      - alert: QuadmeshLinkLossy
        expr: quadmesh_node_loss_ratio > 0.05
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "The link to node {{ $labels.node }} loses packets."
          action: Check the network and net.core.rmem_max on both ends, or drain it.

      - alert: QuadmeshNodeDied
        expr: increase(quadmesh_handoffs_total{reason="recovery"}[5m]) > 0
        labels: { severity: ticket }
        annotations:
          summary: A node left without a drain, and its entities were recovered.
          action: The daemon's log names it and the cause. Stop nodes with `quadmesh drain` first.

      - alert: QuadmeshCellOverloaded
        expr: quadmesh_overloaded_cells > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: A crowd is too dense to be shared among nodes.
          action: "Find it on the map. More nodes will not help: thin it in the game, or use a faster machine."

      - alert: QuadmeshMailboxBacklog
        expr: quadmesh_mailbox_depth_max > 800
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: An entity gets mail faster than it consumes it.
          action: Find it by `messages` in /v1/world. At 1,024 messages, its mail bounces.

      - alert: QuadmeshRefusals
        expr: rate(quadmesh_refusals_total{reason!~"left|replaced|kicked"}[5m]) > 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Peers keep being refused: {{ $labels.reason }}."
          action: Compare their secret, clock and game version with the daemon's, and check clients.max.
