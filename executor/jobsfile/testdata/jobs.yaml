x-nightly: &nightly
  time_zone: Asia/Shanghai
  timeout: 10 min

jobs:
  - name: 结算
    <<: *nightly
    description: Settles yesterday's orders
    group: billing
    cron: "0 5 * * * ?"
    exclude: {dates: [2027-10-01], yearly: 12-25, weekdays: [sun], windows: ["22:00-06:00"], crons: ["* * * L * ?"]}
    triggers:
      - name: trial
        every: 1w
        count: 4
        start: 2027-03-01 09:30
        end: 2027-12-31
        exclude: {weekdays: sat}
        data: {plan: 007}
      - {name: tokyo, cron: "0 9 * * MON", time_zone: Asia/Tokyo}
      - {name: once, at: 2027-06-01T00:00:00Z}
    spread: 1m30s
    depends_on: notify
    wait_for: [usage, 007]
    pool: {name: database, limit: 5}
    shards: 3
    shard_params: "0=北京,1=Shanghai,2=São Paulo"
    param: 1.10
    data: {dry: no, template: "$${name}"}
    misfire: skip
    misfire_threshold: 30s
    delivery: at-most-once
    max_recoveries: 5
    deadline: 2h
    takeover_delay: off
    resolve_on_success: true
    retry: {max: 2, backoff: 500ms, max_backoff: 1d}
    max_concurrent: 2
    strategy: ROUND_ROBIN
    selector: {zone: east}
    script: [sh, -c, 'echo ${SHARDCRON_SHARD}']

  - name: notify
    retry: 3
    broadcast: true
    handler: webhook

handlers:
  - name: webhook
    http:
      url: https://billing.example/notify
      method: put
      headers: {Accept: text/plain}
      body: done
      result: true
      timeout: 5s
      connect_timeout: 1s
