# promtool test rules rules_test.yml
#
# A series has one sample a minute. In each case the alert must not be firing at 20m, and must be at 30m.
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - name: "ShardcronJobOverdue"
    interval: 1m
    input_series:
      - {series: 'shardcron_job_overdue_seconds{job="c", job_name="settle"}', values: 60x20 61x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronJobOverdue", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronJobOverdue", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronJobFailing"
    interval: 1m
    input_series:
      - {series: 'shardcron_job_failing{job="c", job_name="settle"}', values: 0x18 1 0 1x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronJobFailing", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronJobFailing", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronRunsUnresolved"
    interval: 1m
    input_series:
      - {series: 'shardcron_job_unresolved_runs{job="c", job_name="settle"}', values: 2x20 3x20}
      - {series: 'shardcron_job_blocked_runs{job="c", job_name="settle"}', values: 2x41}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronRunsUnresolved", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronRunsUnresolved", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronQueueFilling"
    interval: 1m
    input_series:
      - {series: 'shardcron_queue_pending_tasks{job="c", queue="mail"}', values: 80x41}
      - {series: 'shardcron_queue_failed_tasks{job="c", queue="mail"}', values: 0x20 1x20}
      - {series: 'shardcron_queue_max_tasks{job="c", queue="mail"}', values: 100x41}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronQueueFilling", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronQueueFilling", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronTicksBlocked"
    interval: 1m
    input_series:
      - {series: 'shardcron_blocked_ticks{job="c"}', values: 0x20 3x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronTicksBlocked", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronTicksBlocked", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronUpstreamMissing"
    interval: 1m
    input_series:
      - {series: 'shardcron_jobs{job="c", state="no_upstream"}', values: 0x17 1x23}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronUpstreamMissing", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronUpstreamMissing", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronRunsUnresolvedForADay"
    interval: 1m
    input_series:
      - {series: 'shardcron_max_unresolved_age_seconds{job="c"}', values: 86000x20 86401x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronRunsUnresolvedForADay", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronRunsUnresolvedForADay", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronShardQuarantined"
    interval: 1m
    input_series:
      - {series: 'shardcron_job_quarantined_shards{job="c", job_name="settle"}', values: 0x20 1x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronShardQuarantined", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronShardQuarantined", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronClusterWarning"
    interval: 1m
    input_series:
      - {series: 'shardcron_cluster_warnings{job="c", topic="rewind"}', values: _x21 1x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronClusterWarning", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronClusterWarning", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronRunStuck"
    interval: 1m
    input_series:
      - {series: 'shardcron_job_stuck_runs{job="c", job_name="settle"}', values: 0x20 1x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronRunStuck", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronRunStuck", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronNodeHasStuckRuns"
    interval: 1m
    input_series:
      - {series: 'shardcron_runs_stuck{job="c", instance="a"}', values: 0x15 1x25}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronNodeHasStuckRuns", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronNodeHasStuckRuns", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronDeadlineMissed"
    interval: 1m
    input_series:
      - {series: 'shardcron_job_past_deadline{job="c", job_name="settle"}', values: 0x20 1x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronDeadlineMissed", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronDeadlineMissed", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronDeadlineMissed: a tick that has been completed since"
    interval: 1m
    input_series:
      - {series: 'shardcron_job_past_deadline{job="c", job_name="settle"}', values: 0x40}
      - {series: 'shardcron_job_deadline_missed_timestamp_seconds{job="c", job_name="settle"}', values: 1x20 1200x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronDeadlineMissed", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronDeadlineMissed", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronRunsFailed"
    interval: 1m
    input_series:
      - {series: 'shardcron_runs_total{job="c", instance="a", job_name="settle", outcome="failed"}', values: 5x20 6x20}
      - {series: 'shardcron_counters_start_timestamp_seconds{job="c", instance="a", job_name="settle"}', values: 0x40}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronRunsFailed", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronRunsFailed", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronRunsFailed: before the first scrape"
    interval: 1m
    input_series:
      - {series: 'shardcron_runs_total{job="c", instance="a", job_name="settle", outcome="abandoned"}', values: _x21 1x20}
      - {series: 'shardcron_counters_start_timestamp_seconds{job="c", instance="a", job_name="settle"}', values: _x21 1250x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronRunsFailed", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronRunsFailed", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronTicksMissed"
    interval: 1m
    input_series:
      - {series: 'shardcron_missed_ticks_total{job="c", instance="a", job_name="settle", outcome="coalesced"}', values: 0x20 1x20}
      - {series: 'shardcron_missed_ticks_total{job="c", instance="a", job_name="settle", outcome="skipped"}', values: 0+1x40}
      - {series: 'shardcron_counters_start_timestamp_seconds{job="c", instance="a", job_name="settle"}', values: 0x40}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronTicksMissed", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronTicksMissed", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronRunsOverran"
    interval: 1m
    input_series:
      - {series: 'shardcron_overrun_runs_total{job="c", instance="a", job_name="settle"}', values: 0x20 1x20}
      - {series: 'shardcron_counters_start_timestamp_seconds{job="c", instance="a", job_name="settle"}', values: 0x40}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronRunsOverran", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronRunsOverran", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronJobDamaged"
    interval: 1m
    input_series:
      - {series: 'shardcron_jobs{job="c", state="damaged"}', values: 0x20 1x20}
      - {series: 'shardcron_jobs{job="c", state="ok"}', values: 5x40}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronJobDamaged", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronJobDamaged", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronRunsLate"
    interval: 1m
    input_series:
      - {series: 'shardcron_run_lateness_seconds_bucket{job="c", instance="a", job_name="settle", le="1"}', values: 0+10x15 150x25}
      - {series: 'shardcron_run_lateness_seconds_bucket{job="c", instance="a", job_name="settle", le="10"}', values: 0+10x40}
      - {series: 'shardcron_run_lateness_seconds_bucket{job="c", instance="a", job_name="settle", le="+Inf"}', values: 0+10x40}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronRunsLate", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronRunsLate", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronNoLeader"
    interval: 1m
    input_series:
      - {series: 'shardcron_leader{job="c", instance="a"}', values: 1x20 0x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronNoLeader", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronNoLeader", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronNoLeader: no node is running"
    interval: 1m
    input_series:
      - {series: 'shardcron_leader{job="c", instance="a"}', values: 1x20 stale}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronNoLeader", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronNoLeader", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronClusterUnreadable"
    interval: 1m
    input_series:
      - {series: 'shardcron_cluster_up{job="c"}', values: 1x20 0x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronClusterUnreadable", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronClusterUnreadable", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronLeaseDoubted"
    interval: 1m
    input_series:
      - {series: 'shardcron_lease_doubts_total{job="c", instance="a"}', values: 0x20 1x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronLeaseDoubted", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronLeaseDoubted", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronWriterLagging"
    interval: 1m
    input_series:
      - {series: 'shardcron_writer_lag_seconds{job="c", instance="a"}', values: 1x20 6x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronWriterLagging", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronWriterLagging", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronEtcdFilling"
    interval: 1m
    input_series:
      - {series: 'shardcron_etcd_size_bytes{job="c", instance="a"}', values: 49x20 51x20}
      - {series: 'shardcron_etcd_quota_bytes{job="c", instance="a"}', values: 100x40}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronEtcdFilling", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronEtcdFilling", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronEtcdFilling: no reported quota"
    interval: 1m
    input_series:
      - {series: 'shardcron_etcd_size_bytes{job="c", instance="a"}', values: 1000000000x20 1100000000x20}
      - {series: 'shardcron_etcd_quota_bytes{job="c", instance="a"}', values: 0x40}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronEtcdFilling", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronEtcdFilling", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronHistoryIncomplete"
    interval: 1m
    input_series:
      - {series: 'shardcron_history_up{job="c", instance="a"}', values: 1x20 0x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronHistoryIncomplete", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronHistoryIncomplete", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
  - name: "ShardcronHistoryIncomplete: dropped records"
    interval: 1m
    input_series:
      - {series: 'shardcron_history_up{job="c", instance="a"}', values: 1x40}
      - {series: 'shardcron_history_dropped_total{job="c", instance="a"}', values: 0x20 9x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ShardcronHistoryIncomplete", alertstate="firing"})', eval_time: 20m}
      - {expr: 'count(ALERTS{alertname="ShardcronHistoryIncomplete", alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
