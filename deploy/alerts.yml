# Each alert's `action` says what to do. `promtool test rules alerts.test.yml` tests them.
groups:
  - name: quadmesh
    rules:
      - alert: QuadmeshDown
        expr: up{job="quadmesh"} == 0
        for: 30s
        labels: { severity: page }
        annotations:
          summary: A daemon does not answer.
          action: Read its log. Restart it; nodes and clients come back by themselves.

      # A daemon with no pod is no target, so QuadmeshDown cannot see it.
      - alert: QuadmeshNoDaemon
        expr: >-
          group by (job, namespace) (max_over_time(up{job="quadmesh"}[1d]))
          unless group by (job, namespace) (up{job="quadmesh"})
          or on () absent(up{job="quadmesh"})
        for: 1m
        labels: { severity: page }
        annotations:
          summary: Prometheus finds no daemon to scrape.
          action: See why the daemon has no pod, or is missing from the scrape config. For a world that was removed, silence this for a day.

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
          action: Attach a node that knows their class. If nodes keep dying, these are the suspects of a search for the cause.

      - alert: QuadmeshMissingTicks
        expr: rate(quadmesh_missed_ticks_total[2m]) > 0.2
        for: 2m
        labels: { severity: page }
        annotations:
          summary: The daemon misses ticks.
          action: Give it a core of its own, or lower world.tick_hz or clients.max_view_radius.

      # Keep the threshold above store.checkpoint_interval. A hung journal stops checkpoints too.
      - alert: QuadmeshCheckpointStale
        expr: quadmesh_checkpoint_age_seconds > 30
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No checkpoint is being saved, so the world is paused or its journal keeps growing.
          action: Run `quadmesh status`. Check the store's disk or database for space and errors, and do not restart the daemon before that.

      # The gauge stays at 1 until the daemon restarts.
      - alert: QuadmeshArchiveDamaged
        expr: quadmesh_archive_damaged == 1
        labels: { severity: page }
        annotations:
          summary: Some sleepers or parked avatars cannot be read from the store, and so cannot wake.
          action: Read `damaged` in /v1/status, which names them. Keep your older backups, check the store's disk or database, and restore a backup if the damage lasts.

      # The delay is that of the last record, so it counts only while records are written.
      - alert: QuadmeshJournalSlow
        expr: >-
          avg_over_time(quadmesh_journal_delay_seconds[2m]) > 0.1
          and rate(quadmesh_journal_syncs_total[2m]) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: A frame takes over 100 ms to be saved. With store.confirm, players wait that long to see it.
          action: Give the store a faster disk or one of its own, or move the database nearer to the daemon.

      - alert: QuadmeshShortOfNodes
        expr: quadmesh_wanted_nodes > quadmesh_nodes
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: The load calls for more nodes.
          action: Start nodes, or raise balancer.node_load if their ticks have time to spare.

      # The clock slows until the nodes need 80% of each tick, so this compares with the full rate.
      - alert: QuadmeshNodeSlow
        expr: >-
          quadmesh_node_tick_seconds * ignoring (node) group_left ()
          (deriv(quadmesh_tick[2m]) / avg_over_time(quadmesh_time_rate[2m])) > 0.8
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: "Node {{ $labels.node }} needs over 80% of a tick at the full rate."
          action: Add a node. If only this one is slow, drain it and look at its machine.

      - alert: QuadmeshNodeLagging
        expr: quadmesh_node_lag_ticks > 5
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "Node {{ $labels.node }} is behind the world clock, and its players feel it."
          action: If only this one is behind, run `quadmesh drain` for it. If several are, add nodes.

      # A new node earns its whole share in about a minute at most. A slow one is cut again and again.
      - alert: QuadmeshNodeShareCut
        expr: avg_over_time(quadmesh_node_share_ratio[5m]) < 0.5 and quadmesh_node_draining == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Node {{ $labels.node }} is far slower than the others, which carry its load."
          action: Look at its machine for throttling or a busy neighbour. Drain it and replace it.

      - alert: QuadmeshClockSlowed
        expr: avg_over_time(quadmesh_time_rate[1m]) < 0.9
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Overload has slowed the clock, so everyone plays in slow motion.
          action: If the nodes' ticks are long, add nodes. If quadmesh_overload_level is 2 or more and theirs are short, add gateways or give the daemon a faster core.

      - alert: QuadmeshEntitiesBehind
        expr: quadmesh_median_lag_ticks > 20 or quadmesh_max_lag_ticks > 200
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Entities are far behind the clock, and do not catch up.
          action: Add nodes, or lower world.min_time_rate. If no node is slow, find them by `tick` in /v1/world; they have no owner, or were just released from quarantine.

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
          summary: Entities were recovered, after a node left without a drain, a restart of the daemon or a release from quarantine.
          action: The daemon's log names the cause. Stop nodes with `quadmesh drain` first.

      # Finding one culprit costs two deaths, and a lost machine a few at once. Neither goes on.
      # Kubernetes restarts a pod that keeps crashing every five minutes, so the window is longer.
      - alert: QuadmeshNodesKeepDying
        expr: increase(quadmesh_node_deaths_total[6m]) > 0
        for: 10m
        labels: { severity: page }
        annotations:
          summary: Nodes have been dying for ten minutes.
          action: The daemon's "lost a node" lines name them and the reasons. If it is one machine, stop its nodes. If it began with a new build, roll that back.

      - alert: QuadmeshQuarantine
        expr: quadmesh_quarantine_items > 0
        labels: { severity: ticket }
        annotations:
          summary: An entity or a piece of mail made the game fail, and is set aside. A player may be locked out.
          action: Run `quadmesh quarantine`. Fix the game and release the item, or delete it.

      # A halt lapses after five minutes, and comes back once a bad build has killed more nodes.
      - alert: QuadmeshQuarantineHalted
        expr: max_over_time(quadmesh_quarantine_halted[5m]) == 1
        labels: { severity: page }
        annotations:
          summary: So many things make the game fail that nothing more is set aside. The build is probably broken.
          action: Roll the nodes back, then run `quadmesh quarantine release --all`. If the quarantine is only full, release or delete items.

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
          action: Find it by `messages` in /v1/world. At 1,024 messages, its mail bounces. An entity in quarantine reads none.

      - alert: QuadmeshRefusals
        expr: rate(quadmesh_refusals_total{reason!~"left|replaced|kicked|quarantined"}[5m]) > 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Peers keep being refused: {{ $labels.reason }}."
          action: Compare their secret, clock and game version with the daemon's, and check clients.max.

      - alert: QuadmeshNoActiveDaemon
        expr: max by (job, namespace) (quadmesh_active) == 0
        for: 30s
        labels: { severity: page }
        annotations:
          summary: Every daemon is a standby, so the world stands still.
          action: Their logs say why none gets the lease. Check PostgreSQL.

      - alert: QuadmeshStandbyGone
        expr: >-
          count by (job, namespace) (quadmesh_active) == 1
          and max_over_time(count by (job, namespace) (quadmesh_active)[6h:1m]) > 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: The daemon had a standby, and has none now.
          action: Start one, or the next crash lasts until the daemon is restarted.

      - alert: QuadmeshStandbyBlocked
        expr: quadmesh_standby_blocked == 1
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: A standby cannot reach its database, log in to it or read the journal, so it could not take over.
          action: Its log says why. After a rotation, give it the new password or certificate; it needs no restart.

      # The times are those of the job that writes the file: the daemon cannot know whether it did.
      - alert: QuadmeshBackupOld
        expr: >-
          group by (namespace) (up{job="quadmesh"})
          and group by (namespace) (max_over_time(up{job="quadmesh"}[7d] offset 26h))
          unless on (namespace) (
            time() - kube_cronjob_status_last_successful_time{cronjob=~".+-quadmesh-backup"} < 26 * 3600
            or time() - node_textfile_mtime_seconds{file=~".*quadmesh-backup.prom"} < 26 * 3600
          )
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: No backup is known to have been written in 26 hours.
          action: Read the log of quadmesh-backup.service or of the chart's CronJob. If it succeeds, scrape the node exporter or kube-state-metrics.

      - alert: QuadmeshNewTerm
        expr: changes((max by (job, namespace) (quadmesh_term) > 0)[10m:30s]) > 0
        labels: { severity: ticket }
        annotations:
          summary: The daemon was restarted, or the standby took over.
          action: Unless it was planned, read the log of the one that was active.

      - alert: QuadmeshOverloaded
        expr: quadmesh_overload_level > 0 or quadmesh_gateway_overload_level > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: A daemon or gateway cannot keep up, so far entities update less often.
          action: Add gateways, or give it a faster core. At level 3, see QuadmeshRefusingPlayers.

      - alert: QuadmeshRefusingPlayers
        expr: quadmesh_overload_level >= 3 or quadmesh_gateway_overload_level >= 3
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A daemon, a gateway or the nodes are so overloaded that new players are refused.
          action: If the nodes are behind, add nodes. If not, add gateways, or lower clients.max_view_radius.

      - alert: QuadmeshMemoryHigh
        expr: quadmesh_memory_bytes > 0.7 * quadmesh_memory_limit_bytes and quadmesh_memory_limit_bytes > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: The daemon holds over 70% of the memory that it may. From 80% it refuses spawns and logins.
          action: Give it more memory, or find what grows in quadmesh_entities and quadmesh_mail_waiting.

      # It may have room now and then, as the game destroys entities and spawns others.
      - alert: QuadmeshMemoryFull
        expr: max_over_time(quadmesh_memory_full[2m]) == 1
        labels: { severity: page }
        annotations:
          summary: The daemon is short of memory, and refuses spawns and new players.
          action: Raise daemon.memory_limit and send SIGHUP, or raise its container's limit, or have the game destroy entities.

      - alert: QuadmeshGatewayDown
        expr: up{job="quadmesh-gateway"} == 0
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: A gateway does not answer. Its players have gone to the others.
          action: Read its log, and restart it.

      - alert: QuadmeshGatewayDetached
        expr: quadmesh_gateway_attached == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A gateway has no daemon, and serves nobody.
          action: Its log says why. Check its secret, and its way to the daemon's mesh port.
