# These rules expect one scrape job for each shardcron cluster. Each alert has a case in rules_test.yml.
#
# increase() does not see what a counter gained before its first scrape, such as the ticks that a node coalesces as it starts.
# So the rules on a job's counters also fire on a new counter that is above zero.
groups:
  - name: shardcron
    rules:
      - alert: ShardcronJobOverdue
        expr: max by (job, job_name) (shardcron_job_overdue_seconds) > 60
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.job_name }} is due and not running"}
      - alert: ShardcronJobFailing
        expr: max by (job, job_name) (shardcron_job_failing) == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The latest run of {{ $labels.job_name }} failed"}
      - alert: ShardcronRunsUnresolved
        expr: max by (job, job_name) (shardcron_job_unresolved_runs - shardcron_job_blocked_runs) > 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.job_name }} has {{ $value }} runs to rerun or acknowledge"}
      - alert: ShardcronTicksBlocked
        expr: max by (job) (shardcron_blocked_ticks) > 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} ticks wait for the repair of an upstream job: see shardcron failures"}
      - alert: ShardcronUpstreamMissing
        expr: max by (job) (shardcron_jobs{state="no_upstream"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $value }} jobs depend on a job that does not exist: see shardcron jobs --state no_upstream"}
      # ShardcronJobOverdue and ShardcronRunsUnresolved cover a queue that is late or has failed tasks.
      - alert: ShardcronQueueFilling
        expr: max by (job, queue) ((shardcron_queue_pending_tasks + shardcron_queue_failed_tasks) / shardcron_queue_max_tasks) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.queue }} holds over 80% of its MaxTasks; at 100% enqueues are refused"}
      - alert: ShardcronRunsUnresolvedForADay
        expr: max by (job) (shardcron_max_unresolved_age_seconds) > 86400
        labels: {severity: critical}
        annotations: {summary: "A run that was scheduled over a day ago is unresolved: see shardcron failures"}
      - alert: ShardcronShardQuarantined
        expr: max by (job, job_name) (shardcron_job_quarantined_shards) > 0
        labels: {severity: critical}
        annotations: {summary: "Shards of {{ $labels.job_name }} are quarantined: deploy a fix, or resume the job"}
      - alert: ShardcronClusterWarning
        expr: max by (job, topic) (shardcron_cluster_warnings) > 0
        labels: {severity: critical}
        annotations: {summary: "The cluster has a warning about {{ $labels.topic }}: see shardcron doctor"}
      - alert: ShardcronRunStuck
        expr: max by (job, job_name) (shardcron_job_stuck_runs) > 0
        labels: {severity: warning}
        annotations: {summary: "A run of {{ $labels.job_name }} is stuck"}
      - alert: ShardcronNodeHasStuckRuns
        expr: shardcron_runs_stuck > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has handlers that do not return; only a restart ends them"}
      - alert: ShardcronDeadlineMissed
        expr: |
          max by (job, job_name) (shardcron_job_past_deadline) == 1
          or (max by (job, job_name) (shardcron_job_deadline_missed_timestamp_seconds) > 0
            unless max by (job, job_name) (shardcron_job_deadline_missed_timestamp_seconds)
              <= max by (job, job_name) (max_over_time(shardcron_job_deadline_missed_timestamp_seconds[1h] offset 15m)))
        labels: {severity: critical}
        annotations: {summary: "A tick of {{ $labels.job_name }} was not complete at its deadline"}
      - alert: ShardcronRunsFailed
        expr: |
          sum by (job, job_name) (
            increase(shardcron_runs_total{outcome=~"failed|abandoned"}[15m]) > 0
            or shardcron_runs_total{outcome=~"failed|abandoned"} > 0
              and on (job, instance, job_name) time() - shardcron_counters_start_timestamp_seconds < 900)
        labels: {severity: warning}
        annotations: {summary: "Runs of {{ $labels.job_name }} have failed"}
      - alert: ShardcronTicksMissed
        expr: |
          sum by (job, job_name) (
            increase(shardcron_missed_ticks_total{outcome!="skipped"}[15m]) > 0
            or shardcron_missed_ticks_total{outcome!="skipped"} > 0
              and on (job, instance, job_name) time() - shardcron_counters_start_timestamp_seconds < 900)
        labels: {severity: warning}
        annotations: {summary: "Ticks of {{ $labels.job_name }} were coalesced, failed or abandoned"}
      - alert: ShardcronRunsOverran
        expr: |
          sum by (job, job_name) (
            increase(shardcron_overrun_runs_total[15m]) > 0
            or shardcron_overrun_runs_total > 0
              and on (job, instance, job_name) time() - shardcron_counters_start_timestamp_seconds < 900)
        labels: {severity: warning}
        annotations: {summary: "Runs of {{ $labels.job_name }} succeeded after their timeout"}
      - alert: ShardcronJobDamaged
        expr: max by (job) (shardcron_jobs{state="damaged"}) > 0
        labels: {severity: critical}
        annotations: {summary: "A job's record in etcd cannot be read"}
      - alert: ShardcronRunsLate
        expr: histogram_quantile(0.99, sum by (job, le) (rate(shardcron_run_lateness_seconds_bucket[10m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Runs start more than 5 seconds late"}
      - alert: ShardcronNoLeader
        expr: max by (job) (shardcron_leader) == 0 or absent(shardcron_leader)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "There is no leader: etcd is unreachable, or no node is running"}
      - alert: ShardcronClusterUnreadable
        expr: max by (job) (shardcron_cluster_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Job states cannot be read, so the rules on them cannot fire"}
      - alert: ShardcronLeaseDoubted
        expr: increase(shardcron_lease_doubts_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cancelled its runs because etcd did not respond in time"}
      - alert: ShardcronWriterLagging
        expr: shardcron_writer_lag_seconds > 5
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot store its progress in etcd"}
      - alert: ShardcronEtcdFilling
        # If etcd does not report its quota, this assumes the default of 2 GiB.
        expr: shardcron_etcd_size_bytes > 0.5 * (shardcron_etcd_quota_bytes > 0 or shardcron_etcd_quota_bytes + 2 * 1024^3)
        labels: {severity: warning}
        annotations:
          summary: "etcd is at half of its quota"
          description: "Start it with --auto-compaction-mode=periodic --auto-compaction-retention=5m and run etcdctl defrag, or raise --quota-backend-bytes"
      - alert: ShardcronHistoryIncomplete
        expr: increase(shardcron_history_dropped_total[15m]) > 0 or shardcron_history_up == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot write all of its history"}
