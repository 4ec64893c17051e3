# Each alert fires for the instance that is sick, and not for the one that is well.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - &daemon { series: 'up{instance="well",job="quadmesh"}', values: 1+0x10 }
      - { series: 'up{instance="sick",job="quadmesh"}', values: 0+0x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshDown",alertstate="firing",instance="sick",severity="page",job="quadmesh"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_nodes{instance="well"}', values: 2+0x10 }
      - { series: 'quadmesh_nodes{instance="sick"}', values: 0+0x10 }
      - { series: 'quadmesh_active{instance="well"}', values: 1+0x10 }
      - { series: 'quadmesh_active{instance="sick"}', values: 1+0x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshNoNodes",alertstate="firing",instance="sick",severity="page"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_unowned_entities{instance="well"}', values: 0+0x10 }
      - { series: 'quadmesh_unowned_entities{instance="sick"}', values: 9+0x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshEntitiesUnowned",alertstate="firing",instance="sick",severity="page"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_missed_ticks_total{instance="well"}', values: 0+1x10 }
      - { series: 'quadmesh_missed_ticks_total{instance="sick"}', values: 0+60x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshMissingTicks",alertstate="firing",instance="sick",severity="page"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_checkpoint_age_seconds{instance="well"}', values: 1+0x10 }
      - { series: 'quadmesh_checkpoint_age_seconds{instance="sick"}', values: 90+0x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshCheckpointStale",alertstate="firing",instance="sick",severity="page"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_journal_delay_seconds{instance="well"}', values: 0.002+0x10 }
      - { series: 'quadmesh_journal_delay_seconds{instance="idle"}', values: 0.3+0x10 }
      - { series: 'quadmesh_journal_delay_seconds{instance="sick"}', values: 0.3+0x10 }
      - { series: 'quadmesh_journal_syncs_total{instance="well"}', values: 0+1200x10 }
      - { series: 'quadmesh_journal_syncs_total{instance="idle"}', values: 50+0x10 }
      - { series: 'quadmesh_journal_syncs_total{instance="sick"}', values: 0+200x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshJournalSlow",alertstate="firing",instance="sick",severity="ticket"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_wanted_nodes{instance="well"}', values: 2+0x10 }
      - { series: 'quadmesh_wanted_nodes{instance="sick"}', values: 3+0x10 }
      - { series: 'quadmesh_nodes{instance="well"}', values: 2+0x10 }
      - { series: 'quadmesh_nodes{instance="sick"}', values: 2+0x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshShortOfNodes",alertstate="firing",instance="sick",severity="ticket"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_node_tick_seconds{instance="well",node="a"}', values: 0.03+0x10 }
      - { series: 'quadmesh_node_tick_seconds{instance="sick",node="a"}', values: 0.045+0x10 }
      - { series: 'quadmesh_tick{instance="well"}', values: 0+1200x10 }
      - { series: 'quadmesh_tick{instance="sick"}', values: 0+1200x10 }
      - { series: 'quadmesh_time_rate{instance="well"}', values: 1+0x10 }
      - { series: 'quadmesh_time_rate{instance="sick"}', values: 1+0x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshNodeSlow",alertstate="firing",instance="sick",severity="ticket",node="a"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_node_lag_ticks{instance="well",node="a"}', values: 1+0x10 }
      - { series: 'quadmesh_node_lag_ticks{instance="sick",node="a"}', values: 20+0x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshNodeLagging",alertstate="firing",instance="sick",severity="page",node="a"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_node_loss_ratio{instance="well",node="a"}', values: 0.01+0x10 }
      - { series: 'quadmesh_node_loss_ratio{instance="sick",node="a"}', values: 0.2+0x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshLinkLossy",alertstate="firing",instance="sick",severity="ticket",node="a"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_handoffs_total{instance="well",reason="recovery"}', values: 7+0x10 }
      - { series: 'quadmesh_handoffs_total{instance="sick",reason="recovery"}', values: 0+50x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshNodeDied",alertstate="firing",instance="sick",severity="ticket",reason="recovery"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_overloaded_cells{instance="well"}', values: 0+0x10 }
      - { series: 'quadmesh_overloaded_cells{instance="sick"}', values: 1+0x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshCellOverloaded",alertstate="firing",instance="sick",severity="ticket"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_mailbox_depth_max{instance="well"}', values: 3+0x10 }
      - { series: 'quadmesh_mailbox_depth_max{instance="sick"}', values: 900+0x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshMailboxBacklog",alertstate="firing",instance="sick",severity="ticket"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_refusals_total{instance="well",reason="credential"}', values: 0+5x10 }
      - { series: 'quadmesh_refusals_total{instance="sick",reason="credential"}', values: 0+600x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshRefusals",alertstate="firing",instance="sick",severity="ticket",reason="credential"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_active{namespace="well",instance="a"}', values: 1+0x10 }
      - { series: 'quadmesh_active{namespace="well",instance="b"}', values: 0+0x10 }
      - { series: 'quadmesh_active{namespace="sick",instance="c"}', values: 0+0x10 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshNoActiveDaemon",alertstate="firing",namespace="sick",severity="page"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_active{namespace="well",instance="a"}', values: 1+0x10 }
      - { series: 'quadmesh_active{namespace="sick",instance="b"}', values: 1+0x10 }
      - { series: 'quadmesh_active{namespace="sick",instance="c"}', values: 0 0 stale }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshStandbyGone",alertstate="firing",namespace="sick",severity="ticket"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_term{namespace="well",instance="a"}', values: 4+0x10 }
      - { series: 'quadmesh_term{namespace="sick",instance="b"}', values: 4+0x5 0+0x4 }
      - { series: 'quadmesh_term{namespace="sick",instance="c"}', values: 0+0x5 5+0x4 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshNewTerm",alertstate="firing",namespace="sick",severity="ticket"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_overload_level{instance="well"}', values: 0+0x10 }
      - { series: 'quadmesh_overload_level{instance="sick"}', values: 1+0x10 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshOverloaded",alertstate="firing",instance="sick",severity="ticket"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_memory_bytes{instance="well"}', values: 600+0x10 }
      - { series: 'quadmesh_memory_limit_bytes{instance="well"}', values: 1000+0x10 }
      - { series: 'quadmesh_memory_full{instance="well"}', values: 0+0x10 }
      - { series: 'quadmesh_memory_bytes{instance="sick"}', values: 810+0x10 }
      - { series: 'quadmesh_memory_limit_bytes{instance="sick"}', values: 1000+0x10 }
      - { series: 'quadmesh_memory_full{instance="sick"}', values: 0+0x8 1 0 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshMemoryFull",alertstate="firing",instance="sick",severity="page"}'
            value: 1
          - labels: 'ALERTS{alertname="QuadmeshMemoryHigh",alertstate="firing",instance="sick",severity="ticket"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_gateway_overload_level{instance="well"}', values: 0+0x7 2+0x2 }
      - { series: 'quadmesh_gateway_overload_level{instance="sick"}', values: 0+0x7 3+0x2 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshRefusingPlayers",alertstate="firing",instance="sick",severity="page"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'up{instance="well",job="quadmesh-gateway"}', values: 1+0x10 }
      - { series: 'up{instance="sick",job="quadmesh-gateway"}', values: 0+0x10 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshGatewayDown",alertstate="firing",instance="sick",job="quadmesh-gateway",severity="ticket"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_gateway_attached{instance="well"}', values: 1+0x10 }
      - { series: 'quadmesh_gateway_attached{instance="sick"}', values: 0+0x10 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshGatewayDetached",alertstate="firing",instance="sick",severity="page"}'
            value: 1

  - interval: 1m
    input_series:
      - { series: 'up{namespace="well",instance="a",job="quadmesh"}', values: 1 1 stale }
      - { series: 'up{namespace="well",instance="b",job="quadmesh"}', values: _ _ 1+0x8 }
      - { series: 'up{namespace="sick",instance="c",job="quadmesh"}', values: 1 1 stale }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshNoDaemon",alertstate="firing",namespace="sick",job="quadmesh",severity="page"}'
            value: 1

  # The node that has slowed the clock is named, although it keeps up with it.
  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_time_rate{instance="well"}', values: 1+0x7 0.5 1 1 }
      - { series: 'quadmesh_time_rate{instance="sick"}', values: 0.5+0x10 }
      - { series: 'quadmesh_tick{instance="sick"}', values: 0+600x10 }
      - { series: 'quadmesh_node_tick_seconds{instance="sick",node="a"}', values: 0.075+0x10 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshClockSlowed",alertstate="firing",instance="sick",severity="page"}'
            value: 1
          - labels: 'ALERTS{alertname="QuadmeshNodeSlow",alertstate="firing",instance="sick",node="a",severity="ticket"}'
            value: 1

  # Neither a new node counts, nor one that is being drained.
  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_node_share_ratio{instance="well",node="a"}', values: 0 0.25 1+0x8 }
      - { series: 'quadmesh_node_draining{instance="well",node="a"}', values: 0+0x10 }
      - { series: 'quadmesh_node_share_ratio{instance="well",node="b"}', values: 0.1+0x10 }
      - { series: 'quadmesh_node_draining{instance="well",node="b"}', values: 1+0x10 }
      - { series: 'quadmesh_node_share_ratio{instance="sick",node="a"}', values: 0.1+0x6 0.6 0.1+0x2 }
      - { series: 'quadmesh_node_draining{instance="sick",node="a"}', values: 0+0x10 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshNodeShareCut",alertstate="firing",instance="sick",node="a",severity="ticket"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_median_lag_ticks{instance="well"}', values: 1+0x10 }
      - { series: 'quadmesh_max_lag_ticks{instance="well"}', values: 30+0x10 }
      - { series: 'quadmesh_median_lag_ticks{instance="sick"}', values: 50+0x10 }
      - { series: 'quadmesh_max_lag_ticks{instance="stuck"}', values: 300+1200x10 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshEntitiesBehind",alertstate="firing",instance="sick",severity="page"}'
            value: 1
          - labels: 'ALERTS{alertname="QuadmeshEntitiesBehind",alertstate="firing",instance="stuck",severity="page"}'
            value: 1

  # Deaths at once are no crash loop, and deaths that are minutes apart are one.
  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_node_deaths_total{instance="well"}', values: 0+0x10 4+0x4 }
      - { series: 'quadmesh_node_deaths_total{instance="sick"}', values: 0 1 1 1 2 2 2 3 3 3 3 3 4 4 4 4 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshNodesKeepDying",alertstate="firing",instance="sick",severity="page"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_quarantine_items{instance="well"}', values: 1+0x5 0+0x4 }
      - { series: 'quadmesh_quarantine_items{instance="sick"}', values: 1+0x10 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshQuarantine",alertstate="firing",instance="sick",severity="ticket"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_quarantine_halted{instance="well"}', values: 0+0x10 }
      - { series: 'quadmesh_quarantine_halted{instance="sick"}', values: 0+0x3 1+0x4 0 0 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshQuarantineHalted",alertstate="firing",instance="sick",severity="page"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_archive_damaged{instance="well"}', values: 1+0x3 0+0x6 }
      - { series: 'quadmesh_archive_damaged{instance="sick"}', values: 0+0x8 1 1 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshArchiveDamaged",alertstate="firing",instance="sick",severity="page"}'
            value: 1

  # A daemon that has never had a pod.
  - interval: 1m
    input_series: []
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshNoDaemon",alertstate="firing",job="quadmesh",severity="page"}'
            value: 1

  - interval: 1m
    input_series:
      - *daemon
      - { series: 'quadmesh_standby_blocked{instance="well"}', values: 0 1 0+0x8 }
      - { series: 'quadmesh_standby_blocked{instance="sick"}', values: 1+0x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshStandbyBlocked",alertstate="firing",instance="sick",severity="ticket"}'
            value: 1

  # The world with no namespace is under systemd. No world is blamed in its first 26 hours.
  - interval: 4m
    input_series:
      - { series: 'up{job="quadmesh"}', values: 1+0x420 }
      - { series: 'node_textfile_mtime_seconds{file="/var/lib/prometheus/node-exporter/quadmesh-backup.prom"}', values: 0+0x359 86400+0x60 }
      - { series: 'up{namespace="well",job="quadmesh"}', values: 1+0x420 }
      - { series: 'kube_cronjob_status_last_successful_time{namespace="well",cronjob="world-quadmesh-backup"}', values: 0+0x359 86400+0x60 }
      - { series: 'up{namespace="old",job="quadmesh"}', values: 1+0x420 }
      - { series: 'kube_cronjob_status_last_successful_time{namespace="old",cronjob="world-quadmesh-backup"}', values: 0+0x420 }
      - { series: 'up{namespace="never",job="quadmesh"}', values: 1+0x420 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 25h
        exp_samples: []
      - expr: ALERTS
        eval_time: 27h
        exp_samples:
          - labels: 'ALERTS{alertname="QuadmeshBackupOld",alertstate="firing",namespace="old",severity="ticket"}'
            value: 1
          - labels: 'ALERTS{alertname="QuadmeshBackupOld",alertstate="firing",namespace="never",severity="ticket"}'
            value: 1
